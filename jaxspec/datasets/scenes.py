"""A scene: a cube and the RGB picture from which it is to be recovered."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.spectra.containers import Cube, Wavelengths

_SKETCH_SIDE, _SAME_SKETCH = 4, 1e-3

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
    rgb_peak: float = 1.0
    sketch: Sequence[float] = ()
    """From `sketch_of`, or empty."""
    track: str = ""
    """The challenge's track that its picture is from, if any."""


def content_hash(values: Shaped[np.ndarray, "..."]) -> str:
    """Return the SHA-256 of an array's values."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def sketch_of(values: Float[np.ndarray, "height width bands"]) -> list[float]:
    """Return a few numbers that stay the same when a cube is scaled, rounded, turned or mirrored.

    They are the sorted means of 4x4 blocks, for the lower and the upper bands, at length 1.
    """
    halves = [half.mean(2) for half in np.array_split(values, min(2, values.shape[2]), 2)]
    blocks = [
        cv2.resize(half, (_SKETCH_SIDE,) * 2, interpolation=cv2.INTER_AREA) for half in halves
    ]
    sketch = np.concatenate([np.sort(one, None) - one.mean() for one in blocks]).astype(float)
    flat = (length := np.linalg.norm(sketch)) <= _SAME_SKETCH * np.linalg.norm(blocks)
    return [] if flat else (sketch / length).round(5).tolist()


def is_copy(scene: Scene, cube_hash: str, sketch: Sequence[float]) -> bool:
    """Say whether a scene is the one with this hash and sketch, perhaps stored in another way."""
    comparable = len(sketch) == len(scene.sketch) > 0
    return scene.cube_hash == cube_hash or (
        comparable and math.dist(sketch, scene.sketch) < _SAME_SKETCH
    )
