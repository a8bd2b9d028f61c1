"""HDRAN, the hybrid 2D-3D deep residual attentional network (Li et al., 2021)."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Gate, Outputs, PReLU
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.spatial_sharding import all_gather_rows

_VOLUME_REDUCTION = 2

_ConvBuilder = Callable[..., Conv]


class VolumeConv(Conv):
    """A 3x3x3 convolution without bias, of volumes whose bands are stacked on the batch axis.

    It is a 3x3 over each band joined with its two neighbours, which has XLA's fast kernels.
    """

    def __init__(self, inputs: int, outputs: int, *, bands: int, rngs: nnx.Rngs) -> None:
        super().__init__(3 * inputs, outputs, 3, rngs=rngs, bias=False)
        self.bands = bands

    def __call__(self, x: Features, precision: lax.PrecisionLike = None) -> Outputs:
        volumes = x.reshape(-1, self.bands, *x.shape[1:])
        padded = jnp.pad(volumes, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
        joined = jnp.concatenate([padded[:, i : i + self.bands] for i in range(3)], -1)
        return super().__call__(joined.reshape(*x.shape[:3], -1), precision)


class AttentionBlock(nnx.Module):
    """A residual block with squeeze and excitation. ``depth`` images in a row form one volume."""

    def __init__(
        self, conv: _ConvBuilder, channels: int, reduction: int, depth: int, *, rngs: nnx.Rngs
    ) -> None:
        self.depth = depth
        self.gate = Gate(channels, reduction, rngs=rngs, bias=False)
        self.first = conv(channels, channels, rngs=rngs)
        self.inner = PReLU()
        self.second = conv(channels, channels, rngs=rngs)
        self.outer = PReLU()

    def __call__(self, x: Features) -> Features:
        y = self.second(self.inner(self.first(x)))
        image_means = all_gather_rows(y).mean((1, 2), dtype=jnp.float32)
        volume_means = image_means.reshape(-1, self.depth, 1, y.shape[-1]).mean(1, keepdims=True)
        gates = self.gate(volume_means).repeat(self.depth, 0)
        return self.outer(x + y * gates.astype(y.dtype))


class Stage(nnx.Module):
    """Attention blocks inside one long skip, over images or over volumes."""

    def __init__(
        self,
        conv: _ConvBuilder,
        inputs: int,
        outputs: int,
        *,
        rngs: nnx.Rngs,
        channels: int,
        blocks: int,
        reduction: int,
        depth: int,
        dtype: DTypeLike,
    ) -> None:
        self.dtype = jnp.dtype(dtype)
        self.first = conv(inputs, channels, rngs=rngs)
        self.blocks = Chain(
            lambda: AttentionBlock(conv, channels, reduction, depth, rngs=rngs), blocks
        )
        self.middle = conv(channels, channels, rngs=rngs)
        self.activation = PReLU()
        self.output = conv(channels, outputs, rngs=rngs)

    def __call__(self, x: Features) -> Outputs:
        first = self.first(x, EXACT)
        deep = self.middle(self.blocks(first.astype(self.dtype))[-1])
        return self.output(self.activation(first + deep.astype(first.dtype)), EXACT)


@register_network("hdran", spatial_sharding=True)
class HDRAN(nnx.Module):
    """HDRAN: a 2D stage that gives the bands, and a 3D stage that refines them as one volume.

    The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of the 2D stage.
        blocks: The number of its attention blocks.
        reduction: By which their channel attention narrows.
        volume_channels: The width of the 3D stage.
        volume_blocks: The number of its attention blocks.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = HDRAN(3, 5, rngs=nnx.Rngs(0), channels=4, blocks=1, volume_blocks=1)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 256,
        blocks: int = 16,
        reduction: int = 16,
        volume_channels: int = 8,
        volume_blocks: int = 4,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks=blocks, reduction=reduction)
        check_sizes(volume_channels=volume_channels, volume_blocks=volume_blocks)
        self.flat = Stage(
            partial(Conv, size=3),
            inputs,
            bands,
            rngs=rngs,
            channels=channels,
            blocks=blocks,
            reduction=reduction,
            depth=1,
            dtype=dtype,
        )
        self.solid = Stage(
            partial(VolumeConv, bands=bands),
            inputs=1,
            outputs=1,
            rngs=rngs,
            channels=volume_channels,
            blocks=volume_blocks,
            reduction=_VOLUME_REDUCTION,
            depth=bands,
            dtype=dtype,
        )

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.solid.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        volume = jnp.moveaxis(self.flat(image), -1, 1)
        refined = self.solid(volume.reshape(-1, *volume.shape[2:], 1))
        return jnp.moveaxis(refined.reshape(volume.shape), 1, -1)
