"""A grid's results as text."""

from typing import Any

import pandas as pd

from jaxspec.cli.columns import align
from jaxspec.study.ranking import DATA_COLUMNS, choose_models, rank_cells

_SHOWN = 8
_HEADER = ["", "coefficients", "iterations", "validation", "test", "independent"]


def format_results(results: pd.DataFrame) -> str:
    """Return a ranked table for each choice of cameras and learning set."""
    ranked = rank_cells(results).groupby(DATA_COLUMNS)
    chosen = choose_models(results).groupby(DATA_COLUMNS)
    label = ", simulated readings" if results["simulated"].any() else ""
    repeats = results["repeat"].nunique()
    blocks = [f"MSE x 1e4. Ranked rows are means of {repeats} repeats, by validation error."]
    for cameras, size in results[DATA_COLUMNS].drop_duplicates().itertuples(index=False):
        cells = ranked.get_group((cameras, size)).head(_SHOWN).itertuples()
        rows = [_row(f"{rank}. {_name(cell)}", cell) for rank, cell in enumerate(cells, 1)]
        for model in chosen.get_group((cameras, size)).itertuples():
            rows.append(_row(f"chosen: {_name(model)}, repeat {model.repeat}", model))
        blocks.append(f"{cameras}, learning set of {size}{label}\n{align([_HEADER, *rows])}")
    return "\n\n".join(blocks)


def _name(row: Any) -> str:
    if row.method == "polynomial":
        return f"polynomial of degree {row.degree}"
    return f"{row.method} {row.hidden1}" + (f"-{row.hidden2}" if row.hidden2 else "")


def _row(name: str, row: Any) -> list[str]:
    errors = (1e4 * mse for mse in (row.mse_validation, row.mse_test, row.mse_independent))
    iterations = "" if row.method == "polynomial" else f"{row.iterations:.0f}"
    return [
        name,
        f"{row.coefficients:,.0f}",
        iterations,
        *(f"{error:,.{2 if error >= 1 else 4}f}" for error in errors),
    ]
