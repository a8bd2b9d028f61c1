"""Named NumPy arrays, saved once, as an Orbax checkpoint."""

from pathlib import Path

import numpy as np
from orbax.checkpoint import v1 as ocp

from jaxspec.errors import InputError


def save_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write a new folder."""
    ocp.save(folder.resolve(), arrays)


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Read what `save_arrays` wrote."""
    try:
        return ocp.load(folder.resolve())
    except Exception as error:  # Orbax reports unreadable arrays as a bare Exception.
        raise InputError(f"{folder} is missing or damaged; restore it from a copy") from error
