"""AWAN, the adaptive weighted attention network (Li et al., 2020), which won NTIRE 2020 Clean.

Its camera loss is ``config.camera_loss``.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.networks.attention import attend
from jaxspec.networks.layers import EXACT, Compute, Conv, Features, Gate, Network, Outputs, PReLU

_conv = partial(Conv, bias=False, reflect=True)
_BANDS_A_KEY = 8


@dataclass(frozen=True)
class Architecture:
    """The sizes of an AWAN."""

    channels: int
    blocks: int
    reduction: int
    """By which channel attention narrows."""


class AWCA(nnx.Module):
    """Adaptive weighted channel attention, which pools by a learned softmax over the pixels."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        self.score = _conv(arch.channels, 1, 1, compute, rng)
        self.gate = Gate(arch.channels, arch.reduction, compute, rng, bias=False)

    def __call__(self, x: Features) -> Features:
        weights = jax.nn.softmax(self.score(x).astype(jnp.float32), axis=(1, 2))
        return x * self.gate((weights * x).sum((1, 2), keepdims=True)).astype(x.dtype)


class DualResidualBlock(nnx.Module):
    """Advances the main stream ``x`` and the side stream ``r``."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        c = arch.channels
        self.convs = nnx.List([_conv(c, c, size, compute, rng) for size in (3, 3, 5, 3)])
        self.activations = nnx.List([PReLU() for _ in range(4)])
        self.attention = AWCA(arch, compute, rng)

    def __call__(self, x: Features, r: Features) -> tuple[Features, Features]:
        conv, prelu = self.convs, self.activations
        u = prelu[1](x + conv[1](prelu[0](conv[0](x))))
        r = prelu[2](conv[2](u) + r)
        return prelu[3](x + conv[3](self.attention(r))), r


class PSNL(nnx.Module):
    """Patch-level second-order non-local attention, within each quadrant of the image."""

    def __init__(self, bands: int, compute: Compute, rng: Generator) -> None:
        # One channel would have no covariance.
        depth = max(2, bands // _BANDS_A_KEY)
        self.key = _conv(bands, depth, 1, compute, rng)
        self.value = _conv(bands, depth, 1, compute, rng)
        self.restore = _conv(depth, bands, 1, compute, rng).zeroed()
        self.dtype = compute.dtype

    def __call__(self, x: Features) -> Features:
        def halves(x: Array, axis: int) -> list[Array]:
            return [part for part in jnp.split(x, [x.shape[axis] // 2], axis) if part.size]

        rows = [[self._attend(part) for part in halves(row, 2)] for row in halves(x, 1)]
        attended = jnp.concatenate([jnp.concatenate(row, 2) for row in rows], 1)
        return x + self.restore(attended.astype(x.dtype))

    def _attend(self, x: Features) -> Float[Array, "batch height width depth"]:
        keys, values = (
            f(x).reshape(len(x), -1, f.kernel.shape[-1]) for f in (self.key, self.value)
        )
        # Times the keys, these give each pair of pixels' covariance over the channels.
        centred = (keys - keys.mean(-1, keepdims=True)) / keys.shape[-1]
        parts = (part.astype(self.dtype) for part in (centred, keys, values))
        return attend(*parts).reshape(*x.shape[:3], -1)


class AWAN(Network):
    """Dual residual blocks inside one long skip, then `PSNL`."""

    shares_rows = False

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        c, self.dtype = arch.channels, compute.dtype
        self.head = nnx.List([_conv(size, c, 3, compute, rng) for size in (inputs, c)])
        self.blocks = nnx.List([DualResidualBlock(arch, compute, rng) for _ in range(arch.blocks)])
        self.tail = _conv(c, c, 3, compute, rng)
        self.activations = nnx.List([PReLU(), PReLU()])
        self.output = _conv(c, bands, 3, compute, rng)
        self.psnl = PSNL(bands, compute, rng)

    def __call__(self, rgb: Features) -> Outputs:
        head = self.head[1](self.activations[0](self.head[0](rgb, EXACT)), EXACT)
        x = r = head.astype(self.dtype)
        for block in self.blocks:
            x, r = block(x, r)
        x = self.activations[1](head + self.tail(x).astype(head.dtype))
        return self.psnl(self.output(x, EXACT))
