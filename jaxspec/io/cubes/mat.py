"""A cube in a MATLAB file, v5 or v7.3, under any name."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import scipy.io

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes import hdf5
from jaxspec.io.cubes.stored import Write
from jaxspec.io.cubes.variables import Variable
from jaxspec.spectra.containers import Wavelengths

_SPARE_BYTES = 2**20
_NUMBERS = ("double", "single", "int", "uint")
_NO_NUMBERS = (b"char", b"logical")
# Text, an unused offset, the version and the byte order.
_HEADER = b"MATLAB 7.3 MAT-file, written by jaxspec".ljust(116) + bytes(8) + b"\x00\x02IM"


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """List the arrays of real numbers, also in structs, which can be loaded inside the block."""
    with wrap_read_errors(path, "a MATLAB file"):
        if not h5py.is_hdf5(path):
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


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write v7.3, which takes any size: ``cube`` in float32, ``wavelengths`` and ``label``."""
    height, width = size
    with h5py.File(path, "w", userblock_size=512) as file:
        chunks = len(wavelengths), min(width, 256), min(height, 16)
        cube = file.create_dataset("cube", (len(wavelengths), width, height), "f4", chunks=chunks)
        file["wavelengths"] = wavelengths[:, None]
        file["label"] = np.frombuffer(label.encode("utf-16-le"), "<u2")[:, None]
        file["label"].attrs["MATLAB_int_decode"] = np.int32(2)
        for name, kind in {"cube": "single", "wavelengths": "double", "label": "char"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        top = 0

        def write(rows: np.ndarray) -> None:
            nonlocal top
            # Once a write has failed, HDF5 crashes the process. So none may.
            if (
                shutil.disk_usage(path).free
                < 2 * (rows.nbytes + 16 * rows[0].nbytes) + _SPARE_BYTES
            ):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            cube[:, :, top : top + len(rows)] = rows.T
            top += len(rows)

        yield write
    with path.open("r+b") as start:
        start.write(_HEADER)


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
