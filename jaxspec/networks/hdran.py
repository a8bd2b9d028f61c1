"""HDRAN, the hybrid 2D-3D deep residual attentional network (Li et al., 2021)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.networks.layers import (
    EXACT,
    Chain,
    Compute,
    Conv,
    Features,
    Gate,
    Network,
    Outputs,
    PReLU,
)
from jaxspec.networks.spatial_sharding import whole

_VOLUME_REDUCTION = 2


@dataclass(frozen=True)
class Architecture:
    """The sizes of an HDRAN."""

    channels: int
    blocks: int
    reduction: int
    """By which channel attention narrows."""
    volume_channels: int
    volume_blocks: int


class VolumeConv(Conv):
    """A 3x3x3 convolution without bias, of volumes whose bands are stacked on the batch axis.

    It is a 3x3 over each band joined with its two neighbours, which has XLA's fast kernels.
    """

    def __init__(
        self, inputs: int, outputs: int, bands: int, compute: Compute, rng: Generator
    ) -> None:
        super().__init__(3 * inputs, outputs, 3, compute, rng, bias=False)
        self.bands = bands

    def __call__(self, x: Features, precision: lax.PrecisionLike = None) -> Outputs:
        padded = jnp.pad(x.reshape(-1, self.bands, *x.shape[1:]), [(0, 0), (1, 1), *[(0, 0)] * 3])
        joined = jnp.concatenate([padded[:, i : i + self.bands] for i in range(3)], -1)
        return super().__call__(joined.reshape(*x.shape[:3], -1), precision)


class AttentionBlock(nnx.Module):
    """A residual block with squeeze and excitation. ``depth`` images in a row form one volume."""

    def __init__(self, conv: Callable[[], Conv], gate: Gate, depth: int) -> None:
        self.first, self.second, self.gate, self.depth = conv(), conv(), gate, depth
        self.inner, self.outer = PReLU(), PReLU()

    def __call__(self, x: Features) -> Features:
        y = self.second(self.inner(self.first(x)))
        means = whole(y).mean((1, 2), dtype=jnp.float32).reshape(-1, self.depth, 1, y.shape[-1])
        gates = self.gate(means.mean(1, keepdims=True)).repeat(self.depth, 0)
        return self.outer(x + y * gates.astype(y.dtype))


class Stage(nnx.Module):
    """Attention blocks inside one long skip, over images or over volumes."""

    def __init__(
        self,
        conv: Callable[[int, int], Conv],
        sizes: tuple[int, int, int],
        blocks: int,
        reduction: int,
        depth: int,
        compute: Compute,
        rng: Generator,
    ) -> None:
        inputs, c, outputs = sizes

        def block() -> AttentionBlock:
            gate = Gate(c, reduction, compute, rng, bias=False)
            return AttentionBlock(partial(conv, c, c), gate, depth)

        self.first, self.blocks = conv(inputs, c), Chain(block, blocks, compute)
        self.middle, self.activation, self.output = conv(c, c), PReLU(), conv(c, outputs)
        self.dtype = compute.dtype

    def __call__(self, x: Features) -> Outputs:
        first = self.first(x, EXACT)
        deep = self.middle(self.blocks(first.astype(self.dtype))[-1])
        return self.output(self.activation(first + deep.astype(first.dtype)), EXACT)


class HDRAN(Network):
    """A 2D stage that gives the bands, and a 3D stage that refines them as one volume."""

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        flat = partial(Conv, size=3, compute=compute, rng=rng)
        sizes = inputs, arch.channels, bands
        self.flat = Stage(flat, sizes, arch.blocks, arch.reduction, 1, compute, rng)
        solid = partial(VolumeConv, bands=bands, compute=compute, rng=rng)
        sizes = 1, arch.volume_channels, 1
        self.solid = Stage(solid, sizes, arch.volume_blocks, _VOLUME_REDUCTION, bands, compute, rng)

    def silence(self) -> None:
        """Make the output start at zero."""
        self.solid.output.zeroed()

    def __call__(self, rgb: Features) -> Float[Array, "batch height width bands"]:
        volume = jnp.moveaxis(self.flat(rgb), -1, 1)
        refined = self.solid(volume.reshape(-1, *volume.shape[2:], 1))
        return jnp.moveaxis(refined.reshape(volume.shape), 1, -1)
