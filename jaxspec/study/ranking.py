"""Ranking and choosing models in a results table, by validation error alone."""

import pandas as pd

from jaxspec.study.cells import CELL_COLUMNS, DATA_COLUMNS

_AVERAGED = ["coefficients", "iterations", "mse_validation", "mse_test", "mse_independent"]


def rank_cells(results: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's means over its repeats, the lowest validation error first."""
    means = results.groupby(CELL_COLUMNS, as_index=False)[_AVERAGED].mean()
    return means.sort_values("mse_validation", ignore_index=True, kind="stable")


def choose_models(results: pd.DataFrame, among: str = "method") -> pd.DataFrame:
    """Return one model's row for each choice of data and each value of the column ``among``.

    It is the best repeat of the best cell. Every model has its own validation set, so the lowest
    single error in the table would mostly mark an easy set; a cell's mean does not.
    """
    means = results.groupby(CELL_COLUMNS).mse_validation.transform("mean")
    ranked = results.assign(cell_mean=means).sort_values(["cell_mean", "mse_validation"])
    return ranked.drop_duplicates([*DATA_COLUMNS, among], ignore_index=True)[results.columns]
