"""Section 4.6: where among the shapes to search, for any size of learning set."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from jaxspec.errors import InputError
from jaxspec.study.cells import SOLVERS

REACHES = (9, 6, 3)
"""The paper's neighbourhoods, in neurons to each side."""

_PROFILE = ["cameras", "method", "layers"]
_WIDTHS = ["hidden1", "hidden2"]
_TOP = 4
# The paper's shapes: from 3 neurons, by 1 with one layer and by 3 with two.
_NARROWEST = 3
_STEPS = {1: 1, 2: 3}


def moving_averages(
    winners: pd.DataFrame, criterion: str, margin: float, reaches: Sequence[int] = REACHES
) -> pd.DataFrame:
    """Return each shape's ``merit`` and, for each ``reach``, its neighbourhood's ``average``.

    A merit is ``margin`` less the cell winner's ``criterion`` on the test and independent sets. A
    neighbourhood is the shapes within ``reach`` in every layer, and ends where the grid does.
    """
    shapes = winners[winners.method.isin(SOLVERS)].sort_values(_WIDTHS)
    shapes = shapes.assign(merit=margin - shapes[f"{criterion}_weighted"])
    shapes = shapes[[*_PROFILE, "camera_count", "learning_size", *_WIDTHS, "merit"]]
    parts = [shapes.iloc[:0].assign(reach=0, average=0.0)]
    for (_, group), reach in product(shapes.groupby([*_PROFILE, "learning_size"]), reaches):
        widths = group[_WIDTHS].to_numpy()
        near = np.abs(widths[:, None] - widths).max(2) <= reach
        parts.append(group.assign(reach=reach, average=near @ group.merit.to_numpy() / near.sum(1)))
    return pd.concat(parts, ignore_index=True)


def search_centres(averages: pd.DataFrame) -> pd.DataFrame:
    """Return each profile's ``centre``, the width at its maximum, for each ``layer``.

    ``line`` is the least-squares line through the centres of all the learning sets, at this one.
    """
    keys = [*_PROFILE, "reach", "learning_size"]
    peaks = averages.loc[averages.groupby(keys).average.idxmax()]
    centres = peaks.melt([*keys, "camera_count"], _WIDTHS, "layer", "centre").query("centre > 0")
    centres = centres.assign(line=np.nan)
    for _, group in centres.groupby([*_PROFILE, "reach", "layer"]):
        centres.loc[group.index, "line"] = _line(group)(group.learning_size.to_numpy())
    return centres


def hit_rates(averages: pd.DataFrame, centres: pd.DataFrame) -> pd.DataFrame:
    """Table 2, in per cent, about each centre (``by`` is ``centre``) and about its ``line``.

    ``found`` is the share of the four best shapes whose width in that layer is within reach, and
    ``any`` is how often at least one is.
    """
    keys = [*_PROFILE, "reach", "learning_size", "camera_count"]
    top = averages.sort_values("merit", ascending=False, kind="stable").groupby(keys).head(_TOP)
    widths = top.melt(keys, _WIDTHS, "layer", "width")
    aims = centres.melt([*keys, "layer"], ["centre", "line"], "by", "aim")
    both = widths.merge(aims)
    hits = 100.0 * ((both.width - both.aim.round()).abs() <= both.reach)
    each = hits.groupby([both[key] for key in (*keys, "layer", "by")]).agg(found="mean", any="max")
    rows = ["layer", "layers", "method", "reach", "by", "camera_count"]
    return each.groupby(rows).mean().reset_index()


def neighbourhood(
    averages: pd.DataFrame, cameras: str, learning_size: int, solver: str
) -> list[tuple[int, ...]]:
    """List the paper's shapes within reach of the lines, from the `moving_averages` of one reach.

    A line is not followed past the widths that the study tried.
    """
    known = averages[(averages.cameras == cameras) & (averages.method == solver)]
    if known.empty:
        held = ", ".join(sorted(set(averages.method + " on " + averages.cameras))) or "no networks"
        raise InputError(
            f"the profile's study has no {solver} on {cameras}, only {held}; give config.cameras "
            "the names or files that the study was given"
        )
    reach = int(known.reach.iloc[0])
    shapes: list[tuple[int, ...]] = []
    for layers, group in known.groupby("layers"):
        ranges = []
        for layer, centres in search_centres(group).groupby("layer"):
            aim = np.clip(_line(centres)(learning_size), group[layer].min(), group[layer].max())
            step = _STEPS[layers]
            centre = step * max(1, round(aim / step))
            widths = range(_NARROWEST, centre + reach + 1, step)
            ranges.append([width for width in widths if width >= centre - reach] or [centre])
        shapes += product(*ranges)
    return shapes


def _line(centres: pd.DataFrame) -> np.poly1d:
    sizes, widths = centres.learning_size.to_numpy(), centres.centre.to_numpy(float)
    return np.poly1d(np.polyfit(sizes, widths, min(1, len(sizes) - 1)))
