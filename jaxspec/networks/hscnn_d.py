"""HSCNN-D, the dense network of "HSCNN+" (Shi et al., 2018), which won NTIRE 2018."""

from dataclasses import dataclass

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from numpy.random import Generator

from jaxspec.networks.layers import EXACT, Compute, Conv, Features, Network, Outputs


@dataclass(frozen=True)
class Architecture:
    """The sizes of an HSCNN-D."""

    channels: int
    """What each block adds. The stem gives four times as many, and so does a block's first 1x1."""
    blocks: int
    towers: int


class Fork(nnx.Module):
    """Two parallel paths of a 3x3 and a 1x1, whose four maps are joined."""

    def __init__(
        self, inputs: int, wide: int, narrow: int, compute: Compute, rng: Generator
    ) -> None:
        self.wide = nnx.List([Conv(inputs, wide, 3, compute, rng) for _ in range(2)])
        self.narrow = nnx.List([Conv(wide, narrow, 1, compute, rng) for _ in range(2)])

    def __call__(self, x: Features) -> Outputs:
        wide = [relu(conv(x)) for conv in self.wide]
        narrow = [relu(conv(one)) for conv, one in zip(self.narrow, wide, strict=True)]
        return jnp.concatenate([*wide, *narrow], -1)


class DenseBlock(nnx.Module):
    """A 1x1, a `Fork` and a 1x1, whose result is appended to the input."""

    def __init__(self, inputs: int, growth: int, compute: Compute, rng: Generator) -> None:
        narrow = max(1, growth // 2)
        self.first = Conv(inputs, 4 * growth, 1, compute, rng)
        self.fork = Fork(4 * growth, growth, narrow, compute, rng)
        self.last = Conv(2 * (growth + narrow), growth, 1, compute, rng)

    def __call__(self, x: Features) -> Outputs:
        return jnp.concatenate([x, relu(self.last(self.fork(relu(self.first(x)))))], -1)


class Tower(nnx.Module):
    """A stem and its dense blocks."""

    def __init__(self, inputs: int, arch: Architecture, compute: Compute, rng: Generator) -> None:
        c, self.dtype = arch.channels, compute.dtype
        self.stem = Fork(inputs, c, c, compute, rng)
        self.blocks = nnx.List(
            [DenseBlock((4 + i) * c, c, compute, rng) for i in range(arch.blocks)]
        )

    def __call__(self, rgb: Features) -> Outputs:
        stem = self.stem(rgb)
        x = stem.astype(self.dtype)
        for block in self.blocks:
            x = block(x)
        # The stem's maps reach the output unrounded.
        return jnp.concatenate([stem, x[..., stem.shape[-1] :].astype(stem.dtype)], -1)


class HSCNND(Network):
    """Densely connected towers, joined by one 1x1."""

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        self.towers = nnx.List([Tower(inputs, arch, compute, rng) for _ in range(arch.towers)])
        self.output = Conv(arch.towers * (4 + arch.blocks) * arch.channels, bands, 1, compute, rng)

    def __call__(self, rgb: Features) -> Outputs:
        return self.output(jnp.concatenate([tower(rgb) for tower in self.towers], -1), EXACT)
