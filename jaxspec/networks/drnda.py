"""DRN-DA, the densely residual network with dual attention.

From "Densely Residual Network with Dual Attention for Hyperspectral Reconstruction from RGB
Images". Equation numbers are the paper's; docs/equations.md lists our readings of what is open.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.errors import InputError
from jaxspec.networks.attention import attend
from jaxspec.networks.layers import (
    EXACT,
    Chain,
    Compute,
    Conv,
    Features,
    Gate,
    Network,
    PReLU,
    parameter,
)
from jaxspec.networks.spatial_sharding import whole


@dataclass(frozen=True)
class Architecture:
    """The sizes and parts of a DRN-DA. The defaults are the paper's (section 4.1.2)."""

    channels: int = 64
    """C, the width of every feature map."""
    drbs: int = 2
    """M1, the number of blocks without attention."""
    drabs: int = 2
    """M2, the number of blocks with attention."""
    ca_reduction: int = 16
    """r, by which channel attention narrows."""
    ddsa_reduction: int = 8
    """s, by which DDSA narrows."""
    ddsa_stride: int = 4
    """t, the spacing in pixels of DDSA's keys and values."""
    multi_scale: bool = True
    ca: bool = True
    ddsa: bool = True
    afb: bool = True
    global_residual: bool = True
    amb: bool = True

    def __post_init__(self) -> None:
        if self.drbs + self.drabs == 0:
            raise InputError("network.drbs and network.drabs must not both be 0")


class MRB(nnx.Module):
    """Multi-scale residual block (Eq. 9-11). Without ``multi_scale`` it has one path."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        c = arch.channels
        depths = (1, 2, 3) if arch.multi_scale else (1,)
        self.paths = nnx.List(
            [nnx.List([Conv(c, c, 3, compute, rng) for _ in range(depth)]) for depth in depths]
        )
        self.activation = PReLU()
        self.bottleneck = Conv(len(depths) * c, c, 1, compute, rng)
        self.fuse = Conv(c, c, 3, compute, rng)

    def __call__(self, s0: Features) -> Features:
        scales = []
        for path in self.paths:
            s = s0
            for conv in path:
                s = conv(s)
            scales.append(self.activation(s))
        return self.fuse(self.bottleneck(jnp.concatenate(scales, -1))) + s0


class ChannelAttention(Gate):
    """Squeeze and excitation (Eq. 12): a gate in (0, 1) for each channel."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        super().__init__(arch.channels, arch.ca_reduction, compute, rng)

    def __call__(self, u: Features) -> Float[Array, "batch 1 1 channels"]:
        q = whole(u).mean((1, 2), keepdims=True, dtype=jnp.float32)
        return super().__call__(q).astype(u.dtype)


class DDSA(nnx.Module):
    """Dual downsampling spatial attention (Eq. 13-16): every pixel attends to a sparse grid."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        narrow = max(1, arch.channels // arch.ddsa_reduction)
        self.stride = arch.ddsa_stride
        self.query = Conv(arch.channels, narrow, 1, compute, rng)
        self.key = Conv(arch.channels, narrow, 1, compute, rng)
        self.value = Conv(arch.channels, narrow, 1, compute, rng)
        self.restore = Conv(narrow, arch.channels, 1, compute, rng).zeroed()

    def __call__(self, g0: Features) -> Features:
        grid = whole(g0)[:, :: self.stride, :: self.stride]
        maps = self.query(g0), self.key(grid), self.value(grid)
        g1, g2, g3 = (g.reshape(len(g), -1, g.shape[-1]) for g in maps)
        return self.restore(attend(g1, g2, g3).reshape(maps[0].shape))


class ResidualUnit(nnx.Module):
    """Three MRBs in a row: what a DRB has in place of an MRAB."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        self.mrbs = Chain(lambda: MRB(arch, compute, rng), 3, compute)

    def __call__(self, y0: Features) -> Features:
        return self.mrbs(y0)[-1]


