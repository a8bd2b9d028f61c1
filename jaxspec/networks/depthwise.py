"""A convolution of each channel alone, as shifted products, which fuse on any device."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from jaxspec.networks.layers import Features, apart, uniform_parameter, use_cpu_paths

_Taps = Float[Array, "taps channels"]

# The weights' gradient takes this many rows at a time.
_ROWS = 4


class Depthwise(nnx.Module):
    """A square depthwise convolution of stride 1, padded with zeros, in its input's type."""

    def __init__(self, channels: int, size: int = 3, *, rngs: nnx.Rngs, bias: bool = False) -> None:
        self.kernel = uniform_parameter((size * size, channels), 1 / size, rngs=rngs)
        self.bias = uniform_parameter((channels,), 1 / size, rngs=rngs) if bias else None

    def __call__(self, x: Features) -> Features:
        convolve = cpu_depthwise if use_cpu_paths() else plain_depthwise
        y = convolve(x, self.kernel[...].astype(x.dtype))
        return y if self.bias is None else y + self.bias[None, None, None].astype(x.dtype)


@jax.jit
def plain_depthwise(x: Features, taps: _Taps) -> Features:
    """Cross-correlate each channel with its own taps, which are listed row by row."""
    _, height, width, _ = x.shape
    size = math.isqrt(len(taps))
    halo = size // 2
    padded = jnp.pad(x, [(0, 0), (halo, halo), (halo, halo), (0, 0)])
    windows = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(size, size)]
    terms = [window * tap[None, None, None] for window, tap in zip(windows, taps, strict=True)]
    return sum(terms[1:], terms[0])


@jax.custom_vjp
def cpu_depthwise(x: Features, taps: _Taps) -> Features:
    """Return `plain_depthwise`, with a gradient that suits a CPU.

    Autodiff's copies the image once for each tap. This one keeps a few rows in the cache.
    """
    return plain_depthwise(x, taps)


@jax.jit
def _backward(saved: tuple[Features, _Taps], dy: Features) -> tuple[Features, _Taps]:
    x, taps = saved
    batch, height, width, channels = x.shape
    size = math.isqrt(len(taps))
    halo, line, spare = size // 2, width * channels, -height % _ROWS
    # With each row as one line of values, the loops are as fast for any number of channels.
    sides = (halo * channels, halo * channels)
    lines = jnp.pad(x.reshape(batch, height, line), [(0, 0), (halo, halo + spare), sides])
    slopes = jnp.pad(dy.reshape(batch, height, line), [(0, 0), (0, spare), (0, 0)])

    def add_rows(index: Array, sums: list[Array]) -> list[Array]:
        near = lax.dynamic_slice_in_dim(lines, index * _ROWS, _ROWS + 2 * halo, 1)
        own = lax.dynamic_slice_in_dim(slopes, index * _ROWS, _ROWS, 1)
        return apart(add_products)(sums, near, own)

    def add_products(sums: list[Array], near: Array, own: Array) -> list[Array]:
        shifted = [
            near[:, i:, j * channels : j * channels + line] for i, j in np.ndindex(size, size)
        ]
        return [
            sum((window[:, row] * own[:, row] for row in range(_ROWS)), total)
            for window, total in zip(shifted, sums, strict=True)
        ]

    zeros = [jnp.zeros((batch, line), jnp.float32)] * len(taps)
    sums = jnp.stack(lax.fori_loop(0, (height + spare) // _ROWS, add_rows, zeros))
    dtaps = sums.reshape(len(taps), -1, channels).sum(1).astype(taps.dtype)
    return plain_depthwise(dy, taps[::-1]), dtaps


cpu_depthwise.defvjp(lambda x, taps: (plain_depthwise(x, taps), (x, taps)), _backward)
