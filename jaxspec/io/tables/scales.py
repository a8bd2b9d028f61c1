"""The ranges that a table's reflectances and readings are in."""

import numpy as np
from jaxtyping import Float

from jaxspec.io.tables.table import Table

# Fluorescent samples pass 1 at some bands, though not by this much, nor at most of them.
_LARGEST, _LARGEST_MEDIAN = 2.0, 1.1
_MOST_BLACKS = 5
# Noise takes dark samples below 0, though not this far.
_LOWEST = -0.5
_CURE = "give --white, the value that stands for 1 (for grid, --config.data.white)"


def find_white(
    table: Table, values: Float[np.ndarray, "samples bands"], or_lamp: bool = False
) -> float:
    """Return the value that stands for 1: as stated, or 1 or 100 if that is beyond doubt.

    With ``or_lamp``, values may be far above a stated white.
    """
    peaks, median = values.max(1), np.median(values)
    largest, place = peaks.max(), table.row_places[peaks.argmax()]
    if white := _stated_white(table):
        said = f"where the file says that white is {white:g}"
        if largest > _LARGEST * white and not or_lamp:
            fault = f"{largest:g} is no reflectance {said}"
            raise table.error(f"{fault}; if it is no lamp, {_CURE}", place)
        if white > _LARGEST and largest <= _LARGEST_MEDIAN and len(peaks) > _MOST_BLACKS:
            raise table.error(f"every sample is black {said}; {_CURE}")
        return white
    if largest <= _LARGEST:
        if median > _LARGEST_MEDIAN:
            raise table.error(f"values around {median:.2g} could be in percent or not; {_CURE}")
        return 1.0
    in_range = largest <= 100 * _LARGEST and median <= 100 * _LARGEST_MEDIAN
    if in_range and np.mean(peaks > _LARGEST) >= 0.75:
        return 100.0
    fault = f"{largest:g} is a reflectance neither in 0..1 nor in percent like the rest"
    lamp = "; for a lamp or a camera that is 1" if or_lamp else ""
    raise table.error(f"{fault}; correct it, or {_CURE}{lamp}", place)


def refuse_markers(table: Table, reflectances: Float[np.ndarray, "samples bands"]) -> None:
    """Refuse a value such as -999, which stands for one that is missing."""
    if (lows := reflectances.min(1)).min() < _LOWEST:
        fault = "a value far below 0 seems to mark a gap; fill it, or remove that sample or band"
        raise table.error(fault, table.row_places[lows.argmin()])


def guess_full_scale(readings: Float[np.ndarray, "samples channels"]) -> float:
    """Return the range of readings that are floats, bytes or 16-bit counts."""
    return 1.0 if readings.max() <= 1.5 else 255.0 if readings.max() <= 256 else 65535.0


def _stated_white(table: Table) -> float | None:
    signs = {row[column].endswith("%") for row in table.rows for column in table.bands}
    if len(signs) > 1:
        raise table.error("only some of its values end in %; write them all alike")
    return 100.0 if signs == {True} else table.source.white or (100.0 if table.percent else None)
