"""A grid's plan, results and verdicts as text."""

from typing import Any

import pandas as pd

from jaxspec.models.store import chosen_in_grid
from jaxspec.report.columns import align
from jaxspec.runs.devices import core_count
from jaxspec.runs.progress import duration
from jaxspec.study.cells import DATA_COLUMNS, model_name
from jaxspec.study.comparisons import choose_models, rank_cells
from jaxspec.workflows.grid import GridPlan, counted

_SHOWN = 8
# With more choices of data than this, only the chosen models are shown.
_MOST_RANKINGS = 6
_HEADER = ["", "coefficients", "iterations", "validation", "test", "independent"]


def format_estimate(plan: GridPlan, left: GridPlan) -> str:
    """Return the time that what is left of a plan would take."""
    cores = min(core_count(), max(1, len(left.cells)))
    estimate = (
        f"estimated time: {duration(left.core_seconds() / cores)} on {counted(cores, 'CPU core')}"
    )
    if left.fits == plan.fits:
        return estimate
    if finished := len(plan.cells) - len(left.cells):
        estimate += f", with {finished:,} of the cells finished"
    return f"left to fit: {left.describe_models()}\n{estimate}"


def format_results(results: pd.DataFrame) -> str:
    """Return the best models for each choice of cameras and learning set."""
    label = ", simulated readings" if results["simulated"].any() else ""
    chosen = choose_models(results)
    if len(results[DATA_COLUMNS].drop_duplicates()) > _MOST_RANKINGS:
        blocks = [_summary(chosen, label)]
    else:
        blocks = _rankings(results, chosen, label)
    return "\n\n".join([*blocks, _model_hint(results)])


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


def _summary(chosen: pd.DataFrame, label: str) -> str:
    errors = chosen.pivot(index=DATA_COLUMNS, columns="method", values="mse_independent")
    rows = [[f"{cameras}, {size}", *map(_error, row)] for (cameras, size), row in errors.iterrows()]
    title = f"Independent MSE x 1e4 of the models chosen on validation{label}"
    return f"{title}\n{align([['cameras, learning set', *errors.columns], *rows])}"


def _rankings(results: pd.DataFrame, chosen: pd.DataFrame, label: str) -> list[str]:
    ranked = rank_cells(results.dropna(subset="mse_test"))
    repeats = counted(results["repeat"].nunique(), "repeat")
    blocks = [f"MSE x 1e4. Ranked rows are means of {repeats}, by validation error."]
    for cameras, size in results[DATA_COLUMNS].drop_duplicates().itertuples(index=False):
        cells, models = (
            table[(table.cameras == cameras) & (table.learning_size == size)]
            for table in (ranked, chosen)
        )
        best = enumerate(cells.head(_SHOWN).itertuples(), 1)
        rows = [_row(f"{rank}. {model_name(cell)}", cell) for rank, cell in best]
        rows += [_row(f"chosen: {model_name(model)}", model) for model in models.itertuples()]
        blocks.append(f"{cameras}, learning set of {size}{label}\n{align([_HEADER, *rows])}")
    return blocks


def _model_hint(results: pd.DataFrame) -> str:
    chosen = chosen_in_grid(results)
    if chosen is None:
        return (
            "No model has a validation error, so none is chosen. Each is a folder in the workdir, "
            f"such as {results.model.max()}"
        )
    return (
        f"The model chosen on validation is {chosen}\n"
        "The workdir itself, as --model, stands for it. Each cell's best model is such a folder."
    )


def _row(name: str, row: Any) -> list[str]:
    errors = map(_error, (row.mse_validation, row.mse_test, row.mse_independent))
    iterations = f"{row.iterations:.0f}" if row.iterations else ""
    return [name, f"{row.coefficients:,.0f}", iterations, *errors]


def _error(mse: float) -> str:
    if pd.isna(mse):
        return ""
    decimals = 2 if mse >= 1e-4 else 4
    return f"{1e4 * mse:,.{decimals}f}"
