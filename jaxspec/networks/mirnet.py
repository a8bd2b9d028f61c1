"""MIRNet, the multi-scale image restoration network (Zamir et al., 2020), as MST++'s zoo has it.

The authors' dual attention units all share one PReLU. The network holds it, and passes it down with
each call.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, PReLU
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.resampling import (
    Resized,
    TransposedConv,
    bilinear_double,
    blur_pool,
    crop_like,
    mirror_to_multiple,
)
from jaxspec.networks.restoration import ChannelAttention, global_mean

_conv = partial(Conv, bias=False)
_MULTIPLE = 8
_REDUCTION = 8
_NARROWEST_FUSION = 4


class DualAttention(nnx.Module):
    """A residual block with spatial and channel attention side by side."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = _conv(channels, channels, 3, rngs=rngs)
        self.second = _conv(channels, channels, 3, rngs=rngs)
        self.spatial = _conv(2, 1, 5, rngs=rngs)
        self.channel = ChannelAttention(channels, _REDUCTION, rngs=rngs)
        self.join = _conv(2 * channels, channels, 1, rngs=rngs)

    def __call__(self, x: Features, activation: PReLU) -> Features:
        y = self.second(activation(self.first(x)))
        mask = jax.nn.sigmoid(self.spatial(jnp.stack([y.max(-1), y.mean(-1)], -1)))
        return x + self.join(jnp.concatenate([y * mask, self.channel(y)], -1))


