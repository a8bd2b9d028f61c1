"""What the formats share: a cube as its file has it, its wavelengths, and writing by rows."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped
from numpy.typing import ArrayLike, DTypeLike

FEWEST_BANDS = 4
"""Fewer hold no more than RGB does."""

_NUMBER = r"(\d+(?:\.\d+)?)"
_WITH_UNIT = re.compile(rf"{_NUMBER} ?(nm|nano|micro|[u\u00b5\u03bc]m|ang|\u00e5)", re.IGNORECASE)
# Patterns for a unit's name, with its length in nm. ENVI's headers lose all but ASCII.
_UNITS = {
    r"nm|nano.*": 1,
    r"[u\u00b5\u03bc]m|micro.*": 1e3,
    r"[a\u00e5]|[a\u00e5]?ng|[a\u00e5]?ngstr.*": 0.1,
    r"mm|milli.*": 1e6,
    r"cm|centi.*": 1e7,
    r"m|met(er|re)s?": 1e9,
}
_NO_LENGTH = re.compile(r"wavenumber.*|.*hz|ev|1/cm|cm\W*1", re.IGNORECASE)
_SHORTEST_NM, _LONGEST_NM = 100, 20_000
# Without a unit, bands that all lie above this may be Angstroms or wavenumbers as well as nm.
_DOUBTFUL_NM = 2500

Write = Callable[[np.ndarray], object]
"""Takes the next rows of an array that is never in memory whole."""


class Stored(NamedTuple):
    """Values that are memory-mapped where the format allows. What a file does not say is None."""

    values: Shaped[np.ndarray, "..."]
    wavelengths: Float[np.ndarray, " listed"] | None = None
    """In nm, in the file's order."""
    white: float | None = None
    ignored: tuple[float, ...] = ()
    """The values that mark a pixel without data."""
    valid: tuple[float, float] = (-math.inf, math.inf)
    """Stored values outside this range mark one too."""
    bands_last: bool = False
    """Whether the file says which axis is which, and they are now height x width x bands."""
    either_order: bool = False
    """Whether the format has the bands first as often as last."""
    gain: ArrayLike = 1.0
    offset: ArrayLike = 0.0
    """A value is ``gain * stored + offset``. Each is one number, or one for each band."""
    good: Bool[np.ndarray, " marked"] | None = None
    """False for each band that is marked as bad."""
    maybe_reversed: bool = False
    """Whether bands that come first mean that all three axes are in reverse."""
    doubt: str = ""
    """What the file lists, if that gives no one set of wavelengths."""

    def with_bands(self, listed: ArrayLike, unit: str = "") -> "Stored":
        """Add the wavelengths that a file lists, or else the doubt that they leave."""
        given = np.array(listed, np.float64).ravel()
        if are_band_numbers(given, unit):
            return self
        if (bands := in_nm(given, unit)) is None:
            return self._replace(doubt=f"bands from {given[0]:g} to {given[-1]:g} in no clear unit")
        return self._replace(wavelengths=bands)


def are_band_numbers(listed: Shaped[np.ndarray, " listed"], unit: str) -> bool:
    """Say whether a list only counts or marks the bands."""
    if not len(listed) or unit.lower() == "index":
        return True
    are_counts = bool(np.all(listed == listed.round()) and listed.min() < _SHORTEST_NM)
    return are_counts and in_nm(listed, unit) is None


def in_nm(listed: ArrayLike, unit: str = "") -> Float[np.ndarray, " listed"] | None:
    """Return wavelengths in nm, by their unit or else by their size, or None if neither tells."""
    given, unit = np.array(listed, np.float64).ravel(), unit.strip().lower()
    if not len(given) or _NO_LENGTH.fullmatch(unit):
        return None
    # A stated unit that gives no light at all is a program's default, and the size decides.
    factors = [nm for pattern, nm in _UNITS.items() if re.fullmatch(pattern, unit)]
    if given.min() <= _DOUBTFUL_NM:
        factors += [1, 1e3, 1e9] if np.any(given != given.round()) else [1]
    for factor in factors:
        # The rounding takes off what float32 adds to 0.55 micrometres.
        bands = given if factor == 1 else (factor * given).round(3)
        if _SHORTEST_NM <= bands.min() <= bands.max() <= _LONGEST_NM:
            return bands
    return None


def from_labels(labels: Sequence[str], unit: str = "") -> tuple[list[float], str]:
    """Return the numbers and the unit in names of bands, such as ``Band 3 (550 nm)`` or ``550``."""
    bare = re.compile(f"{_NUMBER}()")
    found = [_WITH_UNIT.search(label[:80]) or bare.match(label[:80]) for label in labels]
    matches = [match for match in found if match] if all(found) else []
    return [float(match[1]) for match in matches], (matches[0][2] if matches else "") or unit


def appending(file: Any, dtype: DTypeLike) -> Write:
    """Add rows to an open file. A memory map would add to resident memory."""
    return lambda rows: file.write(np.ascontiguousarray(rows, dtype).data.cast("B"))
