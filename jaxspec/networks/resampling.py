"""Layers that change an image's size, with the results of PyTorch's.

They are made of slices and matrix products, as XLA's strided, transposed and grouped convolutions
have slow gradients on a CPU. All of them trace with a symbolic height and width.
"""

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from jaxspec.networks.layers import Features, uniform_parameter

Resized = Float[Array, "batch _ _ _"]
"""`Features` of another height and width, and perhaps with other channels."""

_Any = Float[Array, "..."]
_ROWS_AND_COLUMNS = (1, 2)


def mirror_to_multiple(image: Features, multiple: int) -> Resized:
    """Mirror an image out at the bottom and the right, until its sides divide by ``multiple``.

    The edge is not repeated. An image smaller than the padding is mirrored to and fro.
    """
    for axis in _ROWS_AND_COLUMNS:
        length = image.shape[axis]
        padded_length = (length + multiple - 1) // multiple * multiple
        if padded_length != length:
            # By indices, since jnp.pad cannot mirror by a symbolic amount.
            period = jnp.maximum(2 * length - 2, 1)
            phase = jnp.arange(padded_length) % period
            image = jnp.take(image, jnp.minimum(phase, period - phase), axis, mode="clip")
    return image


def crop_like(x: Resized, image: Features) -> Float[Array, "batch height width _"]:
    """Undo `mirror_to_multiple`: keep the top left of ``x``, with the size of ``image``."""
    return lax.slice(x, (0, 0, 0, 0), (*image.shape[:3], x.shape[-1]))


def pixel_unshuffle(x: Features, factor: int = 2) -> Resized:
    """Make one pixel of each square of ``factor`` pixels a side, by channel, row, then column."""
    batch, height, width, channels = x.shape
    rows, columns = height // factor, width // factor
    squares = x.reshape(batch, rows, factor, columns, factor, channels)
    return squares.transpose(0, 1, 3, 5, 2, 4).reshape(batch, rows, columns, channels * factor**2)


def pixel_shuffle(x: Features, factor: int = 2) -> Resized:
    """Undo `pixel_unshuffle`."""
    batch, rows, columns, depth = x.shape
    channels = depth // factor**2
    squares = x.reshape(batch, rows, columns, channels, factor, factor).transpose(0, 1, 4, 2, 5, 3)
    return squares.reshape(batch, rows * factor, columns * factor, channels)


def bilinear_halve(x: Features) -> Resized:
    """Halve even sides by bilinear interpolation, which is the mean of each 2x2."""
    for axis in _ROWS_AND_COLUMNS:
        even, odd = _deinterleave(x, axis)
        x = (even + odd) / 2
    return x


def bilinear_double(x: Features) -> Resized:
    """Double the sides by bilinear interpolation between pixel centres, repeating the edges."""
    for axis in _ROWS_AND_COLUMNS:
        before = _previous(x, lax.slice_in_dim(x, 0, 1, axis=axis), axis)
        after = _next(x, lax.slice_in_dim(x, x.shape[axis] - 1, None, axis=axis), axis)
        x = _interleave(0.75 * x + 0.25 * before, 0.75 * x + 0.25 * after, axis)
    return x


def blur_pool(x: Features) -> Resized:
    """Halve even sides behind a [1, 2, 1] / 4 filter with mirrored edges (Zhang, 2019)."""
    for axis in _ROWS_AND_COLUMNS:
        even, odd = _deinterleave(x, axis)
        before = _previous(odd, lax.slice_in_dim(odd, 0, 1, axis=axis), axis)
        x = (before + 2 * even + odd) / 4
    return x


def strided_windows(x: Features) -> Resized:
    """Join the pixels of each 4x4 window of stride 2, padded by 1, by row, column, then channel."""
    windows = [window for rows in _four_taps(x, 1) for window in _four_taps(rows, 2)]
    return jnp.concatenate(windows, -1)


class StridedConv(nnx.Module):
    """A 4x4 convolution of stride 2 without bias, padded by 1 with zeros. It halves even sides."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = uniform_parameter((4, 4, inputs, outputs), (16 * inputs) ** -0.5, rngs=rngs)

    def __call__(self, x: Features) -> Resized:
        kernel = self.kernel[...].astype(x.dtype)
        return _per_pixel(strided_windows(x), kernel.reshape(-1, kernel.shape[-1]))


class TransposedConv(nnx.Module):
    """A transposed convolution of stride 2 and ``size`` 2 or 3, which doubles the sides.

    Size 3 is PyTorch's with ``padding=1, output_padding=1``. The kernel is
    ``[size, size, inputs, outputs]``: PyTorch's with its axes moved, and not flipped.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int, *, rngs: nnx.Rngs, bias: bool = True
    ) -> None:
        if size not in (2, 3):
            raise ValueError(f"size must be 2 or 3, not {size}")
        # PyTorch takes the fan-in of a transposed convolution from its outputs.
        bound = (size * size * outputs) ** -0.5
        self.kernel = uniform_parameter((size, size, inputs, outputs), bound, rngs=rngs)
        self.bias = uniform_parameter((outputs,), bound, rngs=rngs) if bias else None

    def __call__(self, x: Features) -> Resized:
        kernel = self.kernel[...].astype(x.dtype)
        size, _, inputs, outputs = kernel.shape
        y = _per_pixel(x, jnp.moveaxis(kernel, 2, 0).reshape(inputs, size * size * outputs))
        for axis in _ROWS_AND_COLUMNS:
            *overlap, even, odd = jnp.split(y, size, -1)
            if overlap:
                # The first of three taps lands on the last of the pixel before.
                odd += _next(overlap[0], _zero_line(odd, axis), axis)
            y = _interleave(even, odd, axis)
        if self.bias is None:
            return y
        return y + self.bias[None, None, None].astype(x.dtype)


def _per_pixel(x: Features, matrix: Float[Array, "channels outputs"]) -> Resized:
    return (x.reshape(-1, len(matrix)) @ matrix).reshape(*x.shape[:3], matrix.shape[1])


def _four_taps(x: _Any, axis: int) -> list[_Any]:
    """Return lines ``2i - 1``, ``2i``, ``2i + 1`` and ``2i + 2``, with zeros beyond the edges."""
    even, odd = _deinterleave(x, axis)
    zeros = _zero_line(x, axis)
    return [_previous(odd, zeros, axis), even, odd, _next(even, zeros, axis)]


def _zero_line(x: _Any, axis: int) -> _Any:
    return jnp.zeros_like(lax.slice_in_dim(x, 0, 1, axis=axis))


def _previous(x: _Any, edge: _Any, axis: int) -> _Any:
    """Return the line before each line of ``x``, which for the first is ``edge``."""
    return lax.slice_in_dim(jnp.concatenate([edge, x], axis), 0, x.shape[axis], axis=axis)


def _next(x: _Any, edge: _Any, axis: int) -> _Any:
    """Return the line after each line of ``x``, which for the last is ``edge``."""
    return lax.slice_in_dim(jnp.concatenate([x, edge], axis), 1, None, axis=axis)


def _deinterleave(x: _Any, axis: int) -> tuple[_Any, _Any]:
    pairs = x.reshape(*x.shape[:axis], x.shape[axis] // 2, 2, *x.shape[axis + 1 :])
    even, odd = jnp.unstack(pairs, axis=axis + 1)
    return even, odd


def _interleave(even: _Any, odd: _Any, axis: int) -> _Any:
    pairs = jnp.stack([even, odd], axis + 1)
    return pairs.reshape(*even.shape[:axis], 2 * even.shape[axis], *even.shape[axis + 1 :])
