"""The paper's comparisons (sections 4.1 to 4.5), as functions over the results table.

The paper takes the best of a cell's repeats, and the best cell, by test MSE. That flatters the
families with the most models. `choose_models` goes by validation error, and gives the fair view.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxspec.study.cells import CELL_COLUMNS, DATA_COLUMNS, SOLVERS

_SOLVER_COLUMNS = [*DATA_COLUMNS, "method"]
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


def with_families(results: pd.DataFrame, narrowest: Sequence[int]) -> pd.DataFrame:
    """Add ``camera_count``, ``layers`` and ``family``, and drop the shapes that the paper omits.

    ``narrowest`` is the least width in a network of two layers, for one camera, two, and so on.
    """
    count = results.cameras.str.count(r"\+") + 1
    layers = (results.hidden1 > 0).astype(int) + (results.hidden2 > 0)
    depth = layers.map({0: "", 1: ", 1 layer", 2: ", 2 layers"})
    family = results.method + depth.where(results.method.isin(SOLVERS), "")
    least = np.asarray(narrowest)[np.minimum(count, len(narrowest)) - 1]
    omitted = (layers == 2) & (np.minimum(results.hidden1, results.hidden2) < least)
    return results.assign(camera_count=count, layers=layers, family=family)[~omitted]


def cell_winners(results: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's model of lowest test MSE, with the cell's ``mean_mse_test``."""
    tested = results.dropna(subset="mse_test")
    means = tested.groupby(CELL_COLUMNS).mse_test.transform("mean")
    ranked = tested.assign(mean_mse_test=means).sort_values("mse_test", kind="stable")
    return ranked.drop_duplicates(CELL_COLUMNS, ignore_index=True)


def diagonal_shares(winners: pd.DataFrame) -> pd.DataFrame:
    """Section 4.1: the per cent of shapes whose MSE is below the average of all two-layer shapes.

    ``above`` is among the shapes whose second layer is the wider, and ``below`` among those whose
    first is. ``statistic`` says if a shape's MSE is the ``best`` or the ``mean`` of its repeats.
    """
    errors = _both_statistics(winners[winners.layers == 2])
    groups = [*_SOLVER_COLUMNS, "statistic"]
    good = 100.0 * (errors.mse < errors.groupby(groups).mse.transform("mean"))
    sides = errors.assign(
        above=good.where(errors.hidden2 > errors.hidden1),
        below=good.where(errors.hidden2 < errors.hidden1),
    )
    return sides.groupby(groups, as_index=False)[["above", "below"]].mean().dropna()


def second_layer_gains(winners: pd.DataFrame) -> pd.DataFrame:
    """Section 4.2: the average of normalised differences, ``aond``, in per cent.

    At each width of the first layer, the difference is ``one / two - 1``: the MSE with one layer,
    and the least with two. It is positive where two layers are better.
    """
    errors = _both_statistics(winners[winners.layers > 0])
    groups = [*_SOLVER_COLUMNS, "statistic"]
    one, two = (errors[errors.layers == n].groupby([*groups, "hidden1"]).mse.min() for n in (1, 2))
    differences = (100 * (one / two - 1)).dropna()
    return differences.groupby(groups).mean().reset_index(name="aond")


def best_models(winners: pd.DataFrame, metric: str = "mse_test") -> pd.DataFrame:
    """Section 4.5: of each family's cell winners, the one that is best by ``metric``."""
    ranked = winners.sort_values(metric, ascending=not metric.startswith("gfc"), kind="stable")
    return ranked.drop_duplicates([*DATA_COLUMNS, "family"], ignore_index=True)


def trends(models: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Sections 4.3 and 4.4: ``value``, the mean over the choices that have as many cameras."""
    groups = models.groupby(["family", "camera_count", "learning_size"])
    return groups[metric].mean().reset_index(name="value")


def _both_statistics(winners: pd.DataFrame) -> pd.DataFrame:
    named = winners.rename(columns={"mse_test": "best", "mean_mse_test": "mean"})
    return named.melt([*CELL_COLUMNS, "layers"], ["best", "mean"], "statistic", "mse")
