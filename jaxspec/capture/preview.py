"""A small, evenly bright copy of a photograph, to search and to show."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxspec.io.photographs import Photograph


def resizing(factor_x: float, factor_y: float) -> Float[np.ndarray, "3 3"]:
    """Return the map of pixel coordinates into a resized image. Pixel centres are whole."""
    return np.array(
        [[factor_x, 0, (factor_x - 1) / 2], [0, factor_y, (factor_y - 1) / 2], [0, 0, 1]]
    )


def preview(
    photo: Photograph, longest: int
) -> tuple[UInt8[np.ndarray, "height width 3"], Float[np.ndarray, "3 3"]]:
    """Return a copy of at most ``longest`` pixels a side, and the map of coordinates into it."""
    height, width, _ = photo.pixels.shape
    factor = min(1, longest / max(height, width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    small = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    white = np.quantile(small[::4, ::4], 0.995, axis=(0, 1))
    shown = np.clip(small / np.maximum(white, 1e-9), 0, 1) ** (1 / 2.2 if photo.raw else 1)
    return np.round(255 * shown).astype(np.uint8), resizing(size[0] / width, size[1] / height)


def transform(
    matrix: Float[np.ndarray, "3 3"], points: Float[np.ndarray, "*points 2"]
) -> Float[np.ndarray, "*points 2"]:
    """Apply a homography to points (x, y)."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]
