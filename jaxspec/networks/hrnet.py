"""HRNet, the hierarchical regression network (Zhao et al., 2020), as MST++'s zoo has it."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.errors import InputError
from jaxspec.networks.layers import EXACT, Conv, Features, Outputs
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.resampling import (
    Resized,
    crop_like,
    mirror_to_multiple,
    pixel_shuffle,
    pixel_unshuffle,
)
from jaxspec.networks.restoration import global_mean, leaky_relu

_RESIDUAL_SCALE = 0.1
_GROWING_LAYERS = 4
_REDUCTION = 4


class DenseBlock(nnx.Module):
    """A residual block of five convolutions, each of which sees all that came before it."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        growth = channels // 2
        *widths, widest = (channels + index * growth for index in range(_GROWING_LAYERS + 1))
        self.growing = nnx.List([Conv(width, growth, 3, rngs=rngs) for width in widths])
        self.last = Conv(widest, channels, 3, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        joined = x
        for conv in self.growing:
            joined = jnp.concatenate([joined, leaky_relu(conv(joined))], -1)
        return x + _RESIDUAL_SCALE * leaky_relu(self.last(joined))


class GlobalBlock(nnx.Module):
    """A residual block of two convolutions, with channel attention between them if asked for."""

    def __init__(self, channels: int, attention: bool, *, rngs: nnx.Rngs) -> None:
        narrow = max(1, channels // _REDUCTION)
        self.attention = attention
        self.first = Conv(channels, channels, 3, rngs=rngs)
        self.second = Conv(channels, channels, 3, rngs=rngs)
        self.squeeze = Conv(channels, narrow, 1, rngs=rngs, bias=False)
        self.hidden = Conv(narrow, narrow, 1, rngs=rngs, bias=False)
        self.excite = Conv(narrow, channels, 1, rngs=rngs, bias=False)

    def __call__(self, x: Features) -> Features:
        y = leaky_relu(self.first(x))
        if self.attention:
            hidden = jax.nn.relu(self.hidden(jax.nn.relu(self.squeeze(global_mean(y)))))
            y *= jax.nn.sigmoid(self.excite(hidden)).astype(y.dtype)
        return x + _RESIDUAL_SCALE * leaky_relu(self.second(y))


class Level(nnx.Module):
    """The layers at one resolution, but for the last. All but the coarsest are ``guided``."""

    def __init__(
        self,
        inputs: int,
        channels: int,
        *,
        rngs: nnx.Rngs,
        blocks: int,
        guided: bool,
        attention: bool,
        dtype: DTypeLike,
    ) -> None:
        self.dtype = jnp.dtype(dtype)
        self.first = Conv(inputs, channels, 3, rngs=rngs)
        # The coarser level is twice as wide, and shuffling leaves a quarter of that.
        self.join = Conv(channels + channels // 2, channels, 3, rngs=rngs) if guided else None
        self.dense_blocks = nnx.List([DenseBlock(channels, rngs=rngs) for _ in range(blocks)])
        self.global_block = GlobalBlock(channels, attention, rngs=rngs)

    def __call__(self, image: Features, coarser: Resized | None) -> Outputs:
        x = leaky_relu(self.first(image, EXACT)).astype(self.dtype)
        if self.join is not None and coarser is not None:
            x = leaky_relu(self.join(jnp.concatenate([x, pixel_shuffle(coarser)], -1)))
        for block in self.dense_blocks:
            x = block(x)
        return self.global_block(x)


@register_network("hrnet")
class HRNet(nnx.Module):
    """HRNet: each level sees the image unshuffled to its size, and guides the next finer one.

    The image is mirrored out to a multiple of ``2 ** (levels - 1)``. Even the last layer ends in a
    leaky ReLU. The defaults are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width at full resolution, which is even. It doubles at each coarser level.
        levels: The number of resolutions.
        blocks: Dense blocks at full resolution. Each coarser level has half, and at least one.
        attention: Apply the channel attention of the global blocks. The zoo's code computes it and
            then drops it, so by default its weights are held and counted, as there, but never act.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = HRNet(3, 5, rngs=nnx.Rngs(0), channels=2, levels=2, blocks=1)
        >>> nnx.eval_shape(lambda: network(jnp.ones((1, 7, 8, 3)))).shape
        (1, 7, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 64,
        levels: int = 4,
        blocks: int = 4,
        attention: bool = False,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, levels=levels, blocks=blocks)
        if channels % 2:
            raise InputError(f"network.channels must be even, not {channels}")
        coarsest = levels - 1
        widths = [channels * 2**level for level in range(levels)]
        self.levels = nnx.List(
            [
                Level(
                    inputs * 4**level,
                    width,
                    rngs=rngs,
                    blocks=max(1, blocks // 2**level),
                    guided=level < coarsest,
                    attention=attention,
                    dtype=dtype,
                )
                for level, width in enumerate(widths)
            ]
        )
        # What each level but the finest ends in.
        self.guides = nnx.List(
            [
                Conv(widths[level], widths[level], 1 if level == coarsest else 3, rngs=rngs)
                for level in range(1, levels)
            ]
        )
        self.output = Conv(channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        coarsest = len(self.levels) - 1
        padded = mirror_to_multiple(image, 2**coarsest)
        guide = None
        for level in range(coarsest, 0, -1):
            x = self.levels[level](pixel_unshuffle(padded, 2**level), guide)
            guide = leaky_relu(self.guides[level - 1](x))
        x = self.levels[0](padded, guide).astype(image.dtype)
        return crop_like(leaky_relu(self.output(x, EXACT)), image)
