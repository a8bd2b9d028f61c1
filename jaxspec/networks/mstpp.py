"""MST++, the multi-stage spectral-wise transformer (Cai et al., 2022), which won NTIRE 2022."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.networks.layers import EXACT, Compute, Conv, Features, Network, Outputs, parameter

_conv = partial(Conv, bias=False)
_gelu = partial(jax.nn.gelu, approximate=False)
_MULTIPLE = 8
_Scaled = Float[Array, "batch _ _ outputs"]


@dataclass(frozen=True)
class Architecture:
    """The sizes of an MST++. Its width is the number of bands."""

    stages: int
    levels: int
    """How often a stage halves the image."""
    expansion: int
    """By which the feed-forward layers widen."""


class Depthwise(nnx.Module):
    """A 3x3 on each channel alone, as nine shifted products, which fuse on any device."""

    def __init__(self, channels: int, rng: Generator) -> None:
        self.kernel = parameter(rng.uniform(-1 / 3, 1 / 3, (9, channels)))

    def __call__(self, x: Features) -> Features:
        taps, (_, height, width, _) = self.kernel[...].astype(x.dtype), x.shape
        padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(3, 3)]
        first, *others = (w * tap[None, None, None] for w, tap in zip(windows, taps, strict=True))
        return sum(others, first)


class SpectralAttention(nnx.Module):
    """Attention among the channels of each head, with a convolution of the values for position."""

    def __init__(self, width: int, heads: int, compute: Compute, rng: Generator) -> None:
        self.query, self.key, self.value = (_conv(width, width, 1, compute, rng) for _ in range(3))
        self.scales = parameter(np.ones(heads))
        self.output = Conv(width, width, 1, compute, rng)
        self.position = nnx.List([Depthwise(width, rng) for _ in range(2)])

    def __call__(self, x: Features) -> Features:
        scales, values = self.scales[...], self.value(x)
        shape = len(x), -1, len(scales), x.shape[-1] // len(scales)
        q, k = (project(x).astype(jnp.float32).reshape(shape) for project in (self.query, self.key))
        q, k = (y * jax.lax.rsqrt((y * y).sum(1, keepdims=True) + 1e-24) for y in (q, k))
        weights = jax.nn.softmax(jnp.einsum("bnhk,bnhq,h->bhkq", k, q, scales)).astype(x.dtype)
        mixed = jnp.einsum("bhkq,bnhq->bnhk", weights, values.reshape(shape)).reshape(x.shape)
        return self.output(mixed) + self.position[1](_gelu(self.position[0](values)))


class Block(nnx.Module):
    """`SpectralAttention`, then a normalised feed-forward network, each added to its input."""

    def __init__(
        self, bands: int, heads: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        width, wide = heads * bands, arch.expansion * heads * bands
        self.attention = SpectralAttention(width, heads, compute, rng)
        self.gain, self.shift = parameter(np.ones(width)), parameter(np.zeros(width))
        self.widen, self.spread = _conv(width, wide, 1, compute, rng), Depthwise(wide, rng)
        self.narrow = _conv(wide, width, 1, compute, rng)

    def __call__(self, x: Features) -> Features:
        x += self.attention(x)
        y = jax.nn.standardize(x.astype(jnp.float32), epsilon=1e-5)
        y = y * self.gain[None, None, None] + self.shift[None, None, None]
        return x + self.narrow(_gelu(self.spread(_gelu(self.widen(y.astype(x.dtype))))))


class Halve(nnx.Module):
    """A 4x4 of stride 2 that doubles the width, as a 1x1 over the 16 pixels of each window."""

    def __init__(self, width: int, compute: Compute, rng: Generator) -> None:
        self.conv = _conv(16 * width, 2 * width, 1, compute, rng)

    def __call__(self, x: Features) -> _Scaled:
        padded, (_, height, width, _) = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), x.shape
        windows = [padded[:, i : i + height : 2, j : j + width : 2] for i, j in np.ndindex(4, 4)]
        return self.conv(jnp.concatenate(windows, -1))


class Double(nnx.Module):
    """A transposed 2x2 down to ``width`` channels, joined with the skip by a 1x1."""

    def __init__(self, width: int, compute: Compute, rng: Generator) -> None:
        self.conv = _conv(2 * width, 4 * width, 1, compute, rng)
        self.bias = parameter(np.zeros(width))
        self.join = _conv(2 * width, width, 1, compute, rng)

    def __call__(self, x: _Scaled, skip: Features) -> Features:
        squares = self.conv(x).reshape(*x.shape[:3], 2, 2, -1).swapaxes(2, 3).reshape(skip.shape)
        doubled = squares + self.bias[None, None, None].astype(x.dtype)
        return self.join(jnp.concatenate([doubled, skip], -1))


class Stage(nnx.Module):
    """A U-net of blocks, with twice the heads at each level. It returns a correction."""

    def __init__(self, bands: int, arch: Architecture, compute: Compute, rng: Generator) -> None:
        heads = [2**level for level in range(arch.levels)]
        self.first, self.last = (_conv(bands, bands, 3, compute, rng) for _ in range(2))
        self.down = nnx.List([Block(bands, n, arch, compute, rng) for n in heads])
        self.halve = nnx.List([Halve(n * bands, compute, rng) for n in heads])
        self.bottom = Block(bands, 2**arch.levels, arch, compute, rng)
        self.double = nnx.List([Double(n * bands, compute, rng) for n in heads[::-1]])
        self.up = nnx.List([Block(bands, n, arch, compute, rng) for n in heads[::-1]])

    def __call__(self, x: Features) -> Features:
        x, skips = self.first(x), []
        for block, halve in zip(self.down, self.halve, strict=True):
            skips.append(block(x))
            x = halve(skips[-1])
        x = self.bottom(x)
        for double, block in zip(self.double, self.up, strict=True):
            x = block(double(x, skips.pop()))
        return self.last(x)


class MSTPlusPlus(Network):
    """Stages inside one long skip, on the image mirrored out to a multiple of 8."""

    shares_rows = False

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        self.dtype, self.multiple = compute.dtype, max(_MULTIPLE, 2**arch.levels)
        self.first = _conv(inputs, bands, 3, compute, rng)
        self.stages = nnx.List([Stage(bands, arch, compute, rng) for _ in range(arch.stages)])
        self.output = _conv(bands, bands, 3, compute, rng)

    def __call__(self, rgb: Features) -> Outputs:
        _, height, width, _ = rgb.shape
        padding = [(0, 0), (0, -height % self.multiple), (0, -width % self.multiple), (0, 0)]
        x = first = self.first(jnp.pad(rgb, padding, "reflect"), EXACT)
        for stage in self.stages:
            x += stage(x.astype(self.dtype)).astype(x.dtype)
        return (first + self.output(x, EXACT))[:, :height, :width]
