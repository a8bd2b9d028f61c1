"""A cube in a MATLAB file, v5 or v7.3, under any name."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import scipy.io

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes import hdf5, mat_writing
from jaxspec.io.cubes.variables import Variable

_NUMBERS = ("double", "single", "int", "uint")
_NO_NUMBERS = (b"char", b"logical")
_VERSION_5 = b"MATLAB 5.0"

writer = mat_writing.writer


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """List the arrays of real numbers, also in structs, which can be loaded inside the block."""
    with wrap_read_errors(path, "a MATLAB file"):
        if _is_version_5(path):
            yield _of_version_5(path)
            return
        with h5py.File(path) as file:
            yield {
                name.replace("/", "."): _column_major(one)
                for name, one in hdf5.variables_of(file).items()
                # What cells and objects hold is kept under #refs#, by no name of the user's.
                if name[0] != "#" and one.attributes.get("MATLAB_class") not in _NO_NUMBERS
            }


def lacks_header(path: Path) -> bool:
    """Say whether plain h5py wrote it, whose users seldom reverse the axes as MATLAB does."""
    with path.open("rb") as file:
        return file.read(6) != b"MATLAB"


def _is_version_5(path: Path) -> bool:
    """Go by the header first, as MATLAB does, since `mat_writing`'s files are HDF5 as well."""
    with path.open("rb") as file:
        return file.read(len(_VERSION_5)) == _VERSION_5 or not h5py.is_hdf5(path)


def _column_major(array: Variable) -> Variable:
    return Variable(array.shape[::-1], array.itemsize, lambda: array.load().T)


def _of_version_5(path: Path) -> dict[str, Variable]:
    def load(name: str) -> np.ndarray:
        return scipy.io.loadmat(path, variable_names=[name])[name]

    found = {}
    for name, size, kind in scipy.io.whosmat(path):
        if kind.startswith(_NUMBERS):
            found[name] = Variable(size, np.dtype(kind).itemsize, partial(load, name))
        elif kind == "struct" and size == (1, 1):
            # SciPy cannot list a struct's fields without reading them.
            found |= _fields(name, load(name))
    return found


def _fields(name: str, value: object) -> dict[str, Variable]:
    if not isinstance(value, np.ndarray):
        return {}
    if value.dtype.kind in "iuf":
        return {name: Variable.of(value)}
    found: dict[str, Variable] = {}
    for field in (value.dtype.names or ()) if value.size == 1 else ():
        found |= _fields(f"{name}.{field}", value[field].item())
    return found
