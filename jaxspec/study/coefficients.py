"""The paper's Tables 3 to 5: how many numbers each model fits, with its RGB cameras."""

import pandas as pd

from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import term_count
from jaxspec.study.cells import DATA_COLUMNS

_CAMERA_COUNTS = (1, 2, 3)
_HIGHEST_DEGREE = 7


def polynomial_counts(bands: int) -> pd.DataFrame:
    """Table 3 (Eq. 4): degrees down, and numbers of cameras across."""
    degrees = range(1, _HIGHEST_DEGREE + 1)
    counts = {n: [bands * term_count(3 * n, d) for d in degrees] for n in _CAMERA_COUNTS}
    return pd.DataFrame(counts, degrees)


def winning_degrees(winners: pd.DataFrame, column: str) -> pd.DataFrame:
    """Table 3: how often each degree has the lowest ``column``, by the number of cameras."""
    polynomials = winners[winners.method == "polynomial"]
    best = polynomials.sort_values(column).drop_duplicates(DATA_COLUMNS)
    wins = pd.crosstab(best.degree, best.camera_count)
    return wins.reindex(range(1, max([_HIGHEST_DEGREE, *wins.index]) + 1), fill_value=0)


def one_layer_counts(bands: int) -> pd.DataFrame:
    """Table 4, but by Eq. 5, which it contradicts: numbers of cameras down, and neurons across."""
    counts = {
        width: [coefficient_count((3 * n, width, bands)) for n in _CAMERA_COUNTS]
        for width in range(3, 49, 2)
    }
    return pd.DataFrame(counts, _CAMERA_COUNTS)


def two_layer_counts(bands: int, cameras: int = 3) -> pd.DataFrame:
    """Table 5 (Eq. 6): the first layer's neurons down, and the second's across."""
    widths = range(3, 49, 3)
    counts = {b: [coefficient_count((3 * cameras, a, b, bands)) for a in widths] for b in widths}
    return pd.DataFrame(counts, widths)
