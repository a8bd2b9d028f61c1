"""A scene: a cube and the RGB image from which it is to be recovered."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.spectra.containers import RGB, Cube, Wavelengths

_FINGERPRINT_SIDE, _SAME_FINGERPRINT = 4, 1e-3

_THUMBNAIL_SIDE, _THUMBNAIL_NM = 8, 550
# A correlation. Neighbouring bands of one scene pass it, and other scenes do not.
_SAME_THUMBNAIL = 0.98

Image = Float[np.ndarray, "height width channels"]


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
    open: Callable[[], tuple[Image, Cube]]
    """Returns the image and the cube, both float32 in about 0..1 and perhaps memory-mapped."""
    synthetic: bool = False
    peak: float = 1.0
    """The cube's largest value."""
    rgb_peak: float = 1.0
    fingerprint: Sequence[float] = ()
    """From `fingerprint_of`, or empty."""
    track: str = ""
    """The challenge's track that its image is from, if any."""
    channels: tuple[str, ...] = RGB
    """The names of its image's channels."""
    thumbnail: Sequence[float] = ()
    """From `thumbnail_of`, or empty."""


def content_hash(values: Shaped[np.ndarray, "..."]) -> str:
    """Return the SHA-256 of an array's values."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def fingerprint_of(values: Float[np.ndarray, "height width bands"]) -> list[float]:
    """Return a few numbers that stay the same when a cube is scaled, rounded, turned or mirrored.

    They are the sorted means of 4x4 blocks, for the lower and the upper bands, at length 1.
    """
    halves = [half.mean(2) for half in np.array_split(values, min(2, values.shape[2]), 2)]
    blocks = [
        cv2.resize(half, (_FINGERPRINT_SIDE,) * 2, interpolation=cv2.INTER_AREA) for half in halves
    ]
    fingerprint = np.concatenate([np.sort(one, None) - one.mean() for one in blocks]).astype(float)
    flat = (length := np.linalg.norm(fingerprint)) <= _SAME_FINGERPRINT * np.linalg.norm(blocks)
    return [] if flat else (fingerprint / length).round(5).tolist()


def thumbnail_of(cube: Cube) -> list[float]:
    """Return the band nearest 550 nm in 8x8 blocks, at mean 0 and length 1; empty if it is flat."""
    band = np.abs(cube.wavelengths - _THUMBNAIL_NM).argmin()
    plane = np.ascontiguousarray(cube.values[..., band])
    blocks = cv2.resize(plane, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).astype(float)
    contrast = np.linalg.norm(blocks - blocks.mean())
    if contrast <= _SAME_FINGERPRINT * np.linalg.norm(blocks):
        return []
    return ((blocks - blocks.mean()) / contrast).round(3).ravel().tolist()


def resembles_any(scene: Scene, thumbnails: Sequence[Sequence[float]]) -> bool:
    """Say whether a scene has one of these thumbnails, perhaps turned or mirrored."""
    known = np.array([one for one in thumbnails if one])
    if not scene.thumbnail or not known.size:
        return False
    square = np.reshape(scene.thumbnail, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    views = [np.rot90(side, turns).ravel() for side in (square, square.T) for turns in range(4)]
    return bool((known @ np.transpose(views)).max() > _SAME_THUMBNAIL)


def is_copy(scene: Scene, cube_hash: str, fingerprint: Sequence[float]) -> bool:
    """Say whether a scene is the one with this hash and fingerprint, in whatever form."""
    comparable = len(fingerprint) == len(scene.fingerprint) > 0
    return scene.cube_hash == cube_hash or (
        comparable and math.dist(fingerprint, scene.fingerprint) < _SAME_FINGERPRINT
    )
