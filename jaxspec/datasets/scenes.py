"""A scene: a cube and the RGB picture from which it is to be recovered."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.spectra.containers import Cube, Wavelengths

SIMULATED = "simulated"
"""The encoding of RGB that a `jaxspec.spectra.recipes.Simulator` made."""
PAIRED = "paired_pictures"
"""The encoding of RGB that came with the cubes, whatever made it."""

Picture = Float[np.ndarray, "height width 3"]


@dataclass(frozen=True)
class Scene:
    """A scene's description. Its pixels are opened on demand, so any number can be listed."""

    name: str
    wavelengths: Wavelengths
    size: tuple[int, int]
    """Height and width."""
    encoding: str
    cube_hash: str
    """Identifies the scene, whatever its name or file format."""
    rgb_hash: str
    open: Callable[[], tuple[Picture, Cube]]
    """Returns the picture and the cube, both float32 in about 0..1 and perhaps memory-mapped."""
    synthetic: bool = False
    peak: float = 1.0
    """The cube's largest value."""


def content_hash(values: Shaped[np.ndarray, "..."]) -> str:
    """Return the SHA-256 of an array's values."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
