"""A cube among the arrays of a NumPy ``.npz`` archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes import npy, variables
from jaxspec.io.cubes.stored import Stored, Write, appending
from jaxspec.spectra.containers import Wavelengths

_KIND = "an .npz archive"


def shape(path: Path) -> tuple[int, ...]:
    """Return the cube's shape without reading the values."""
    listed = _variables(path)
    return listed[variables.cube_name(path, listed)].shape


def read(path: Path) -> Stored:
    """Read the one three-dimensional array whole. Nothing is unpickled."""
    listed = _variables(path)
    with wrap_read_errors(path, _KIND), np.load(path, allow_pickle=False) as file:
        return variables.read(path, listed, file.__getitem__)


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write ``cube`` in float32, ``wavelengths`` and ``label``, uncompressed."""
    np.savez(path, wavelengths=wavelengths, label=label)
    with ZipFile(path, "a") as archive, archive.open("cube.npy", "w", force_zip64=True) as file:
        npy.write_header(file, (*size, len(wavelengths)))
        yield appending(file, "<f4")


def _variables(path: Path) -> dict[str, variables.Variable]:
    listed = {}
    with wrap_read_errors(path, _KIND), ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                formats = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
                size, _, dtype = formats[not first](file)
            if dtype.kind in "iuf":
                listed[name.removesuffix(".npy")] = variables.Variable(size, dtype.itemsize)
    return listed
