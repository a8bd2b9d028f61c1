"""DRN-DA, the densely residual network with dual attention.

From "Densely Residual Network with Dual Attention for Hyperspectral Reconstruction from RGB
Images". Equation numbers are the paper's; docs/equations.md lists our readings of what is open.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxspec.errors import InputError
from jaxspec.networks.attention import attend
from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Gate, Outputs, PReLU, parameter
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.spatial_sharding import all_gather_rows


class MRB(nnx.Module):
    """Multi-scale residual block (Eq. 9-11). Without ``multi_scale`` it has one path."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs, multi_scale: bool = True) -> None:
        def path(depth: int) -> list[Conv]:
            return [Conv(channels, channels, 3, rngs=rngs) for _ in range(depth)]

        depths = (1, 2, 3) if multi_scale else (1,)
        self.paths = nnx.List([nnx.List(path(depth)) for depth in depths])
        self.activation = PReLU()
        self.bottleneck = Conv(len(depths) * channels, channels, 1, rngs=rngs)
        self.fuse = Conv(channels, channels, 3, rngs=rngs)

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

    def __call__(self, u: Features) -> Float[Array, "batch 1 1 channels"]:
        q = all_gather_rows(u).mean((1, 2), keepdims=True, dtype=jnp.float32)
        return super().__call__(q).astype(u.dtype)


class DDSA(nnx.Module):
    """Dual downsampling spatial attention (Eq. 13-16): every pixel attends to a sparse grid."""

    def __init__(self, channels: int, reduction: int, stride: int, *, rngs: nnx.Rngs) -> None:
        narrow = max(1, channels // reduction)
        self.stride = stride
        self.query = Conv(channels, narrow, 1, rngs=rngs)
        self.key = Conv(channels, narrow, 1, rngs=rngs)
        self.value = Conv(channels, narrow, 1, rngs=rngs)
        self.restore = Conv(narrow, channels, 1, rngs=rngs)
        self.restore.zero_output()

    def __call__(self, g0: Features) -> Features:
        grid = all_gather_rows(g0)[:, :: self.stride, :: self.stride]
        maps = self.query(g0), self.key(grid), self.value(grid)
        g1, g2, g3 = (g.reshape(len(g), -1, g.shape[-1]) for g in maps)
        return self.restore(attend(g1, g2, g3).reshape(maps[0].shape))


class ResidualUnit(nnx.Module):
    """Three MRBs in a row: what a DRB has in place of an MRAB."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs, multi_scale: bool = True) -> None:
        self.mrbs = Chain(lambda: MRB(channels, rngs=rngs, multi_scale=multi_scale), 3)

    def __call__(self, y0: Features) -> Features:
        return self.mrbs(y0)[-1]


class MRAB(nnx.Module):
    """Multi-scale residual attention block (Eq. 8). An attention that is off loses its branch."""

    def __init__(
        self,
        channels: int,
        *,
        rngs: nnx.Rngs,
        ca_reduction: int,
        ddsa_reduction: int,
        ddsa_stride: int,
        multi_scale: bool = True,
        ca: bool = True,
        ddsa: bool = True,
    ) -> None:
        self.mrbs = Chain(lambda: MRB(channels, rngs=rngs, multi_scale=multi_scale), 2)
        self.ca = ChannelAttention(channels, ca_reduction, rngs=rngs) if ca else None
        self.ddsa = DDSA(channels, ddsa_reduction, ddsa_stride, rngs=rngs) if ddsa else None
        branches = 2 if ca and ddsa else 1
        self.merge = Conv(branches * channels, channels, 3, rngs=rngs)
        self.last = MRB(channels, rngs=rngs, multi_scale=multi_scale)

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
        self, build_unit: Callable[[], nnx.Module], channels: int, *, rngs: nnx.Rngs
    ) -> None:
        self.units = nnx.List([build_unit() for _ in range(3)])
        self.joins = nnx.List([Conv(maps * channels, channels, 3, rngs=rngs) for maps in (2, 3, 4)])

    def __call__(self, x0: Features) -> Features:
        x = x0
        maps = [x0]
        for unit, join in zip(self.units, self.joins, strict=True):
            maps.insert(0, unit(x))
            x = join(jnp.concatenate(maps, -1))
        return x + x0


class AdaptiveFusion(nnx.Module):
    """Adaptive fusion block (Eq. 17), with each weight the sigmoid of a free parameter."""

    def __init__(self, channels: int, blocks: int, *, rngs: nnx.Rngs) -> None:
        self.logits = parameter([0.0] * blocks)
        self.fuse = Conv(blocks * channels, channels, 3, rngs=rngs)

    def __call__(self, maps: list[Features]) -> Features:
        weights = jax.nn.sigmoid(self.logits[...]).astype(maps[0].dtype)
        return self.fuse(jnp.concatenate([w * f for w, f in zip(weights, maps, strict=True)], -1))


class ConvPair(nnx.Module):
    """Convolution, PReLU, convolution: the shallow features (Eq. 1) and each branch of the AMB."""

    def __init__(self, inputs: int, outputs: int, size: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv(inputs, outputs, size, rngs=rngs)
        self.activation = PReLU()
        self.second = Conv(outputs, outputs, size, rngs=rngs)

    def __call__(self, x: Features, precision: lax.PrecisionLike = None) -> Outputs:
        return self.second(self.activation(self.first(x, precision)), precision)


class AMB(nnx.Module):
    """Adaptive multi-scale block (Eq. 18): a weighted sum of 3x3, 5x5 and 7x7 branches."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.branches = nnx.List(
            [ConvPair(channels, channels, size, rngs=rngs) for size in (3, 5, 7)]
        )
        self.weights = parameter([1 / 3] * 3)

    def __call__(self, h0: Features) -> Features:
        h3, h5, h7 = (branch(h0) for branch in self.branches)
        w3, w5, w7 = self.weights[...]
        return w3 * h3 + w5 * h5 + w7 * h7


