"""A cube in a MATLAB file, v5 or v7.3, under any name."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import scipy.io

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes import variables
from jaxspec.io.cubes.stored import Stored, Write
from jaxspec.spectra.containers import Wavelengths

_KIND = "a MATLAB file"
_SPARE_BYTES = 2**20
_NUMBERS = ("double", "single", "int", "uint")
# Text, an unused offset, the version and the byte order.
_HEADER = b"MATLAB 7.3 MAT-file, written by jaxspec".ljust(116) + bytes(8) + b"\x00\x02IM"


def shape(path: Path) -> tuple[int, ...]:
    """Return the cube's shape without reading the values."""
    listed = _variables(path)
    return listed[variables.cube_name(path, listed)].shape


def read(path: Path) -> Stored:
    """Read the one three-dimensional variable whole."""

    def load(name: str) -> np.ndarray:
        if not h5py.is_hdf5(path):
            return scipy.io.loadmat(path, variable_names=[name])[name]
        with h5py.File(path) as file:
            return file[name][()].T  # MATLAB is column-major.

    with wrap_read_errors(path, _KIND):
        stored = variables.read(path, _variables(path), load)
    # Plain h5py writes no such header, and its users seldom reverse the axes as MATLAB does.
    with path.open("rb") as file:
        return stored._replace(maybe_reversed=file.read(6) != b"MATLAB")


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


def _variables(path: Path) -> dict[str, variables.Variable]:
    with wrap_read_errors(path, _KIND):
        if not h5py.is_hdf5(path):
            return {
                name: variables.Variable(size, np.dtype(kind).itemsize)
                for name, size, kind in scipy.io.whosmat(path)
                if kind.startswith(_NUMBERS)
            }
        with h5py.File(path) as file:
            # A link, or storage outside the file, would read other files than the one given.
            own = {k: file[k] for k in file if isinstance(file.get(k, getlink=True), h5py.HardLink)}
            return {
                name: variables.Variable(one.shape[::-1], one.dtype.itemsize)
                for name, one in own.items()
                if isinstance(one, h5py.Dataset)
                and one.dtype.kind in "iuf"
                and not (one.external or one.is_virtual or one.attrs.get("MATLAB_class") == b"char")
            }
