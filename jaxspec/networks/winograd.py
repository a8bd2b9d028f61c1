"""A 3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3).

Each 4x4 output tile is ``A' [(G w G') * (B' d B)] A`` for its 6x6 input tile ``d`` (Lavin and
Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). The sum over channels becomes 36
matrix products, which XLA runs on a CPU much faster than its own convolution. The transforms
amplify rounding about a hundredfold, so this is for float32 and wider only.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_TILE = 4
_SPAN = _TILE + 2

_B = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
).T
_A = np.array(
    [[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]]
)
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_KERNEL_TRANSFORM = np.kron(_G, _G)

_Images = Float[Array, "batch height width inputs"]
_Outputs = Float[Array, "batch height width outputs"]
_Kernel = Float[Array, "3 3 inputs outputs"]
_Tiles = Float[Array, "36 tiles _"]


@jax.custom_vjp
def winograd_conv(x: _Images, kernel: _Kernel) -> _Outputs:
    """Cross-correlate with stride 1 and zero padding, at any image size."""
    return _forward(x, kernel)[0]


def _forward(x: _Images, kernel: _Kernel) -> tuple[_Outputs, tuple[_Tiles, _Kernel]]:
    batch, height, width, _ = x.shape
    tiles = _to_tiles(x, _B, halo=1)
    weights = jnp.asarray(_KERNEL_TRANSFORM, x.dtype) @ kernel.reshape(9, -1)
    products = tiles @ weights.reshape(_SPAN**2, *kernel.shape[2:])
    products = products.reshape(_SPAN, _SPAN, batch, -(-height // _TILE), -1, kernel.shape[3])
    rows = lax.optimization_barrier(_mix(_A, list(products), axis=3))
    y = _mix(_A, list(rows), axis=4).reshape(batch, height + -height % _TILE, -1, kernel.shape[3])
    return y[:, :height, :width], (tiles, kernel)


def _backward(saved: tuple[_Tiles, _Kernel], dy: _Outputs) -> tuple[_Images, _Kernel]:
    # Autodiff would turn each strided slice into a slow scatter; these are all gathers.
    tiles, kernel = saved
    dx = winograd_conv(dy, kernel[::-1, ::-1].swapaxes(2, 3))
    dweights = jnp.einsum("pti,pto->pio", tiles, _to_tiles(dy, _A.T, halo=0))
    dkernel = jnp.asarray(_KERNEL_TRANSFORM.T, dy.dtype) @ dweights.reshape(_SPAN**2, -1)
    return dx, dkernel.reshape(kernel.shape)


winograd_conv.defvjp(_forward, _backward)


def _to_tiles(x: _Images, matrix: np.ndarray, halo: int) -> _Tiles:
    """Return ``matrix' d matrix`` for every tile ``d``, with ``halo`` pixels around it."""
    _, height, width, channels = x.shape
    padding = [(halo, halo + -size % _TILE) for size in (height, width)]
    # The barriers stop XLA from fusing the passes, which would recompute each value six times.
    x = lax.optimization_barrier(jnp.pad(x, [(0, 0), *padding, (0, 0)]))
    offsets = range(len(matrix))
    x = _mix(matrix, [x[:, :, i : i + width : _TILE] for i in offsets], axis=0)
    x = lax.optimization_barrier(x)
    x = _mix(matrix, [x[:, :, i : i + height : _TILE] for i in offsets], axis=0)
    return x.reshape(_SPAN**2, -1, channels)


def _mix(
    matrix: np.ndarray, parts: Sequence[Float[Array, "..."]], axis: int
) -> Float[Array, "..."]:
    """Stack one weighted sum of ``parts`` for each column of ``matrix``."""
    sums = [
        sum(weight * part for weight, part in zip(column, parts, strict=True) if weight)
        for column in matrix.T.tolist()
    ]
    return jnp.stack([jnp.asarray(total) for total in sums], axis)
