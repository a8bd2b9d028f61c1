"""Ranking and choosing models in a results table, by validation error alone."""

from dataclasses import fields

import pandas as pd

from jaxspec.study.cells import Cell

DATA_COLUMNS = ["cameras", "learning_size"]
_CELL_COLUMNS = [field.name for field in fields(Cell)]
_AVERAGED = ["coefficients", "iterations", "mse_validation", "mse_test", "mse_independent"]


def rank_cells(results: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's means over its repeats, the lowest validation error first."""
    means = results.groupby(_CELL_COLUMNS, as_index=False)[_AVERAGED].mean()
    return means.sort_values("mse_validation", ignore_index=True)


def choose_models(results: pd.DataFrame) -> pd.DataFrame:
    """Return one model's row for each choice of data and method.

    It is the best repeat of the best cell. Every model has its own validation set, so the lowest
    single error in the table would mostly mark an easy set; a cell's mean does not.
    """
    groups = [*DATA_COLUMNS, "method"]
    cells = rank_cells(results).drop_duplicates(groups)[_CELL_COLUMNS]
    candidates = results.merge(cells).sort_values("mse_validation")
    return candidates.drop_duplicates(groups, ignore_index=True)
