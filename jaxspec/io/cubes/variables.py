"""The cube and its wavelengths among the named arrays of a MATLAB, NumPy, HDF5 or NetCDF file."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.cubes.stored import FEWEST_BANDS, Stored, are_band_numbers, in_nm
from jaxspec.spectra.containers import same_bands

_WAVELENGTHS = re.compile(r"wave|lambda|wvl|(^|_)wls?($|_)|^bands?$|^nm$|^band.?cent", re.I)
_NO_WAVELENGTHS = re.compile(r"width|fwhm|bounds|bnds|range|uncert|error|number|time", re.I)
_ACROSS = re.compile(r"n?_?(x|lon|longitude|col|column|sample|width|easting|cross_?track)s?", re.I)
_DOWN = re.compile(r"n?_?(y|lat|latitude|row|line|height|northing|(down|along)_?track)s?", re.I)
_FILLS = ("_FillValue", "missing_value", "Data_Ignore_Value", "data_ignore_value")
# What NetCDF leaves where nothing was written, if the file names no fill value.
_UNWRITTEN = {"f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i2": -32767}
# Some programs state the 100 or 10,000 to divide by under the name that CF has for a multiplier.
_LEAST_DIVISOR = 100
_SHORTEST_UNNAMED_NM = 300


class Variable(NamedTuple):
    """An array of real numbers, as far as it is known without reading it."""

    shape: tuple[int, ...]
    itemsize: int
    load: Callable[[], Shaped[np.ndarray, "..."]]
    attributes: Mapping[str, Any] = {}
    dimensions: tuple[str, ...] = ()
    """The name of each axis, if the file has them."""

    @classmethod
    def of(cls, values: Shaped[np.ndarray, "..."], **attributes: Any) -> "Variable":
        """Describe an array that has been read."""
        return cls(values.shape, values.itemsize, lambda: values, attributes)

    @property
    def axes(self) -> list[int]:
        """The axes that count. Beyond three, those of length 1 do not, such as a single time."""
        return [axis for axis, size in enumerate(self.shape) if size != 1 or len(self.shape) <= 3]

    @property
    def size(self) -> tuple[int, ...]:
        """The lengths of `axes`."""
        return tuple(self.shape[axis] for axis in self.axes)


def cube_name(path: Path, variables: Mapping[str, Variable], wanted: str | None, flag: str) -> str:
    """Name the array that is ``wanted``, or else the one of three axes, an RGB preview aside."""
    cubes = [name for name, one in variables.items() if len(one.size) == 3]
    if not cubes:
        raise InputError(
            f"{path} must hold an array of height x width x bands, but has "
            f"{_listed(variables, list(variables)) or 'no plain arrays'}; links, cells and arrays "
            "of structs are not opened, so save the cube as an array of its own"
        )
    if wanted:
        names = [name for name in cubes if _parts(name) == _parts(wanted)]
        names = names or [name for name in cubes if _parts(name)[-1] == wanted]
    else:
        names = [name for name in cubes if min(variables[name].size) >= FEWEST_BANDS] or cubes
    if len(names) != 1:
        fault = "several arrays that could be the cube" if names else f"no cube called {wanted}"
        raise InputError(
            f"{path} has {fault}; set {flag} to one of {_listed(variables, names or cubes)}"
        )
    return names[0]


def read(path: Path, variables: Mapping[str, Variable], name: str) -> Stored:
    """Load a cube, with the wavelengths, the order of axes and the packing that its file states."""
    cube = variables[name]
    found = _wavelength_vectors(variables, name)
    order = _named_order(cube, found[0][1] if found else None)
    size = [cube.size[axis] for axis in order] if order else sorted(cube.size, reverse=True)
    limits.check_shape(path, tuple(size))
    limits.check_memory(path, math.prod(cube.shape) * cube.itemsize)
    values = cube.load().reshape(cube.size)
    stored = _packed(values.transpose(order) if order else values, cube.attributes)
    stored = stored._replace(bands_last=bool(order))
    choices = [stored.with_bands(one.load(), _unit(key, one)) for key, one in found]
    if not all(_agree(one, choices[0]) for one in choices[1:]):
        return stored._replace(doubt=f"wavelengths in {' and '.join(key for key, _ in found[:4])}")
    return choices[0] if choices else stored


def attribute_vectors(owner: str, attributes: Mapping[str, Any]) -> dict[str, Variable]:
    """Return the attributes that hold wavelengths, as if they were arrays inside their owner."""
    return {
        f"{owner}/{key}".lstrip("/"): Variable.of(value, units=attributes.get("wavelength_units"))
        for key, value in attributes.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and _WAVELENGTHS.search(key)
    }


def _wavelength_vectors(variables: Mapping[str, Variable], name: str) -> list[tuple[str, Variable]]:
    """Return the vectors with the best claim: by length, then name, then nearness to the cube."""
    cube, ranks = variables[name], {}
    for key, one in variables.items():
        length, last = math.prod(one.shape), _parts(key)[-1]
        if not 1 < length == max(one.shape, default=0) <= limits.BANDS:
            continue
        if _NO_WAVELENGTHS.search(last) or any(map(_is_spatial, (last, *one.dimensions))):
            continue
        if are_band_numbers(listed := np.ravel(one.load()), unit := _unit(key, one)):
            continue
        named, fits = bool(_WAVELENGTHS.search(last)), length in cube.size
        bands = in_nm(listed, unit)
        rising = bands is not None and bands[0] >= _SHORTEST_UNNAMED_NM and all(np.diff(bands) > 0)
        if named or (fits and rising):
            nearness = sum(a == b for a, b in zip(_parts(key), _parts(name), strict=False))
            ranks[key] = (fits and named, named, bands is not None, nearness)
    return [(key, variables[key]) for key in ranks if ranks[key] == max(ranks.values())]


def _named_order(cube: Variable, wavelengths: Variable | None) -> list[int]:
    """Return the axes of height, width and bands, or nothing if their names do not tell."""
    if not cube.dimensions:
        return []
    names = [cube.dimensions[axis] for axis in cube.axes]
    shared = set(wavelengths.dimensions if wavelengths else ()) - {""}
    for spectral in (shared.__contains__, _WAVELENGTHS.search, lambda name: not _is_spatial(name)):
        if len(found := [axis for axis in range(3) if spectral(names[axis])]) == 1:
            first, second = (axis for axis in range(3) if axis != found[0])
            swapped = _ACROSS.fullmatch(names[first]) or _DOWN.fullmatch(names[second])
            return [second, first, *found] if swapped else [first, second, *found]
    return []


def _packed(values: Shaped[np.ndarray, "..."], attributes: Mapping[str, Any]) -> Stored:
    """Describe values by the attributes of the CF conventions."""
    kind = values.dtype
    unsigned = kind.kind == "i" and _text(attributes.get("_Unsigned")).lower() == "true"

    def numbers(*keys: str) -> list[float]:
        found = [float(one) for key in keys for one in np.ravel(attributes.get(key, []))]
        return [one % 256**kind.itemsize for one in found] if unsigned else found

    unwritten = [_UNWRITTEN[kind.str[1:]]] if kind.str[1:] in _UNWRITTEN else []
    lowest = numbers("valid_min", "valid_range") or [-math.inf]
    highest = numbers("valid_range", "valid_max") or [math.inf]
    gain = np.array(attributes.get("scale_factor", 1), float)
    percent = _text(attributes.get("units")).lower() in ("%", "percent")
    return Stored(
        values.view(kind.str.replace("i", "u")) if unsigned else values,
        white=100 if percent else None,
        ignored=tuple(numbers(*_FILLS) or unwritten),
        valid=(lowest[0], highest[-1]),
        gain=gain if gain.max() < _LEAST_DIVISOR else 1,
        offset=np.array(attributes.get("add_offset", 0), float),
    )


def _agree(first: Stored, second: Stored) -> bool:
    if first.wavelengths is None or second.wavelengths is None:
        return False
    return same_bands(first.wavelengths, second.wavelengths)


def _unit(name: str, vector: Variable) -> str:
    """Return a vector's stated unit, or else the end of a name such as ``wavelengths_um``."""
    stated = (_text(value) for key, value in vector.attributes.items() if "unit" in key.lower())
    return next(stated, "") or _parts(name)[-1].rpartition("_")[2]


def _text(value: Any) -> str:
    first = next(iter(np.ravel("" if value is None else value)), "")
    return (first.decode(errors="ignore") if isinstance(first, bytes) else str(first)).strip()


def _is_spatial(name: str) -> bool:
    return bool(_ACROSS.fullmatch(name) or _DOWN.fullmatch(name))


def _parts(name: str) -> list[str]:
    return re.split(r"[./]", name.strip("/"))


def _listed(variables: Mapping[str, Variable], names: list[str]) -> str:
    shown = [f"{name} ({'x'.join(map(str, variables[name].shape))})" for name in names[:8]]
    return ", ".join(shown) + (f" and {len(names) - 8} more" if names[8:] else "")