@register_network("drnda", spatial_sharding=True)
class DRNDA(nnx.Module):
    """DRN-DA (Eq. 1-6), for images of any size. The defaults are the paper's (section 4.1.2).

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: C, the width of every feature map.
        drbs: M1, the number of blocks without attention.
        drabs: M2, the number of blocks with attention.
        ca_reduction: r, by which channel attention narrows.
        ddsa_reduction: s, by which DDSA narrows.
        ddsa_stride: t, the spacing in pixels of DDSA's keys and values.
        multi_scale: Give each residual block three paths, not one.
        ca: Use channel attention.
        ddsa: Use dual downsampling spatial attention.
        afb: Fuse every block's output, not only the last one's.
        global_residual: Add the shallow features to the deep ones.
        amb: End with the adaptive multi-scale block.
        dtype: The type of the activations in the blocks and their fusion. The path from the input
            through the global residual to the output stays in float32, as bfloat16 cannot resolve
            an error of 1 %. Weights are always float32.

    Example:
        >>> network = DRNDA(3, 5, rngs=nnx.Rngs(0), channels=4, drbs=1, drabs=0, amb=False)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 64,
        drbs: int = 2,
        drabs: int = 2,
        ca_reduction: int = 16,
        ddsa_reduction: int = 8,
        ddsa_stride: int = 4,
        multi_scale: bool = True,
        ca: bool = True,
        ddsa: bool = True,
        afb: bool = True,
        global_residual: bool = True,
        amb: bool = True,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, ca_reduction=ca_reduction)
        check_sizes(ddsa_reduction=ddsa_reduction, ddsa_stride=ddsa_stride)
        check_sizes(drbs=drbs, drabs=drabs, at_least=0)
        if drbs + drabs == 0:
            raise InputError("network.drbs and network.drabs must not both be 0")

        def residual_unit() -> ResidualUnit:
            return ResidualUnit(channels, rngs=rngs, multi_scale=multi_scale)

        def attention_unit() -> MRAB:
            return MRAB(
                channels,
                rngs=rngs,
                ca_reduction=ca_reduction,
                ddsa_reduction=ddsa_reduction,
                ddsa_stride=ddsa_stride,
                multi_scale=multi_scale,
                ca=ca,
                ddsa=ddsa,
            )

        def dense_blocks(build_unit: Callable[[], nnx.Module], count: int) -> Chain:
            return Chain(lambda: DenseBlock(build_unit, channels, rngs=rngs), count)

        self.dtype = jnp.dtype(dtype)
        self.shallow = ConvPair(inputs, channels, 3, rngs=rngs)
        self.drbs = dense_blocks(residual_unit, drbs) if drbs else None
        self.drabs = dense_blocks(attention_unit, drabs) if drabs else None
        self.afb = AdaptiveFusion(channels, drbs + drabs, rngs=rngs) if afb else None
        self.skip = Conv(channels, channels, 5, rngs=rngs) if global_residual else None
        self.amb = AMB(channels, rngs=rngs) if amb else None
        self.output = Conv(channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        f0 = self.shallow(image, EXACT)
        maps = [f0.astype(self.dtype)]
        for chain in (self.drbs, self.drabs):
            if chain is not None:
                maps += chain(maps[-1])
        fused = maps[-1] if self.afb is None else self.afb(maps[1:])
        f = fused.astype(f0.dtype)
        if self.skip is not None:
            f += self.skip(f0)
        if self.amb is not None:
            f = self.amb(f)
        return self.output(f, EXACT)
