"""A cube as a ``.npy`` array, height x width x bands, with its wavelengths in JSON beside it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io.strips import Write, appending
from jaxspec.runs.atomic import atomic_path
from jaxspec.spectra.containers import Wavelengths


def sidecar(path: Path) -> Path:
    """Return the JSON file that belongs to a cube."""
    return path.with_suffix(".json")


def shape(path: Path) -> tuple[int, ...]:
    """Return the array's shape from its header."""
    return _open(path).shape


def read(path: Path) -> tuple[Shaped[np.ndarray, "..."], Wavelengths | None]:
    """Return the stored values, memory-mapped, and the wavelengths if there is a sidecar."""
    if not sidecar(path).exists():
        return _open(path), None
    try:
        listed = json.loads(sidecar(path).read_bytes())["wavelengths"]
        wavelengths = np.array(listed, np.float64).ravel()
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f'{sidecar(path)} must hold {{"wavelengths": [nm, ...]}}') from error
    return _open(path), wavelengths


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write float32 values. The format has no room for the rest, which is for the sidecar."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (*size, len(wavelengths))}
    with atomic_path(path) as draft:
        with draft.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
        with appending(draft, draft.stat().st_size, "<f4") as write:
            yield write


def _open(path: Path) -> Shaped[np.ndarray, "..."]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is cut short, or is not a .npy array of numbers") from error