class MRAB(nnx.Module):
    """Multi-scale residual attention block (Eq. 8). An attention that is off loses its branch."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        self.mrbs = Chain(lambda: MRB(arch, compute, rng), 2, compute)
        self.ca = ChannelAttention(arch, compute, rng) if arch.ca else None
        self.ddsa = DDSA(arch, compute, rng) if arch.ddsa else None
        branches = max(1, arch.ca + arch.ddsa)
        self.merge = Conv(branches * arch.channels, arch.channels, 3, compute, rng)
        self.last = MRB(arch, compute, rng)

    def __call__(self, y0: Features) -> Features:
        y1, y2 = self.mrbs(y0)
        branches = []
        if self.ca is not None:
            branches.append(y2 * self.ca(y1))
        if self.ddsa is not None:
            branches.append(y2 + self.ddsa(y1))
        return self.last(self.merge(jnp.concatenate(branches or [y2], -1)))


class DenseBlock(nnx.Module):
    """Eq. 7 plus a local residual: a DRAB over `MRAB` units, a DRB over `ResidualUnit` ones."""

    def __init__(
        self,
        unit: Callable[[Architecture, Compute, Generator], nnx.Module],
        arch: Architecture,
        compute: Compute,
        rng: Generator,
    ) -> None:
        c = arch.channels
        self.units = nnx.List([unit(arch, compute, rng) for _ in range(3)])
        self.joins = nnx.List([Conv(maps * c, c, 3, compute, rng) for maps in (2, 3, 4)])

    def __call__(self, x0: Features) -> Features:
        x, maps = x0, [x0]
        for unit, join in zip(self.units, self.joins, strict=True):
            maps.insert(0, unit(x))
            x = join(jnp.concatenate(maps, -1))
        return x + x0


class AdaptiveFusion(nnx.Module):
    """Adaptive fusion block (Eq. 17), with each weight the sigmoid of a free parameter."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        blocks = arch.drbs + arch.drabs
        self.logits = parameter([0.0] * blocks)
        self.fuse = Conv(blocks * arch.channels, arch.channels, 3, compute, rng)

    def __call__(self, maps: list[Features]) -> Features:
        weights = jax.nn.sigmoid(self.logits[...]).astype(maps[0].dtype)
        return self.fuse(jnp.concatenate([w * f for w, f in zip(weights, maps, strict=True)], -1))


class ConvPair(nnx.Module):
    """Convolution, PReLU, convolution: the shallow features (Eq. 1) and each branch of the AMB."""

    def __init__(
        self, inputs: int, outputs: int, size: int, compute: Compute, rng: Generator
    ) -> None:
        self.first = Conv(inputs, outputs, size, compute, rng)
        self.activation = PReLU()
        self.second = Conv(outputs, outputs, size, compute, rng)

    def __call__(
        self, x: Features, precision: lax.PrecisionLike = None
    ) -> Float[Array, "batch height width outputs"]:
        return self.second(self.activation(self.first(x, precision)), precision)


class AMB(nnx.Module):
    """Adaptive multi-scale block (Eq. 18): a weighted sum of 3x3, 5x5 and 7x7 branches."""

    def __init__(self, arch: Architecture, compute: Compute, rng: Generator) -> None:
        c = arch.channels
        self.branches = nnx.List([ConvPair(c, c, size, compute, rng) for size in (3, 5, 7)])
        self.weights = parameter([1 / 3] * 3)

    def __call__(self, h0: Features) -> Features:
        h3, h5, h7 = (branch(h0) for branch in self.branches)
        w3, w5, w7 = self.weights[...]
        return w3 * h3 + w5 * h5 + w7 * h7


class DRNDA(Network):
    """The whole network (Eq. 1-6), for images of any size.

    Only the blocks and their fusion run in ``compute.dtype``. The path from the input through the
    global residual to the output stays in float32, as bfloat16 cannot resolve an error of 1 %.
    """

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        c = arch.channels

        def blocks(unit: type[ResidualUnit | MRAB], count: int) -> Chain:
            return Chain(lambda: DenseBlock(unit, arch, compute, rng), count, compute)

        self.dtype = compute.dtype
        self.shallow = ConvPair(inputs, c, 3, compute, rng)
        self.drbs = blocks(ResidualUnit, arch.drbs) if arch.drbs else None
        self.drabs = blocks(MRAB, arch.drabs) if arch.drabs else None
        self.afb = AdaptiveFusion(arch, compute, rng) if arch.afb else None
        self.skip = Conv(c, c, 5, compute, rng) if arch.global_residual else None
        self.amb = AMB(arch, compute, rng) if arch.amb else None
        self.output = Conv(c, bands, 3, compute, rng)

    def __call__(self, rgb: Features) -> Float[Array, "batch height width bands"]:
        f0 = self.shallow(rgb, EXACT)
        maps = [f0.astype(self.dtype)]
        for chain in (self.drbs, self.drabs):
            if chain is not None:
                maps += chain(maps[-1])
        f = (maps[-1] if self.afb is None else self.afb(maps[1:])).astype(f0.dtype)
        if self.skip is not None:
            f += self.skip(f0)
        if self.amb is not None:
            f = self.amb(f)
        return self.output(f, EXACT)
