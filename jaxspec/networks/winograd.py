"""Convolution with a fraction of the multiplications: Winograd's F(m x m, r x r).

Each m x m output tile is ``A' [(G w G') * (B' d B)] A`` for its input tile ``d`` of m + r - 1
pixels a side (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). The sum
over channels becomes a batch of matrix products, which XLA runs on a CPU much faster than its own
convolution. The transforms amplify rounding, so this is for float32 and wider only.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

SIZES = (3, 5, 7)
"""The kernel sizes that `winograd_conv` takes."""

# For each size, the side of an input tile. Larger ones are faster on whole images, but they
# compile more slowly and round more, most of all in a gradient.
_INFERENCE_SPANS = {3: 8, 5: 8, 7: 10}
_TRAINING_SPANS = {3: 6, 5: 8, 7: 8}
# For each span, where polynomials are evaluated: at plus and minus these, zero and infinity. They
# minimise the transforms' gain on noise; the usual 1 and 2 give twenty times the error.
_POINTS = {6: (0.69, 1.45), 8: (0.54, 1.0, 1.85), 10: (0.44, 0.82, 1.22, 2.27)}
# In prediction an image goes through in strips of about this size, whose tiles stay in the cache.
_STRIP_PIXELS = 2**12

_Images = Float[Array, "batch height width inputs"]
_Outputs = Float[Array, "batch height width outputs"]
_Kernel = Float[Array, "size size inputs outputs"]
_Tiles = Float[Array, "positions tiles _"]


class _Transforms(NamedTuple):
    tile: int
    a: np.ndarray
    b: np.ndarray
    g: np.ndarray
    """``kron(G, G)``, for a flattened kernel."""


def _transforms(size: int, spans: Mapping[int, int]) -> _Transforms:
    """Derive the matrices by Toom-Cook: evaluate, multiply, and interpolate."""
    span = spans[size]
    points = np.array([0, *_POINTS[span], *(-point for point in _POINTS[span])], float)

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    tile, g = span - size + 1, evaluation(size)
    # Rounding restores exact zeros, whose terms are then left out.
    b = np.linalg.inv(evaluation(span)).round(13)
    return _Transforms(tile, evaluation(tile), b, np.kron(g, g))


# Each of the three is jitted, so that a shape is traced once however many layers have it.
@jax.custom_vjp
@jax.jit
def winograd_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Cross-correlate with stride 1 and zero padding, at any image size."""
    t, (batch, height, width, _) = _transforms(len(kernel), _INFERENCE_SPANS), x.shape
    strips = -(-batch * height * width // _STRIP_PIXELS)
    rows = t.tile * -(-height // (strips * t.tile))
    padded, weights = _pad(x, len(kernel) // 2, rows, t.tile), _transform_kernel(kernel, t)

    # A strip's result overwrites rows that are no longer needed, if it has as many channels.
    in_place = kernel.shape[2] == kernel.shape[3]

    def add_strip(index: Array, y: Array) -> Array:
        top, source = index * rows, y if in_place else padded
        pixels = lax.dynamic_slice_in_dim(source, top, rows + len(kernel) - 1, 1)
        strip = _from_tiles(_to_tiles(pixels, t.b, t.tile) @ weights, t, (batch, rows, width))
        return lax.dynamic_update_slice_in_dim(y, strip, top, 1)

    start = padded if in_place else jnp.zeros((*padded.shape[:3], kernel.shape[3]), x.dtype)
    return lax.fori_loop(0, -(-height // rows), add_strip, start)[:, :height, :width]


@jax.jit
def _forward(x: _Images, kernel: _Kernel) -> _Outputs:
    return _convolve(x, kernel, _transforms(len(kernel), _TRAINING_SPANS))[0]


@jax.jit
def _backward(saved: tuple[_Images, _Kernel], dy: _Outputs) -> tuple[_Images, _Kernel]:
    # dx is dy under the mirrored kernel. Reading dkernel off that same convolution lets the two
    # share the tiles of dy, so that x is saved, and not its tiles, which are over twice as large.
    x, kernel = saved
    t = _transforms(len(kernel), _TRAINING_SPANS)
    dx, tiles = _convolve(dy, kernel[::-1, ::-1].swapaxes(2, 3), t)
    dweights = jnp.einsum(
        "pti,pto->pio", _to_tiles(_pad(x, 0, t.tile, t.tile), t.a.T, t.tile), tiles
    )
    dkernel = jnp.asarray(t.g.T[::-1], dy.dtype) @ dweights.reshape(len(t.g), -1)
    return dx, dkernel.reshape(kernel.shape)


winograd_conv.defvjp(lambda x, kernel: (_forward(x, kernel), (x, kernel)), _backward)


def _convolve(x: _Images, kernel: _Kernel, t: _Transforms) -> tuple[_Outputs, _Tiles]:
    """Return the result, and the transformed tiles of ``x``."""
    tiles = _to_tiles(_pad(x, len(kernel) // 2, t.tile, t.tile), t.b, t.tile)
    return _from_tiles(tiles @ _transform_kernel(kernel, t), t, x.shape[:3]), tiles


def _transform_kernel(kernel: _Kernel, t: _Transforms) -> Float[Array, "positions inputs outputs"]:
    weights = jnp.asarray(t.g, kernel.dtype) @ kernel.reshape(len(kernel) ** 2, -1)
    return weights.reshape(-1, *kernel.shape[2:])


def _pad(x: _Images, halo: int, rows: int, columns: int) -> Float[Array, "batch _ _ inputs"]:
    """Pad with zeros to multiples of ``rows`` and ``columns``, and by ``halo`` all round."""
    spare = -x.shape[1] % rows, -x.shape[2] % columns
    return jnp.pad(x, [(0, 0), *((halo, halo + extra) for extra in spare), (0, 0)])


def _to_tiles(padded: _Images, matrix: np.ndarray, tile: int) -> _Tiles:
    """Return ``matrix' d matrix`` for the square ``d`` that starts at every ``tile``-th pixel."""
    size, span = matrix.shape
    height, width = (length - size + 1 for length in padded.shape[1:3])
    x = _mix(matrix, [padded[:, :, i : i + width : tile] for i in range(size)], axis=0)
    x = _mix(matrix, [x[:, :, i : i + height : tile] for i in range(size)], axis=0)
    return x.reshape(span**2, -1, x.shape[-1])


def _from_tiles(products: _Tiles, t: _Transforms, size: tuple[int, ...]) -> _Outputs:
    """Return ``A' p A`` for every tile, joined into images of ``size`` = (batch, height, width)."""
    (batch, height, width), span, outputs = size, len(t.a), products.shape[-1]
    down = -(-height // t.tile)
    rows = _mix(t.a, list(products.reshape(span, span, batch, down, -1, outputs)), axis=3)
    y = _mix(t.a, list(rows), axis=4).reshape(batch, down * t.tile, -1, outputs)
    return y[:, :height, :width]


def _mix(
    matrix: np.ndarray, parts: Sequence[Float[Array, "..."]], axis: int
) -> Float[Array, "..."]:
    """Stack one weighted sum of ``parts`` for each column of ``matrix``."""
    # In lax, which traces these thousands of operations several times faster than jnp.
    sums = [
        reduce(lax.add, [lax.mul(part, w) for w, part in zip(column, parts, strict=True) if w])
        for column in matrix.T.astype(parts[0].dtype)
    ]
    return jnp.stack(sums, axis)
