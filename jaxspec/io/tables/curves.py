"""One table from spectra that each have their own wavelengths."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.tables import headings, quantities
from jaxspec.io.tables.cells import Cells, digits, number
from jaxspec.io.tables.table import Table

# A scanning instrument stops this near to the wavelength that it was set to.
_SAME_NM = 0.1

logger = logging.getLogger(__name__)


class Curve(NamedTuple):
    """One spectrum as a file has it, in any order of wavelength."""

    place: str
    labels: Sequence[str]
    """Its name, and whatever else is said of it."""
    wavelengths: Float[np.ndarray, " bands"]
    values: Sequence[str]


def texts(values: Iterable[object]) -> list[str]:
    """Write a library's numbers as cells, with all their digits."""
    return list(map(str, values))


def as_table(source: Cells, curves: Sequence[Curve], header: Sequence[str] = ("name",)) -> Table:
    """Put curves on the same bands, over the range that all cover. ``header`` heads the labels."""
    grid = curves[0].wavelengths
    is_shared = all(np.array_equal(curve.wavelengths, grid) for curve in curves)
    if not is_shared:
        grid = _shared_bands(source.place, curves)
    limits.check(source.place, len(curves) * len(grid), limits.CELLS, "cells")
    bands = [band for band, nm in enumerate(grid) if headings.wavelength(digits(nm))]
    if len(bands) < 3:
        raise InputError(f"{source.place} has under three bands in 100-10,000 nm; check its units")
    if len(bands) < len(grid):
        logger.info("%s: the bands outside 100-10,000 nm are left out", source.place)
    rows = []
    for curve in curves:
        values = curve.values if is_shared else _interpolated(source.place, curve, grid)
        rows.append([*curve.labels, *(values[band] for band in bands)])
    top = [*header, *(digits(grid[band]) for band in bands)]
    places = [*header, *(f"{text} nm" for text in top[len(header) :])]
    return Table(source, top, rows, [curve.place for curve in curves], places)


def of_columns(source: Cells, curves: Sequence[Curve]) -> Table:
    """Do as `as_table` does, but first choose among curves labelled by name and quantity."""
    places = [curve.place for curve in curves]
    kept, choices = quantities.select(source.place, [curve.labels for curve in curves], places)
    table = as_table(source, [curves[index] for index in kept], ["name", "quantity"])
    return replace(table, turned=True, choices=choices)


def _shared_bands(place: str, curves: Sequence[Curve]) -> Float[np.ndarray, " bands"]:
    first = max(curve.wavelengths.min() for curve in curves) - _SAME_NM
    last = min(curve.wavelengths.max() for curve in curves) + _SAME_NM
    grids = (np.unique(curve.wavelengths) for curve in curves)
    grid = max((one[(first <= one) & (one <= last)] for one in grids), key=len)
    if len(grid) < 3:
        raise InputError(f"{place}: its spectra share no range of wavelengths; read them apart")
    if np.abs(grid - grid.round()).max() <= _SAME_NM:
        grid = np.unique(grid.round())
    logger.warning(
        "%s: its spectra differ in their wavelengths, and are read over %g-%g nm, which all cover",
        place,
        *grid[[0, -1]],
    )
    return grid


def _interpolated(place: str, curve: Curve, grid: Float[np.ndarray, " wanted"]) -> list[str]:
    wavelengths, order = np.unique(curve.wavelengths, return_index=True)
    if len(order) < len(curve.wavelengths):
        raise InputError(f"{place}, {curve.place}: a wavelength comes twice; remove one")
    values = np.array([number(text) for text in curve.values], float)[order]
    sign = "%" if curve.values[0].endswith("%") else ""
    return [digits(value) + sign for value in np.interp(grid, wavelengths, values)]
