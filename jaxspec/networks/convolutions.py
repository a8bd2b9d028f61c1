"""Three ways to one convolution: XLA's own, and two that are faster on a CPU."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

WINOGRAD_CHANNELS = 32
"""With fewer channels, Winograd's transforms cost more than the multiplications that they save."""

_VECTOR = 16
_LAYOUT = ("NHWC", "HWIO", "NHWC")
# For each kernel size, the side of Winograd's input tile. Larger ones are faster on whole images,
# but they compile more slowly and round more, most of all in a gradient.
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


def plain_conv(x: _Images, kernel: _Kernel, precision: lax.PrecisionLike = None) -> _Outputs:
    """Cross-correlate with stride 1 and zero padding."""
    return lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=_LAYOUT, precision=precision
    )


def cpu_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Return `plain_conv` for a kernel of odd size, by the way that is fastest on a CPU."""
    wide = min(kernel.shape[2:]) >= WINOGRAD_CHANNELS
    if wide and len(kernel) in _INFERENCE_SPANS and x.dtype == jnp.float32:
        return winograd_conv(x, kernel)
    # XLA takes twice as long over 31 channels as over 32.
    more_inputs, more_outputs = map(_missing_channels, kernel.shape[2:])
    x = jnp.pad(x, [(0, 0), (0, 0), (0, 0), (0, more_inputs)])
    padded = jnp.pad(kernel, [(0, 0), (0, 0), (0, more_inputs), (0, more_outputs)])
    return channels_last_conv(x, padded)[..., : kernel.shape[3]]


def _missing_channels(channels: int) -> int:
    """Count the channels that would fill a processor's last vector, if they are few."""
    missing = -channels % _VECTOR
    return missing if 8 * missing <= channels else 0


