"""The photographs of one object, brought onto one grid of pixels and read a strip at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, Integer, Shaped, UInt8

from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.preview import joined, opencv_parts, resizing, shrunk, transform
from jaxspec.capture.shading import Shading
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph

Crop = tuple[int, int, int, int]
"""Left, top, width and height, in the first photograph's pixels."""

# OpenCV warps no larger image.
_LONGEST_SIDE = 2**15 - 2
# Pixels of one 8-bit colour are predicted once if their light is this near, which is under a level.
_LIGHT_STEP = 0.01
# Of a photograph's side: the distance between the points at which its light is computed.
_LATTICE = 0.01


class View(NamedTuple):
    """A photograph, with the map from the first photograph's pixels to its own."""

    photo: Photograph
    matrix: Float[np.ndarray, "3 3"]
    flat: FlatField | None = None
    shading: Shading | None = None


@dataclass(frozen=True)
class Strip:
    """Some rows of a frame. ``values[index]`` is their pixels, each view's channels in turn."""

    values: Float[np.ndarray, "colours channels"]
    """In 0..1 but for the flat field. In 8-bit RGB, each colour that occurs is listed once."""
    index: Int[np.ndarray, "rows width"]
    clipped: Bool[np.ndarray, " colours"]
    unseen: Bool[np.ndarray, "rows width"]
    """Where a view does not reach."""
    light: Float[np.ndarray, "colours channels"] | None = None
    """By which the values, once linear, are to be divided."""
    light_variance: Float[np.ndarray, "rows width"] | None = None
    """Of its logarithm, as a mean over the views."""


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
        self.from_photograph = np.linalg.inv(into_first)

    def strip(self, top: int, bottom: int) -> Strip:
        """Return the rows from ``top`` up to ``bottom``."""
        size = self.size[1], bottom - top
        stored = [source.pixels(top, size) for source in self._sources]
        first, *others = self._sources
        unseen = np.zeros(size[::-1], bool)
        for source in self._sources if others else ():
            unseen |= source.unseen(top, size)
        lights = [source.light(top, size) for source in self._sources]
        variances = [one for source in self._sources for one in source.light_variance(top, size)]
        variance = sum(variances[1:], variances[0]) / len(variances) if variances else None
        is_rgb_bytes = stored[0].dtype == np.uint8 and stored[0].shape[2] == 3
        if is_rgb_bytes and not others and first.view.flat is None:
            colours, index, light = _lit_palette(stored[0], lights[0])
            values = colours / 255
            clipped = np.asarray(first.view.photo.clips(values).any(1))
            return Strip(values, index, clipped, unseen, light, variance)
        photos = [source.view.photo for source in self._sources]
        parts = [x / np.float32(photo.full_scale) for photo, x in zip(photos, stored, strict=True)]
        clipped = np.dstack([photo.clips(x) for photo, x in zip(photos, parts, strict=True)])
        values = np.dstack(parts) / np.dstack([source.gain(top, size) for source in self._sources])
        index = np.arange(unseen.size, dtype=np.int32).reshape(unseen.shape)
        light = None
        if any(one is not None for one in lights):
            planes = [np.ones(index.shape, np.float32) if one is None else one for one in lights]
            light = np.dstack(planes).reshape(index.size, -1).repeat([x.shape[2] for x in parts], 1)
        return Strip(
            values.reshape(index.size, -1), index, clipped.any(2).ravel(), unseen, light, variance
        )


class _Source:
    """One view, ready to be sampled at a frame's pixels."""

    def __init__(self, view: View, into_first: np.ndarray, scale: float) -> None:
        self.view, pixels = view, view.photo.pixels
        height, width, _ = pixels.shape
        into_photo = self._into_photo = self._into_pixels = view.matrix @ into_first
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

    def light(self, top: int, size: tuple[int, int]) -> Float[np.ndarray, "rows width"] | None:
        """Return None where the light is even."""
        shading = self.view.shading
        return (
            self._smooth(shading.light, top, size)
            if shading and shading.coefficients.any()
            else None
        )

    def light_variance(self, top: int, size: tuple[int, int]) -> list[np.ndarray]:
        return [self._smooth(self.view.shading.variance, top, size)] if self.view.shading else []

    def _smooth(
        self, function: Callable[[np.ndarray], np.ndarray], top: int, size: tuple[int, int]
    ) -> Float[np.ndarray, "rows width"]:
        """Return a smooth function of the photograph's pixels, from its values on a lattice."""
        step = max(
            1, round(_LATTICE * max(self.view.photo.size) / np.abs(self._into_photo[:2, :2]).max())
        )
        first = top // step
        columns, rows = (
            np.arange(size[0] // step + 2),
            np.arange(first, (top + size[1]) // step + 2),
        )
        points = transform(self._into_photo, float(step) * np.dstack(np.meshgrid(columns, rows)))
        into_lattice = _shift(0, -first) @ np.diag([1 / step, 1 / step, 1])
        return _warp([function(points).astype(np.float32)], into_lattice, top, size)[..., 0]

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


def _lit_palette(
    pixels: UInt8[np.ndarray, "rows width 3"], light: Float[np.ndarray, "rows width"] | None
) -> tuple[UInt8[np.ndarray, "colours 3"], Int[np.ndarray, "rows width"], np.ndarray | None]:
    """Return the colours that occur, each pixel's place among them, and each one's light.

    A colour is listed once for each step of light in which it occurs.
    """
    codes, index = _distinct(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
    )
    colours = codes.astype("<u4")[:, None].view(np.uint8)[:, :3]
    if light is None:
        return colours, index, None
    steps = np.rint(np.log(light) / _LIGHT_STEP).astype(np.int32)
    lowest = steps.min()
    codes, index = _distinct((steps - lowest) * len(colours) + index)
    step, colour = np.divmod(codes, len(colours))
    return colours[colour], index, np.exp(_LIGHT_STEP * (lowest + step))[:, None].repeat(3, 1)


def _distinct(
    codes: Integer[np.ndarray, "rows width"],
) -> tuple[Int[np.ndarray, " distinct"], Int[np.ndarray, "rows width"]]:
    """Return the codes that occur, and each pixel's place among them, with no sorting."""
    count = int(codes.max()) + 1
    occurs, place = np.zeros(count, bool), np.empty(count, np.int32)
    occurs[codes] = True
    found = np.flatnonzero(occurs)
    place[found] = np.arange(len(found))
    return found, place[codes]
