"""A cube among the arrays of a NumPy ``.npz`` archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes import npy
from jaxspec.io.cubes.stored import Write, appending
from jaxspec.io.cubes.variables import Variable
from jaxspec.spectra.containers import Wavelengths


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """List the arrays of real numbers, which can be loaded inside the block. None is unpickled."""
    with wrap_read_errors(path, "an .npz archive"), ZipFile(path) as archive:

        def load(name: str) -> np.ndarray:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        listed = {}
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                formats = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
                size, _, dtype = formats[not first](file)
            if dtype.kind in "iuf":
                listed[name[:-4]] = Variable(size, dtype.itemsize, partial(load, name))
        yield listed


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write ``cube`` in float32, ``wavelengths`` and ``label``, uncompressed."""
    np.savez(path, wavelengths=wavelengths, label=label)
    with ZipFile(path, "a") as archive, archive.open("cube.npy", "w", force_zip64=True) as file:
        npy.write_header(file, (*size, len(wavelengths)))
        yield appending(file, "<f4")
