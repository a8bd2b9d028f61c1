"""A grid of patches in perspective, and the sampling of its patches."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.capture.preview import transform
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph

Layout = tuple[int, int]
"""Rows and columns."""

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)
# A patch is about 0.8 of the pitch wide, and its inner half is sampled.
_HALF_SIDE = 0.2


@dataclass(frozen=True)
class Grid:
    """Patches are counted along each row in turn."""

    layout: Layout
    matrix: Float[np.ndarray, "3 3"]
    """From (column, row) to the pixel (x, y) at that patch's centre."""

    @classmethod
    def from_corners(cls, layout: Layout, corners: Float[np.ndarray, "4 2"]) -> "Grid":
        """Take the centres of the corner patches, from the first and along its row."""
        rows, columns = layout
        if min(layout) < 2:
            raise InputError(f"a chart needs two rows and two columns, but has {rows}x{columns}")
        if not cv2.isContourConvex(corners.astype(np.float32)):
            raise InputError(
                "the corners must go round the chart: the first patch, the end of the first row, "
                "the last patch, the start of the last row"
            )
        cells = (_SQUARE + 1) / 2 * [columns - 1, rows - 1]
        return cls(
            layout,
            cv2.getPerspectiveTransform(cells.astype(np.float32), corners.astype(np.float32)),
        )

    @classmethod
    def from_line(cls, count: int, ends: Float[np.ndarray, "2 2"]) -> "Grid":
        """Take the centres of the first and the last of a row of patches."""
        step = (ends[1] - ends[0]) / (count - 1)
        across = np.array([-step[1], step[0]])
        return cls((1, count), np.vstack([np.column_stack([step, across, ends[0]]), [0, 0, 1]]))

    def centres(self) -> Float[np.ndarray, "patches 2"]:
        """Return each patch's centre in pixels."""
        return transform(self.matrix, self._cells())

    def outlines(self) -> Float[np.ndarray, "patches 4 2"]:
        """Return the corners of each patch's sampled area in pixels."""
        return transform(self.matrix, self._cells()[:, None] + _HALF_SIDE * _SQUARE)

    def fits(self, photo: Photograph) -> bool:
        """Say whether every sampled area lies inside the photograph."""
        outlines = self.outlines()
        return bool(
            (outlines >= 0).all() and (outlines <= np.array(photo.pixels.shape[1::-1]) - 1).all()
        )

    def sample(self, photo: Photograph) -> Float[np.ndarray, "patches channels"]:
        """Return the median of each patch's inner half, in 0..1."""
        medians = [np.median(pixels, 0) for pixels in self._inner_halves(photo)]
        return np.array(medians, float) / photo.full_scale

    def spreads(self, photo: Photograph) -> Float[np.ndarray, " patches"]:
        """Return how far the brightness ranges within each, outliers aside, in 0..1."""
        ranges = [np.ptp(np.quantile(x.mean(1), [0.1, 0.9])) for x in self._inner_halves(photo)]
        return np.array(ranges) / photo.full_scale

    def _inner_halves(self, photo: Photograph) -> Iterator[Shaped[np.ndarray, "_ channels"]]:
        if not self.fits(photo):
            height, width, _ = photo.pixels.shape
            raise InputError(f"some patches fall outside {photo.name}, which is {width}x{height}")
        for outline in np.round(self.outlines()).astype(np.int32):
            left, top, width, height = cv2.boundingRect(outline)
            mask = np.zeros((height, width), np.uint8)
            cv2.fillConvexPoly(mask, outline - [left, top], [1])
            yield photo.pixels[top : top + height, left : left + width][mask > 0]

    def _cells(self) -> Float[np.ndarray, "patches 2"]:
        return np.indices(self.layout, float)[::-1].reshape(2, -1).T
