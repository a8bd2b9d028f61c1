"""A grid's plan, results and verdicts as text."""

from typing import Any

import pandas as pd

from jaxspec.cli.columns import align
from jaxspec.runs.devices import core_count
from jaxspec.runs.progress import duration
from jaxspec.study.cells import CELL_COLUMNS, DATA_COLUMNS, Cell
from jaxspec.study.ranking import choose_models, rank_cells
from jaxspec.workflows.grid import GridPlan

_SHOWN = 8
# With more choices of data than this, only the chosen models are shown.
_MOST_RANKINGS = 6
_HEADER = ["", "coefficients", "iterations", "validation", "test", "independent"]


def format_estimate(plan: GridPlan, left: GridPlan) -> str:
    """Return the time that what is left of a plan would take."""
    cores, done = min(core_count(), max(1, len(left.cells))), len(plan.cells) - len(left.cells)
    return (
        f"estimated time: {duration(left.core_seconds() / cores)} on {cores} CPU "
        f"core{'s' * (cores > 1)}{f', with {done:,} of the cells finished' if done else ''}"
    )


def format_results(results: pd.DataFrame) -> str:
    """Return the best models for each choice of cameras and learning set."""
    label = ", simulated readings" if results["simulated"].any() else ""
    data, chosen = results[DATA_COLUMNS].drop_duplicates(), choose_models(results)
    if len(data) > _MOST_RANKINGS:
        errors = chosen.pivot(index=DATA_COLUMNS, columns="method", values="mse_independent")
        rows = [[f"{c}, {size}", *map(_error, row)] for (c, size), row in errors.iterrows()]
        title = f"Independent MSE x 1e4 of the models chosen on validation{label}"
        return f"{title}\n{align([['cameras, learning set', *errors.columns], *rows])}"
    ranked = rank_cells(results.dropna(subset="mse_test")).groupby(DATA_COLUMNS)
    repeats = results["repeat"].nunique()
    blocks = [f"MSE x 1e4. Ranked rows are means of {repeats} repeats, by validation error."]
    for key in data.itertuples(index=False, name=None):
        cells = ranked.get_group(key).head(_SHOWN).itertuples() if key in ranked.indices else ()
        rows = [_row(f"{rank}. {_name(cell)}", cell) for rank, cell in enumerate(cells, 1)]
        models = list(chosen.groupby(DATA_COLUMNS).get_group(key).itertuples())
        rows += [_row(f"chosen: {_name(model)}", model) for model in models]
        blocks.append(f"{key[0]}, learning set of {key[1]}{label}\n{align([_HEADER, *rows])}")
    blocks.append(f"Each cell's best model is a folder in the workdir, such as {models[0].model}")
    return "\n\n".join(blocks)


def format_verdicts(verdicts: pd.DataFrame) -> str:
    """Return each hypothesis with its tests, for each solver."""
    lines = []
    for solver, rows in verdicts.groupby("solver", sort=False):
        whose = f"for {solver}" if solver else "without networks"
        lines.append(f"Verdicts {whose}, with the fall in independent MSE and its 95 % interval:")
        for number, tests in rows.groupby("hypothesis"):
            lines.append(f"{number}. {tests.verdict.iloc[0]}: {tests.claim.iloc[0]}")
            for test in tests.itertuples():
                found = f"{test.effect:.0f} % ({test.low:.0f} to {test.high:.0f})"
                lines.append(f"     {test.test}: {f'needs {test.needs}' if test.needs else found}")
    return "\n".join(lines)


def _name(row: Any) -> str:
    return Cell(*(getattr(row, column) for column in CELL_COLUMNS)).name


def _row(name: str, row: Any) -> list[str]:
    errors = map(_error, (row.mse_validation, row.mse_test, row.mse_independent))
    iterations = f"{row.iterations:.0f}" if row.iterations else ""
    return [name, f"{row.coefficients:,.0f}", iterations, *errors]


def _error(mse: float) -> str:
    return "" if pd.isna(mse) else f"{1e4 * mse:,.{2 if mse >= 1e-4 else 4}f}"
