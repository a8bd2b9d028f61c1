"""A cube as a NumPy ``.npy`` array, which has no room for wavelengths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import wrap_read_errors
from jaxspec.io.cubes.stored import Stored, Write, appending
from jaxspec.spectra.containers import Wavelengths


def shape(path: Path) -> tuple[int, ...]:
    """Return the array's shape from its header."""
    return read(path).values.shape


def read(path: Path) -> Stored:
    """Map the values. Nothing is unpickled."""
    with wrap_read_errors(path, "a .npy array of numbers"):
        values = np.lib.format.open_memmap(path, mode="r")
    # A network's output is often saved as a batch of one.
    return Stored(values[0] if values.ndim == 4 and len(values) == 1 else values)


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write float32 values, and nothing else."""
    with path.open("wb") as file:
        write_header(file, (*size, len(wavelengths)))
        yield appending(file, "<f4")


def write_header(file: Any, shape: tuple[int, ...]) -> None:
    """Begin a float32 array."""
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