class SelectiveFusion(nnx.Module):
    """A weighted mean of streams, in which each channel chooses its weights from their sum."""

    def __init__(self, channels: int, streams: int, *, rngs: nnx.Rngs) -> None:
        narrow = max(channels // _REDUCTION, _NARROWEST_FUSION)
        self.squeeze = _conv(channels, narrow, 1, rngs=rngs)
        self.activation = PReLU()
        self.scores = nnx.List([_conv(narrow, channels, 1, rngs=rngs) for _ in range(streams)])

    def __call__(self, streams: Sequence[Features]) -> Features:
        stacked = jnp.stack(streams)
        summary = self.activation(self.squeeze(global_mean(stacked.sum(0))))
        weights = jax.nn.softmax(jnp.stack([score(summary) for score in self.scores]), 0)
        return (weights.astype(stacked.dtype) * stacked).sum(0)


class Halve(nnx.Module):
    """A residual block that halves the sides and doubles the channels."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = _conv(channels, channels, 1, rngs=rngs)
        self.second = _conv(channels, channels, 3, rngs=rngs)
        self.activations = nnx.List([PReLU(), PReLU()])
        self.last = _conv(channels, 2 * channels, 1, rngs=rngs)
        self.shortcut = _conv(channels, 2 * channels, 1, rngs=rngs)

    def __call__(self, x: Features) -> Resized:
        y = self.activations[1](self.second(self.activations[0](self.first(x))))
        return self.last(blur_pool(y)) + self.shortcut(blur_pool(x))


class Double(nnx.Module):
    """A residual block that doubles the sides and halves the channels."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = _conv(channels, channels, 1, rngs=rngs)
        self.second = TransposedConv(channels, channels, 3, rngs=rngs, bias=False)
        self.activations = nnx.List([PReLU(), PReLU()])
        self.last = _conv(channels, channels // 2, 1, rngs=rngs)
        self.shortcut = _conv(channels, channels // 2, 1, rngs=rngs)

    def __call__(self, x: Features) -> Resized:
        y = self.activations[1](self.second(self.activations[0](self.first(x))))
        # A 1x1 commutes with interpolation, and before it has a quarter of the pixels.
        return self.last(y) + bilinear_double(self.shortcut(x))


class Resize(nnx.Module):
    """Takes features from the level ``source`` to ``target``, a factor of two at a time."""

    def __init__(self, bands: int, source: int, target: int, *, rngs: nnx.Rngs) -> None:
        down = [Halve(bands * 2**level, rngs=rngs) for level in range(source, target)]
        up = [Double(bands * 2**level, rngs=rngs) for level in range(source, target, -1)]
        self.steps = nnx.List([*down, *up])

    def __call__(self, x: Features) -> Resized:
        for step in self.steps:
            x = step(x)
        return x


class Block(nnx.Module):
    """A residual block of streams at several resolutions, which mix between its columns.

    As in the authors' code, the columns share their weights, and ``fusions[0]`` also makes the
    result. ``exchanges[source][target]`` also starts each stream from the one above.
    """

    def __init__(self, bands: int, levels: int, columns: int, *, rngs: nnx.Rngs) -> None:
        widths = [bands * 2**level for level in range(levels)]
        resize = partial(Resize, bands, rngs=rngs)
        self.columns = columns
        self.units = nnx.List([DualAttention(width, rngs=rngs) for width in widths])
        self.exchanges = nnx.List(
            [
                nnx.List([resize(source, target) for target in range(levels)])
                for source in range(levels)
            ]
        )
        self.fusions = nnx.List([SelectiveFusion(width, levels, rngs=rngs) for width in widths])
        self.exits = nnx.List([resize(source, 0) for source in range(levels)])
        self.last = _conv(bands, bands, 3, rngs=rngs)

    def __call__(self, x: Features, activation: PReLU) -> Features:
        levels = range(len(self.units))
        streams = [self.units[0](x, activation)]
        for level in levels[1:]:
            halved = self.exchanges[level - 1][level](streams[-1])
            streams.append(self.units[level](halved, activation))
        for _ in range(self.columns - 1):
            streams = [self.units[level](self._mix(streams, level), activation) for level in levels]
        return x + self.last(self.fusions[0]([self.exits[i](streams[i]) for i in levels]))

    def _mix(self, streams: Sequence[Resized], target: int) -> Resized:
        resized = [self.exchanges[source][target](x) for source, x in enumerate(streams)]
        return self.fusions[target](resized)


class Group(nnx.Module):
    """Blocks and a 3x3 inside a skip."""

    def __init__(
        self, bands: int, blocks: int, levels: int, columns: int, *, rngs: nnx.Rngs
    ) -> None:
        self.blocks = nnx.List([Block(bands, levels, columns, rngs=rngs) for _ in range(blocks)])
        self.last = _conv(bands, bands, 3, rngs=rngs)

    def __call__(self, x: Features, activation: PReLU) -> Features:
        y = x
        for block in self.blocks:
            y = block(y, activation)
        return x + self.last(y)


@register_network("mirnet")
class MIRNet(nnx.Module):
    """MIRNet: groups of multi-scale blocks, on the image mirrored out to a multiple of 8.

    Its width at full resolution is the number of bands. The defaults are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        groups: The number of residual groups.
        blocks: Multi-scale blocks in each.
        levels: The number of resolutions in a block.
        columns: How often each resolution passes through its attention unit. Between columns the
            resolutions mix. With one column, the weights for that are held and counted, as in the
            zoo, but never act.
        dtype: The type of the groups' activations. Weights and the output are always float32.

    Example:
        >>> network = MIRNet(3, 5, rngs=nnx.Rngs(0), groups=1, levels=2)
        >>> nnx.eval_shape(lambda: network(jnp.ones((1, 7, 8, 3)))).shape
        (1, 7, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        groups: int = 3,
        blocks: int = 1,
        levels: int = 3,
        columns: int = 1,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(groups=groups, blocks=blocks, levels=levels, columns=columns)
        self.dtype = jnp.dtype(dtype)
        self.multiple = max(_MULTIPLE, 2 ** (levels - 1))
        self.activation = PReLU()
        self.first = _conv(inputs, bands, 3, rngs=rngs)
        self.groups = nnx.List(
            [Group(bands, blocks, levels, columns, rngs=rngs) for _ in range(groups)]
        )
        self.output = _conv(bands, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves what the long skip brings."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(mirror_to_multiple(image, self.multiple), EXACT)
        x = first.astype(self.dtype)
        for group in self.groups:
            x = group(x, self.activation)
        return crop_like(first + self.output(x.astype(first.dtype), EXACT), image)
