"""A cube as a ``.npy`` array, height x width x bands, with its wavelengths in JSON beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.runs.atomic import atomic_path, write_json
from jaxspec.spectra.containers import Cube, Wavelengths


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


def write(path: Path, cube: Cube, **notes: Any) -> None:
    """Write float32 values, and a sidecar that holds the wavelengths in nm and ``notes``."""
    with atomic_path(path) as draft:
        with draft.open("wb") as file:
            np.save(file, cube.values.astype(np.float32, copy=False))
        write_json(sidecar(path), {"wavelengths": cube.wavelengths.tolist(), **notes})


def _open(path: Path) -> Shaped[np.ndarray, "..."]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is cut short, or is not a .npy array of numbers") from error
