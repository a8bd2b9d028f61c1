"""A cube in a MATLAB file, v5 or v7.3: its one three-dimensional variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io.strips import Write
from jaxspec.runs.atomic import atomic_path
from jaxspec.spectra.containers import Wavelengths

_WAVELENGTH_NAMES = ("bands", "wavelengths", "wavelength")
# Text, an unused offset, the version and the byte order.
_HEADER = b"MATLAB 7.3 MAT-file, written by jaxspec".ljust(116) + bytes(8) + b"\x00\x02IM"


def shape(path: Path) -> tuple[int, ...]:
    """Return (height, width, bands) without reading the values."""
    shapes = _shapes(path)
    return shapes[_cube_name(path, shapes)]


def read(path: Path) -> tuple[Shaped[np.ndarray, "height width bands"], Wavelengths | None]:
    """Return the stored values, and the wavelengths if a variable such as ``bands`` holds them."""
    shapes = _shapes(path)
    values = _load(path, _cube_name(path, shapes))
    for name in shapes:
        if name.lower() in _WAVELENGTH_NAMES and np.prod(shapes[name]) == values.shape[-1]:
            return values, _load(path, name).ravel().astype(np.float64)
    return values, None


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write v7.3, which takes any size: ``cube`` in float32, ``wavelengths`` and ``label``."""
    height, width = size
    with atomic_path(path) as draft:
        with h5py.File(draft, "w", userblock_size=512) as file:
            chunks = len(wavelengths), min(width, 256), min(height, 16)
            cube = file.create_dataset(
                "cube", (len(wavelengths), width, height), "f4", chunks=chunks
            )
            file["wavelengths"] = wavelengths[:, None]
            file["label"] = np.frombuffer(label.encode("utf-16-le"), "<u2")[:, None]
            file["label"].attrs["MATLAB_int_decode"] = np.int32(2)
            for name, kind in {"cube": "single", "wavelengths": "double", "label": "char"}.items():
                file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            top = 0

            def write(rows: np.ndarray) -> None:
                nonlocal top
                cube[:, :, top : top + len(rows)] = rows.T
                top += len(rows)

            yield write
        with draft.open("r+b") as start:
            start.write(_HEADER)


def _cube_name(path: Path, shapes: dict[str, tuple[int, ...]]) -> str:
    # Data sets often store an RGB preview beside the cube.
    names = [name for name, size in shapes.items() if len(size) == 3 and size[-1] > 3]
    if len(names) != 1:
        raise InputError(f"{path} must hold one height x width x bands array, but has {shapes}")
    return names[0]


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    with _explained(path):
        if not h5py.is_hdf5(path):
            return {name: size for name, size, _ in scipy.io.whosmat(path)}
        with h5py.File(path) as file:
            return {k: v.shape[::-1] for k, v in file.items() if isinstance(v, h5py.Dataset)}


def _load(path: Path, name: str) -> Shaped[np.ndarray, "..."]:
    with _explained(path):
        if not h5py.is_hdf5(path):
            return scipy.io.loadmat(path, variable_names=[name])[name]
        with h5py.File(path) as file:
            return file[name][()].T  # MATLAB is column-major.


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # SciPy's errors for a damaged file are of many types.
        raise InputError(f"{path} cannot be read as a MATLAB file: {error}") from error
