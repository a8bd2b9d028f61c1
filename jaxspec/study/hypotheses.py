"""Verdicts on the paper's five hypotheses, from errors on the independent sets.

An effect is a mean of logarithms of MSE ratios, and is positive where the hypothesis holds. Its
bootstrap draws each cell's repeats again, makes every choice of model again, and draws again the
units that it averages. It does not draw the learning sets, of which a grid has one for each size.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxspec.study.cells import CELL_COLUMNS, DATA_COLUMNS

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
CLAIMS = {
    1: "With two layers, a second layer that is wider than the first is better.",
    2: "Two layers are better than one.",
    3: "A larger learning set improves both networks and polynomials.",
    4: "More cameras help networks more than they help polynomials.",
    5: "A network can be found that beats the polynomials.",
}

_SHAPE = ["hidden1", "hidden2", "degree"]
_FEWEST_REPEATS = 3
_SMALLEST_ERROR = 1e-30

_Draws = Float[np.ndarray, "draws cells repeats"]
_Statistic = Callable[[list[tuple[int, ...]], _Draws, _Draws], np.ndarray]


def judge(results: pd.DataFrame, solver: str, resamples: int, seed: int) -> pd.DataFrame:
    """Return one row a test, from a table of `jaxspec.study.comparisons.with_families`.

    ``effect`` is the per cent by which the MSE is lower, and ``low`` and ``high`` bound its 95 %
    interval. They are NaN where the grid lacks what the test ``needs``. ``verdict`` is that of the
    hypothesis, which is supported only if all its tests are.
    """
    rng = np.random.default_rng(seed)
    networks = results[results.method == solver]
    two_layers = networks[networks.layers == 2]
    polynomials = results[results.method == "polynomial"]
    network = _by_data(_chosen, networks, resamples, rng)
    one = _by_data(_chosen, networks[networks.layers == 1], resamples, rng)
    two = _by_data(_chosen, two_layers, resamples, rng)
    polynomial = _by_data(_chosen, polynomials, resamples, rng)
    lead = (polynomial - network).dropna()
    mirrors = _by_data(_mirrored, two_layers, resamples, rng).dropna()
    sizes = "them at two sizes of set"
    counts = "both kinds of model, and two numbers of cameras"
    tests = [
        (1, "a shape against its mirror image", "shapes such as 12-24 with 24-12", mirrors),
        (2, "the chosen of two layers against one", "both depths", (one - two).dropna()),
        (3, "networks, for a doubling of the set", sizes, _per_doubling(network)),
        (3, "polynomials, for a doubling of the set", sizes, _per_doubling(polynomial)),
        (4, "the network's lead, most cameras against fewest", counts, _with_more_cameras(lead)),
        (5, "the chosen network against the chosen polynomial", "both kinds of model", lead),
    ]
    repeats = pd.concat([networks, polynomials]).groupby(CELL_COLUMNS).size().min()
    rows = []
    for number, test, needs, units in tests:
        if not units.empty:
            needs = "" if repeats >= _FEWEST_REPEATS else f"{_FEWEST_REPEATS} repeats"
        effect, low, high = np.full(3, np.nan) if needs else _interval(units.to_numpy(), rng)
        rows.append((number, CLAIMS[number], test, len(units), effect, low, high, needs))
    columns = ["hypothesis", "claim", "test", "units", "effect", "low", "high", "needs"]
    table = pd.DataFrame(rows, columns=columns)
    supported = (table.low > 0).groupby(table.hypothesis).transform("all")
    contradicted = (table.high < 0).groupby(table.hypothesis).transform("any")
    return table.assign(
        verdict=np.select([supported, contradicted], [SUPPORTED, CONTRADICTED], UNDECIDED)
    )


def _by_data(
    statistic: _Statistic, results: pd.DataFrame, resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a row for each choice of data. Column 0 is from the results, the rest from draws."""
    rows = {}
    for data, group in results.groupby(DATA_COLUMNS):
        # In a grid that is being extended, only the repeats that all these cells have can be drawn.
        shared = group[group.repeat < group.groupby(_SHAPE).size().min()]
        cells = shared.set_index([*_SHAPE, "repeat"])
        validation = cells.mse_validation.unstack()
        independent = cells.mse_independent.unstack()
        count, repeats = validation.shape
        draws = rng.integers(repeats, size=(1 + resamples, count, repeats))
        draws[0] = np.arange(repeats)
        logarithms = np.log(independent.clip(lower=_SMALLEST_ERROR))
        drawn = (np.take_along_axis(x.to_numpy()[None], draws, 2) for x in (validation, logarithms))
        rows[data] = statistic(list(validation.index), *drawn)
    index = pd.MultiIndex.from_tuples(list(rows), names=DATA_COLUMNS)
    return pd.DataFrame(np.reshape(list(rows.values()), (-1, 1 + resamples)), index)


def _chosen(shapes: list[tuple[int, ...]], validation: _Draws, errors: _Draws) -> np.ndarray:
    """Return the error of the best repeat of the best cell, as `choose_models` would choose."""
    draws = np.arange(len(errors))
    cell = validation.mean(2).argmin(1)
    return errors[draws, cell, validation[draws, cell].argmin(1)]


def _mirrored(shapes: list[tuple[int, ...]], validation: _Draws, errors: _Draws) -> np.ndarray:
    """Return the mean by which a shape that narrows is worse than its mirror image."""
    means = dict(zip(shapes, errors.mean(2).T, strict=True))
    gaps = [means[b, a, 0] - means[a, b, 0] for a, b, _ in shapes if a < b and (b, a, 0) in means]
    return np.mean(gaps, 0) if gaps else np.full(len(errors), np.nan)


def _per_doubling(errors: pd.DataFrame) -> pd.DataFrame:
    """Return for each choice of cameras the fall in the error when the learning set doubles."""
    groups = [group for _, group in errors.groupby("cameras") if len(group) > 1]
    sizes = (np.log2(group.index.get_level_values("learning_size")) for group in groups)
    return pd.DataFrame([-np.polyfit(x, y, 1)[0] for x, y in zip(sizes, groups, strict=True)])


def _with_more_cameras(lead: pd.DataFrame) -> pd.DataFrame:
    """Return for each learning set the mean with the most cameras, less that with the fewest."""
    counts = np.array([names.count("+") for names, _ in lead.index])
    if len(set(counts)) < 2:
        return pd.DataFrame()
    fewest, most = (
        lead[counts == n].groupby("learning_size").mean() for n in (min(counts), max(counts))
    )
    return (most - fewest).dropna()


def _interval(
    units: Float[np.ndarray, "units draws"], rng: np.random.Generator
) -> Float[np.ndarray, "3"]:
    drawn = np.take_along_axis(units, rng.integers(len(units), size=units.shape), 0)[:, 1:]
    effects = np.array([units[:, 0].mean(), *np.quantile(drawn.mean(0), [0.025, 0.975])])
    return 100 * (1 - np.exp(-effects))
