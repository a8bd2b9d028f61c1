"""The cube and its wavelengths among a file's named arrays."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.cubes.stored import FEWEST_BANDS, Stored, in_nm

_WAVELENGTH_NAMES = ("band", "wave", "lambda", "wl", "wvl", "nm")


class Variable(NamedTuple):
    """An array of real numbers, as far as it is known without reading it."""

    shape: tuple[int, ...]
    itemsize: int


def cube_name(path: Path, variables: Mapping[str, Variable]) -> str:
    """Name the one three-dimensional array, an RGB preview aside."""
    names = [name for name, one in variables.items() if len(one.shape) == 3]
    if len(names) > 1:
        names = [name for name in names if min(variables[name].shape) >= FEWEST_BANDS]
    if len(names) != 1:
        held = [f"{name} ({'x'.join(map(str, one.shape))})" for name, one in variables.items()]
        raise InputError(
            f"{path} must hold one array of height x width x bands, but has "
            f"{', '.join(held[:8]) or 'no plain arrays'}; save the cube in a file of its own"
        )
    return names[0]


def read(
    path: Path, variables: Mapping[str, Variable], load: Callable[[str], np.ndarray]
) -> Stored:
    """Load the cube, and a vector of wavelengths that is known by its name or else its values."""
    cube = variables[name := cube_name(path, variables)]
    limits.check_memory(path, math.prod(cube.shape) * cube.itemsize)
    vectors = {
        key: bands
        for key, one in variables.items()
        if math.prod(one.shape) == max(one.shape, default=0) <= limits.BANDS
        and (bands := in_nm(load(key))) is not None
    }
    named = [bands for key, bands in vectors.items() if _names_wavelengths(key)]
    fitting = [b for b in vectors.values() if len(b) in cube.shape[::2] and 300 <= b[0] < b[-1]]
    found = named or [bands for bands in fitting if np.all(np.diff(bands) > 0)]
    return Stored(load(name), found[0] if len(found) == 1 else None)


def _names_wavelengths(name: str) -> bool:
    return name.lower().startswith(_WAVELENGTH_NAMES) and "width" not in name.lower()
