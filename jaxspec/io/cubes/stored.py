"""What the formats share: a cube as its file has it, its wavelengths, and writing by rows."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped
from numpy.typing import ArrayLike, DTypeLike

FEWEST_BANDS = 4
"""Fewer hold no more than RGB does."""

_NUMBER = r"(\d+(?:\.\d+)?)"
_WITH_UNIT = re.compile(rf"{_NUMBER} ?(?:nm|nano|micro|[u\u00b5\u03bc]m)", re.IGNORECASE)
_SHORTEST_NM, _LONGEST_NM = 100, 20_000

Write = Callable[[np.ndarray], object]
"""Takes the next rows of an array that is never in memory whole."""


class Stored(NamedTuple):
    """Values that are memory-mapped where the format allows. What a file does not say is None."""

    values: Shaped[np.ndarray, "..."]
    wavelengths: Float[np.ndarray, " listed"] | None = None
    """In nm, in the file's order."""
    white: float | None = None
    ignored: float | None = None
    """The value that marks a pixel without data."""
    either_order: bool = False
    """Whether the format has the bands first as often as last."""
    gain: ArrayLike = 1.0
    offset: ArrayLike = 0.0
    """A value is ``gain * stored + offset``. Each is one number, or one for each band."""
    good: Bool[np.ndarray, " marked"] | None = None
    """False for each band that is marked as bad."""
    maybe_reversed: bool = False
    """Whether bands that come first mean that all three axes are in reverse."""


def in_nm(listed: ArrayLike) -> Float[np.ndarray, " listed"] | None:
    """Return wavelengths that are in nm or micrometres, or None for numbers that are neither."""
    given = np.array(listed, np.float64).ravel()
    # Whole numbers below 100 count the bands.
    for bands in (given, (1000 * given).round(6)) if np.any(given != given.round()) else (given,):
        if len(bands) and _SHORTEST_NM <= bands.min() <= bands.max() <= _LONGEST_NM:
            return bands
    return None


def from_labels(labels: Sequence[str]) -> Float[np.ndarray, " listed"] | None:
    """Return the wavelengths in names of bands, such as ``550.2`` or ``Band 3 (550 nm)``."""
    found = [_WITH_UNIT.search(label[:80]) or re.match(_NUMBER, label[:80]) for label in labels]
    return in_nm([float(match[1]) for match in found if match]) if all(found) else None


def appending(file: Any, dtype: DTypeLike) -> Write:
    """Add rows to an open file. A memory map would add to resident memory."""
    return lambda rows: file.write(np.ascontiguousarray(rows, dtype).data.cast("B"))
