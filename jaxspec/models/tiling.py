"""An image network on an image of any size, in overlapping tiles that fade into each other."""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float

from jaxspec.models.interface import Model

TILE = 512
SMALLEST_TILE = 32

Rows = Callable[[int, int], Float[np.ndarray, "rows width 3"]]
"""Returns an image's rows from the first number up to the second."""


def predict_in_tiles(
    model: Model, rows: Rows, size: tuple[int, int], tile: int = TILE
) -> Iterator[Float[np.ndarray, "rows width bands"]]:
    """Yield the cube in strips from the top. An image within one tile goes through whole."""
    down, across = (_spans(length, tile) for length in size)
    carried: np.ndarray | None = None
    for (top, row_weights), (following, _) in zip(down, [*down[1:], (size[0], None)], strict=True):
        image, strip = rows(top, top + len(row_weights)), None
        for left, column_weights in across:
            columns = np.s_[:, left : left + len(column_weights)]
            values = model.predict(image[columns]).values
            if strip is None:
                strip = np.zeros((*image.shape[:2], values.shape[2]), np.float32)
            strip[columns] += values * np.outer(row_weights, column_weights)[..., None]
        assert strip is not None
        if carried is not None:
            strip[: len(carried)] += carried
        carried = strip[following - top :].copy()
        yield strip[: following - top]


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
