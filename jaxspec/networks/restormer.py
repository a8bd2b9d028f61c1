"""Restormer, the restoration transformer (Zamir et al., 2022), as MST++'s zoo has it."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.errors import InputError
from jaxspec.networks.depthwise import Depthwise
from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, parameter
from jaxspec.networks.registration import check_size_per_level, check_sizes, register_network
from jaxspec.networks.resampling import (
    crop_like,
    mirror_to_multiple,
    pixel_shuffle,
    pixel_unshuffle,
)
from jaxspec.networks.transformer import attend_channels, gelu, layer_norm

_conv = partial(Conv, bias=False)


class Projection(nnx.Module):
    """LayerNorm, a 1x1 and a depthwise 3x3, which give ``count`` maps of one width."""

    def __init__(self, channels: int, width: int, count: int, *, rngs: nnx.Rngs) -> None:
        self.count = count
        self.gain = parameter(np.ones(channels))
        self.shift = parameter(np.zeros(channels))
        self.widen = _conv(channels, count * width, 1, rngs=rngs)
        self.spread = Depthwise(count * width, rngs=rngs)

    def __call__(self, x: Features) -> list[Outputs]:
        maps = self.spread(self.widen(layer_norm(x, self.gain, self.shift)))
        return list(jnp.split(maps, self.count, -1))


class Block(nnx.Module):
    """Attention among channels, then a gated feed-forward network, each added to its input."""

    def __init__(self, channels: int, heads: int, expansion: float, *, rngs: nnx.Rngs) -> None:
        hidden = int(channels * expansion)
        self.attention_input = Projection(channels, channels, 3, rngs=rngs)
        self.scales = parameter(np.ones(heads))
        self.attention_output = _conv(channels, channels, 1, rngs=rngs)
        self.gate_input = Projection(channels, hidden, 2, rngs=rngs)
        self.gate_output = _conv(hidden, channels, 1, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        queries, keys, values = self.attention_input(x)
        x += self.attention_output(attend_channels(queries, keys, values, self.scales[...]))
        gates, hidden = self.gate_input(x)
        return x + self.gate_output(gelu(gates) * hidden)


def _blocks(
    channels: int, heads: int, count: int, expansion: float, rngs: nnx.Rngs
) -> Sequence[Block]:
    return nnx.List([Block(channels, heads, expansion, rngs=rngs) for _ in range(count)])


def _apply(blocks: Iterable[Block], x: Features) -> Features:
    for block in blocks:
        x = block(x)
    return x


class Level(nnx.Module):
    """The layers of the U-net at one resolution, above the lowest.

    The top level does not narrow what it joins, so its decoder is twice as wide as its encoder.
    """

    def __init__(
        self, channels: int, heads: int, count: int, expansion: float, *, rngs: nnx.Rngs, top: bool
    ) -> None:
        self.encoder = _blocks(channels, heads, count, expansion, rngs)
        self.before_unshuffle = _conv(channels, channels // 2, 3, rngs=rngs)
        self.before_shuffle = _conv(2 * channels, 4 * channels, 3, rngs=rngs)
        self.join = None if top else _conv(2 * channels, channels, 1, rngs=rngs)
        self.decoder = _blocks(2 * channels if top else channels, heads, count, expansion, rngs)


@register_network("restormer")
class Restormer(nnx.Module):
    """Restormer: a U-net of blocks, on the image mirrored out to a size that it can halve.

    The long skip is a 1x1 of the first features, as in the paper's dual-pixel form. The defaults
    are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width at full resolution, an even number. It doubles at each level.
        blocks: The number of blocks at each resolution, from the full one down. All but the lowest
            have as many again on the way up.
        heads: The attention's heads at each resolution, which must divide its width.
        refinement_blocks: The number of further blocks after the U-net.
        expansion: By which the feed-forward layers widen, rounding down.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = Restormer(3, 5, rngs=nnx.Rngs(0), channels=4, blocks=(1, 1), heads=(1, 2))
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 48,
        blocks: Sequence[int] = (2, 3, 3, 4),
        heads: Sequence[int] = (1, 2, 4, 8),
        refinement_blocks: int = 3,
        expansion: float = 2.66,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(at_least=0, refinement_blocks=refinement_blocks)
        _check_settings(channels, blocks, heads, expansion)
        *upper, lowest = [
            (channels * 2**depth, heads[depth], count) for depth, count in enumerate(blocks)
        ]
        self.dtype = jnp.dtype(dtype)
        self.first = _conv(inputs, channels, 3, rngs=rngs)
        self.levels = nnx.List(
            [
                Level(*sizes, expansion, rngs=rngs, top=depth == 0)
                for depth, sizes in enumerate(upper)
            ]
        )
        self.bottom = _blocks(*lowest, expansion, rngs)
        self.refinement = _blocks(2 * channels, heads[0], refinement_blocks, expansion, rngs)
        self.skip = _conv(channels, 2 * channels, 1, rngs=rngs)
        self.output = _conv(2 * channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(mirror_to_multiple(image, 2 ** len(self.levels)), EXACT)
        x = first.astype(self.dtype)
        skips = []
        for level in self.levels:
            x = _apply(level.encoder, x)
            skips.append((level, x))
            x = pixel_unshuffle(level.before_unshuffle(x))
        x = _apply(self.bottom, x)
        for level, skip in reversed(skips):
            x = jnp.concatenate([pixel_shuffle(level.before_shuffle(x)), skip], -1)
            x = _apply(level.decoder, x if level.join is None else level.join(x))
        x = self.skip(first, EXACT) + _apply(self.refinement, x).astype(first.dtype)
        return crop_like(self.output(x, EXACT), image)


def _check_settings(
    channels: int, blocks: Sequence[int], heads: Sequence[int], expansion: float
) -> None:
    check_sizes(channels=channels)
    check_size_per_level("blocks", blocks)
    check_size_per_level("heads", heads)
    if channels % 2:
        raise InputError(f"network.channels must be even, not {channels}")
    widths = tuple(channels * 2**depth for depth in range(len(blocks)))
    if len(heads) != len(widths) or np.remainder(widths, heads).any():
        raise InputError(
            f"network.heads must divide each level's width, {widths}, but is {tuple(heads)}"
        )
    if not isinstance(expansion, Real) or not 1 <= channels * expansion < np.inf:
        raise InputError(f"network.expansion must be at least 1 / {channels}, not {expansion!r}")
