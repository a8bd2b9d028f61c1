"""The photographs of one object, brought onto one grid of pixels and read a strip at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, Shaped, UInt8

from jaxspec.capture.charts import CLIPPED_FROM
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.preview import joined, opencv_parts, resizing, shrunk
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph

Crop = tuple[int, int, int, int]
"""Left, top, width and height, in the first photograph's pixels."""

# OpenCV warps no larger image.
_LONGEST_SIDE = 2**15 - 2


class View(NamedTuple):
    """A photograph, with the map from the first photograph's pixels to its own."""

    photo: Photograph
    matrix: Float[np.ndarray, "3 3"]
    flat: FlatField | None = None


@dataclass(frozen=True)
class Strip:
    """Some rows of a frame. ``values[index]`` is their pixels, each view's channels in turn."""

    values: Float[np.ndarray, "colours channels"]
    """In 0..1 but for the flat field. In 8-bit RGB, each colour that occurs is listed once."""
    index: Int[np.ndarray, "rows width"]
    clipped: Bool[np.ndarray, " colours"]
    unseen: Bool[np.ndarray, "rows width"]
    """Where a view does not reach."""


class Frame:
    """The pixels of the first photograph, ``photo``, within ``crop`` and reduced by ``scale``."""

    def __init__(
        self, views: Sequence[View], photo: Photograph, crop: Crop | None, scale: float
    ) -> None:
        rows, columns, _ = photo.pixels.shape
        left, top, width, height = crop or (0, 0, columns, rows)
        if not (0 <= left < left + width <= columns and 0 <= top < top + height <= rows):
            raise InputError(
                f"--crop X,Y,WIDTH,HEIGHT must lie inside {photo.name}, of {columns}x{rows}"
            )
        if not 0 < scale <= 1:
            raise InputError(f"--scale must be above 0 and at most 1, not {scale}")
        self.size = max(1, round(height * scale)), max(1, round(width * scale))
        into_first = _shift(left, top) @ resizing(width / self.size[1], height / self.size[0])
        self._sources = [_Source(view, into_first, scale) for view in views]

    def strip(self, top: int, bottom: int) -> Strip:
        """Return the rows from ``top`` up to ``bottom``."""
        size = self.size[1], bottom - top
        stored = [source.pixels(top, size) for source in self._sources]
        first, *others = self._sources
        unseen = np.zeros(size[::-1], bool)
        for source in self._sources if others else ():
            unseen |= source.unseen(top, size)
        is_rgb_bytes = stored[0].dtype == np.uint8 and stored[0].shape[2] == 3
        if is_rgb_bytes and not others and first.view.flat is None:
            colours, index = _palette(stored[0])
            values = colours / 255
            return Strip(values, index, (values >= CLIPPED_FROM).any(1), unseen)
        pairs = zip(self._sources, stored, strict=True)
        values = np.dstack(
            [part / np.float32(source.view.photo.full_scale) for source, part in pairs]
        )
        clipped = (values >= CLIPPED_FROM).any(2)
        values /= np.dstack([source.gain(top, size) for source in self._sources])
        index = np.arange(clipped.size, dtype=np.int32).reshape(clipped.shape)
        return Strip(values.reshape(clipped.size, -1), index, clipped.ravel(), unseen)


class _Source:
    """One view, ready to be sampled at a frame's pixels."""

    def __init__(self, view: View, into_first: np.ndarray, scale: float) -> None:
        self.view, pixels = view, view.photo.pixels
        height, width, _ = pixels.shape
        into_photo = self._into_pixels = view.matrix @ into_first
        if scale < 1:
            # Averaged first, since sampling alone would alias.
            size = max(1, round(width * scale)), max(1, round(height * scale))
            pixels = shrunk(pixels, size)
            self._into_pixels = resizing(size[0] / width, size[1] / height) @ into_photo
        if max(pixels.shape[:2]) > _LONGEST_SIDE:
            raise InputError(
                f"{view.photo.name} is over {_LONGEST_SIDE:,} pixels a side; use --scale"
            )
        self._parts = opencv_parts(pixels)
        self._into_unit = resizing(1 / width, 1 / height) @ into_photo
        self._into_gain = view.flat.into_gain(view.photo) @ into_photo if view.flat else into_photo

    def pixels(self, top: int, size: tuple[int, int]) -> Shaped[np.ndarray, "rows width channels"]:
        return _warp(self._parts, self._into_pixels, top, size)

    def gain(self, top: int, size: tuple[int, int]) -> Float[np.ndarray, "rows width channels"]:
        if self.view.flat is None:
            return np.ones((*size[::-1], len(self.view.photo.channels)), np.float32)
        parts = opencv_parts(self.view.flat.gain.astype(np.float32))
        return _warp(parts, self._into_gain, top, size)

    def unseen(self, top: int, size: tuple[int, int]) -> Bool[np.ndarray, "rows width"]:
        # The whole photograph as one pixel, against a background of zeros.
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        matrix = self._into_unit @ _shift(0, top)
        return cv2.warpPerspective(np.ones((1, 1), np.uint8), matrix, size, flags=flags) == 0


def _warp(
    parts: list[np.ndarray], into_source: np.ndarray, top: int, size: tuple[int, int]
) -> np.ndarray:
    flags, matrix = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, into_source @ _shift(0, top)
    border = cv2.BORDER_REPLICATE
    return joined(
        [cv2.warpPerspective(x, matrix, size, flags=flags, borderMode=border) for x in parts]
    )


def _shift(x: float, y: float) -> Float[np.ndarray, "3 3"]:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _palette(
    pixels: UInt8[np.ndarray, "rows width 3"],
) -> tuple[UInt8[np.ndarray, "colours 3"], Int[np.ndarray, "rows width"]]:
    """Return the colours that occur, and each pixel's place among them, with no sorting."""
    codes = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
    occurs, place = np.zeros(2**24, bool), np.empty(2**24, np.int32)
    occurs[codes] = True
    found = np.flatnonzero(occurs)
    place[found] = np.arange(len(found))
    return found.astype("<u4")[:, None].view(np.uint8)[:, :3], place[codes]