@jax.custom_vjp
def channels_last_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Return `plain_conv` for a kernel of odd size, with both gradients in the same layout.

    Autodiff's gradients use other layouts. Inside a loop, XLA's CPU backend does not convert them,
    and falls back on code that is about fifty times slower.
    """
    return plain_conv(x, kernel)


def _channels_last_forward(x: _Images, kernel: _Kernel) -> tuple[_Outputs, tuple[_Images, _Kernel]]:
    return plain_conv(x, kernel), (x, kernel)


def _channels_last_backward(
    saved: tuple[_Images, _Kernel], dy: _Outputs
) -> tuple[_Images, _Kernel]:
    x, kernel = saved
    # The barriers stop XLA from folding the transposes back into the layouts.
    dx = plain_conv(dy, lax.optimization_barrier(kernel[::-1, ::-1].swapaxes(2, 3)))
    images, window = lax.optimization_barrier((x.swapaxes(0, 3), dy.transpose(1, 2, 0, 3)))
    halo = len(kernel) // 2
    padding = [(halo, halo), (halo, halo)]
    dkernel = lax.conv_general_dilated(images, window, (1, 1), padding, dimension_numbers=_LAYOUT)
    return dx, lax.optimization_barrier(dkernel).transpose(1, 2, 0, 3)


channels_last_conv.defvjp(_channels_last_forward, _channels_last_backward)


class _Transforms(NamedTuple):
    """The side of an output tile, and the matrices A, B and G of `winograd_conv`."""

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

    tile = span - size + 1
    g = evaluation(size)
    # Rounding restores exact zeros, whose terms are then left out.
    b = np.linalg.inv(evaluation(span)).round(13)
    return _Transforms(tile, evaluation(tile), b, np.kron(g, g))


# This and its two rules are jitted, so that a shape is traced once however many layers have it.
@jax.custom_vjp
@jax.jit
def winograd_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Return `plain_conv` for a kernel of size 3, 5 or 7, by Winograd's F(m x m, r x r).

    Each m x m output tile is ``A' [(G w G') * (B' d B)] A`` for its input tile ``d`` of m + r - 1
    pixels a side (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). The
    sum over channels becomes a batch of matrix products, which XLA runs on a CPU much faster than
    its own convolution. The transforms amplify rounding, so this is for float32 and wider only.
    """
    batch, height, width, _ = x.shape
    size, _, inputs, outputs = kernel.shape
    transforms = _transforms(size, _INFERENCE_SPANS)
    tile = transforms.tile
    strips = -(-batch * height * width // _STRIP_PIXELS)
    rows = tile * -(-height // (strips * tile))
    padded = _pad(x, size // 2, rows, tile)
    weights = _transform_kernel(kernel, transforms)

    # A strip's result overwrites rows that are no longer needed, if it has as many channels.
    in_place = inputs == outputs

    def add_strip(index: Array, y: Array) -> Array:
        top = index * rows
        pixels = lax.dynamic_slice_in_dim(y if in_place else padded, top, rows + size - 1, 1)
        products = _to_tiles(pixels, transforms.b, tile) @ weights
        strip = _from_tiles(products, transforms, (batch, rows, width))
        return lax.dynamic_update_slice_in_dim(y, strip, top, 1)

    start = padded if in_place else jnp.zeros((*padded.shape[:3], outputs), x.dtype)
    return lax.fori_loop(0, -(-height // rows), add_strip, start)[:, :height, :width]


@jax.jit
def _winograd_forward(x: _Images, kernel: _Kernel) -> _Outputs:
    y, _ = _convolve_tiles(x, kernel, _transforms(len(kernel), _TRAINING_SPANS))
    return y


@jax.jit
def _winograd_backward(saved: tuple[_Images, _Kernel], dy: _Outputs) -> tuple[_Images, _Kernel]:
    # dx is dy under the mirrored kernel. Reading dkernel off that same convolution lets the two
    # share the tiles of dy, so that x is saved, and not its tiles, which are over twice as large.
    x, kernel = saved
    transforms = _transforms(len(kernel), _TRAINING_SPANS)
    tile = transforms.tile
    dx, dy_tiles = _convolve_tiles(dy, kernel[::-1, ::-1].swapaxes(2, 3), transforms)
    x_tiles = _to_tiles(_pad(x, 0, tile, tile), transforms.a.T, tile)
    dweights = jnp.einsum("pti,pto->pio", x_tiles, dy_tiles)
    dkernel = jnp.asarray(transforms.g.T[::-1], dy.dtype) @ dweights.reshape(len(dweights), -1)
    return dx, dkernel.reshape(kernel.shape)


winograd_conv.defvjp(
    lambda x, kernel: (_winograd_forward(x, kernel), (x, kernel)), _winograd_backward
)


def _convolve_tiles(
    x: _Images, kernel: _Kernel, transforms: _Transforms
) -> tuple[_Outputs, _Tiles]:
    """Return the result, and the transformed tiles of ``x``."""
    tile = transforms.tile
    tiles = _to_tiles(_pad(x, len(kernel) // 2, tile, tile), transforms.b, tile)
    products = tiles @ _transform_kernel(kernel, transforms)
    return _from_tiles(products, transforms, x.shape[:3]), tiles


def _transform_kernel(
    kernel: _Kernel, transforms: _Transforms
) -> Float[Array, "positions inputs outputs"]:
    weights = jnp.asarray(transforms.g, kernel.dtype) @ kernel.reshape(len(kernel) ** 2, -1)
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


def _from_tiles(products: _Tiles, transforms: _Transforms, size: tuple[int, ...]) -> _Outputs:
    """Return ``A' p A`` for every tile, joined into images of ``size`` = (batch, height, width)."""
    batch, height, width = size
    span, tile = transforms.a.shape
    outputs = products.shape[-1]
    tiles_down = -(-height // tile)
    squares = products.reshape(span, span, batch, tiles_down, -1, outputs)
    rows = _mix(transforms.a, list(squares), axis=3)
    y = _mix(transforms.a, list(rows), axis=4).reshape(batch, tiles_down * tile, -1, outputs)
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
