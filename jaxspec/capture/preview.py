"""A small, evenly bright copy of a photograph, to search and to show."""

import cv2
import numpy as np
from jaxtyping import Float, Shaped, UInt8

from jaxspec.io.photographs import Photograph
from jaxspec.spectra.containers import RGB

_OPENCV_CHANNELS = 4


def resizing(factor_x: float, factor_y: float) -> Float[np.ndarray, "3 3"]:
    """Return the map of pixel coordinates into a resized image. Pixel centres are whole."""
    return np.array(
        [[factor_x, 0, (factor_x - 1) / 2], [0, factor_y, (factor_y - 1) / 2], [0, 0, 1]]
    )


def opencv_parts(pixels: Shaped[np.ndarray, "height width channels"]) -> list[np.ndarray]:
    """Split an image into parts of at most four channels, beyond which OpenCV refuses it."""
    count = pixels.shape[2]
    if count <= _OPENCV_CHANNELS:
        return [pixels]
    starts = range(0, count, _OPENCV_CHANNELS)
    return [np.ascontiguousarray(pixels[..., at : at + _OPENCV_CHANNELS]) for at in starts]


def joined(parts: list[np.ndarray]) -> Shaped[np.ndarray, "height width channels"]:
    """Undo `opencv_parts`, also where OpenCV has dropped the axis of a single channel."""
    return np.atleast_3d(parts[0]) if len(parts) == 1 else np.dstack(parts)


def shrunk(
    pixels: Shaped[np.ndarray, "height width channels"], size: tuple[int, int]
) -> Shaped[np.ndarray, "rows columns channels"]:
    """Average an image down to a width and a height."""
    parts = opencv_parts(pixels)
    return joined([cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in parts])


def preview(
    photo: Photograph, longest: int
) -> tuple[UInt8[np.ndarray, "height width 3"], Float[np.ndarray, "3 3"]]:
    """Return a copy of at most ``longest`` pixels a side, and the map of coordinates into it.

    It has three channels, which are false colours unless the photograph has R, G and B.
    """
    height, width, _ = photo.pixels.shape
    factor = min(1, longest / max(height, width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    has_rgb = photo.channels[: len(RGB)] == RGB
    small = shrunk(photo.pixels[..., :3] if has_rgb else photo.pixels, size).astype(np.float32)
    white = np.quantile(small[::4, ::4], 0.995, axis=(0, 1))
    shown = np.clip(small / np.maximum(white, 1e-9), 0, 1) ** (1 / 2.2 if photo.raw else 1)
    if not has_rgb:
        shown = _false_colours(shown)
    return np.round(255 * shown).astype(np.uint8), resizing(size[0] / width, size[1] / height)


def _false_colours(
    values: Float[np.ndarray, "height width channels"],
) -> Float[np.ndarray, "height width 3"]:
    """Average each third of the channels, so that an edge in any of them shows."""
    thirds = np.array_split(np.repeat(np.arange(values.shape[2]), 3), 3)
    return np.dstack([values[..., np.unique(third)].mean(2) for third in thirds])


def transform(
    matrix: Float[np.ndarray, "3 3"], points: Float[np.ndarray, "*points 2"]
) -> Float[np.ndarray, "*points 2"]:
    """Apply a homography to points (x, y)."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]
