"""A spatial model on an image of any size, in overlapping tiles that fade into each other."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError

MAX_PIXELS = 2**21
"""Of a whole image: a little over NTIRE 2018's. Attention's time grows with the square of this."""

_DEFAULT_TILE = 512
_SMALLEST_TILE, _LARGEST_TILE = 32, math.isqrt(MAX_PIXELS)

Rows = Callable[[int, int], Float[np.ndarray, "rows width channels"]]
"""Returns an image's rows from the first number up to the second."""


def tile_size(size: tuple[int, int], wanted: int | None) -> int | None:
    """Return the side of the tiles for an image of this size, or None if it goes through whole."""
    if wanted is None:
        return None if math.prod(size) <= MAX_PIXELS else _DEFAULT_TILE
    if not _SMALLEST_TILE <= wanted <= _LARGEST_TILE:
        raise InputError(f"--tile must be from {_SMALLEST_TILE} to {_LARGEST_TILE}")
    return wanted if max(size) > wanted else None


def predict_in_tiles(
    predict: Callable[[np.ndarray], np.ndarray], rows: Rows, size: tuple[int, int], tile: int | None
) -> Iterator[Float[np.ndarray, "rows width bands"]]:
    """Yield the cube in strips from the top, or in one piece if `tile_size` says so."""
    height, width = size
    tile = tile_size(size, tile)
    if tile is None:
        yield predict(rows(0, height))
        return
    down, across = _spans(height, tile), _spans(width, tile)
    next_tops = [top for top, _ in down[1:]] + [height]
    overlap: np.ndarray | None = None
    for (top, row_weights), next_top in zip(down, next_tops, strict=True):
        image = rows(top, top + len(row_weights))
        strip = None
        for left, column_weights in across:
            columns = np.s_[:, left : left + len(column_weights)]
            spectra = predict(image[columns])
            if strip is None:
                strip = np.zeros((*image.shape[:2], spectra.shape[2]), np.float32)
            strip[columns] += spectra * np.outer(row_weights, column_weights)[..., None]
        assert strip is not None
        if overlap is not None:
            strip[: len(overlap)] += overlap
        overlap = strip[next_top - top :].copy()
        yield strip[: next_top - top]


def _spans(length: int, tile: int) -> list[tuple[int, Float[np.ndarray, " tile"]]]:
    """Return each tile's start and weights along one axis. At every pixel the weights sum to 1."""
    if length <= tile:
        return [(0, np.ones(length, np.float32))]
    overlap = tile // 4
    count = -(-(length - overlap) // (tile - overlap))
    starts = np.linspace(0, length - tile, count).round().astype(int).tolist()
    # A tile's outer pixels saw padding, so the weight starts flat there.
    edge = np.minimum(np.arange(tile), np.arange(tile)[::-1]) + 0.5
    weights = np.sin(np.pi / 2 * np.minimum(edge / overlap, 1)) ** 4
    total = np.zeros(length)
    for start in starts:
        total[start : start + tile] += weights
    return [(start, (weights / total[start : start + tile]).astype(np.float32)) for start in starts]
