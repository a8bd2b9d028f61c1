"""MPRNet, multi-stage progressive restoration (Zamir et al., 2021), as MST++'s zoo has it.

The authors' blocks all share one PReLU. The network holds it, and passes it down with each call.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, PReLU
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.resampling import (
    bilinear_double,
    bilinear_halve,
    crop_like,
    mirror_to_multiple,
)
from jaxspec.networks.restoration import ChannelAttention, CrossStageFusion, SupervisedAttention

LEVELS = 3
"""The resolutions of a U-net. The last stage has a group for each."""

_conv = partial(Conv, bias=False)
_MULTIPLE = 8
_ROWS, _COLUMNS = 1, 2

_Patches = Float[Array, "_ _ _ _"]
_Pyramid = list[_Patches]
"""Features at each level of a U-net, from full resolution down."""


class Block(nnx.Module):
    """A residual block with channel attention."""

    def __init__(self, channels: int, reduction: int, *, rngs: nnx.Rngs) -> None:
        self.first = _conv(channels, channels, 3, rngs=rngs)
        self.second = _conv(channels, channels, 3, rngs=rngs)
        self.attention = ChannelAttention(channels, reduction, rngs=rngs)

    def __call__(self, x: Features, activation: PReLU) -> Features:
        return x + self.attention(self.second(activation(self.first(x))))


class Blocks(nnx.Module):
    """``count`` of `Block` in a row."""

    def __init__(self, channels: int, reduction: int, count: int, *, rngs: nnx.Rngs) -> None:
        self.blocks = nnx.List([Block(channels, reduction, rngs=rngs) for _ in range(count)])

    def __call__(self, x: Features, activation: PReLU) -> Features:
        for block in self.blocks:
            x = block(x, activation)
        return x


class Stem(nnx.Module):
    """The shallow features with which a stage starts."""

    def __init__(self, bands: int, channels: int, reduction: int, *, rngs: nnx.Rngs) -> None:
        self.conv = _conv(bands, channels, 3, rngs=rngs)
        self.block = Block(channels, reduction, rngs=rngs)

    def __call__(self, guess: Features, activation: PReLU) -> Outputs:
        return self.block(self.conv(guess), activation)


class Enlarge(nnx.Module):
    """Brings features from the last of ``widths`` to the first, doubling the sides at each step."""

    def __init__(self, widths: Sequence[int], *, rngs: nnx.Rngs) -> None:
        self.convs = nnx.List([_conv(*pair, 1, rngs=rngs) for pair in pairwise(widths[::-1])])

    def __call__(self, x: _Patches) -> _Patches:
        for conv in self.convs:
            # A 1x1 commutes with interpolation, and before it has a quarter of the pixels.
            x = bilinear_double(conv(x))
        return x


class Encoder(nnx.Module):
    """The way down a U-net. If ``fused``, it adds the previous stage's features at each level."""

    def __init__(
        self, widths: Sequence[int], reduction: int, blocks: int, *, rngs: nnx.Rngs, fused: bool
    ) -> None:
        self.levels = nnx.List([Blocks(width, reduction, blocks, rngs=rngs) for width in widths])
        self.widen = nnx.List([_conv(*pair, 1, rngs=rngs) for pair in pairwise(widths)])
        self.fusions = nnx.List(
            [CrossStageFusion(width, width, 1, rngs=rngs, bias=False) for width in widths if fused]
        )

    def __call__(self, x: _Patches, activation: PReLU, *earlier: _Pyramid) -> _Pyramid:
        encoded = []
        for level, blocks in enumerate(self.levels):
            if level:
                x = self.widen[level - 1](bilinear_halve(x))
            x = blocks(x, activation)
            if self.fusions:
                x = self.fusions[level](x, *(pyramid[level] for pyramid in earlier))
            encoded.append(x)
        return encoded


class Decoder(nnx.Module):
    """The way up a U-net, with a block on each skip."""

    def __init__(
        self, widths: Sequence[int], reduction: int, blocks: int, *, rngs: nnx.Rngs
    ) -> None:
        self.levels = nnx.List([Blocks(width, reduction, blocks, rngs=rngs) for width in widths])
        self.skips = nnx.List([Block(width, reduction, rngs=rngs) for width in widths[:-1]])
        self.enlarge = nnx.List([Enlarge(pair, rngs=rngs) for pair in pairwise(widths)])

    def __call__(self, encoded: _Pyramid, activation: PReLU) -> _Pyramid:
        decoded = [self.levels[-1](encoded[-1], activation)]
        for level in reversed(range(len(self.skips))):
            x = self.enlarge[level](decoded[-1]) + self.skips[level](encoded[level], activation)
            decoded.append(self.levels[level](x, activation))
        return decoded[::-1]


class Group(nnx.Module):
    """Blocks at full resolution inside a skip, fused with the U-net's last level of ``widths``."""

    def __init__(
        self, channels: int, widths: Sequence[int], reduction: int, blocks: int, *, rngs: nnx.Rngs
    ) -> None:
        self.body = Blocks(channels, reduction, blocks, rngs=rngs)
        self.last = _conv(channels, channels, 3, rngs=rngs)
        self.enlarge_encoded = Enlarge(widths, rngs=rngs)
        self.enlarge_decoded = Enlarge(widths, rngs=rngs)
        self.fusion = CrossStageFusion(widths[0], channels, 1, rngs=rngs, bias=False)

    def __call__(
        self, x: Features, activation: PReLU, encoded: _Patches, decoded: _Patches
    ) -> Features:
        x += self.last(self.body(x, activation))
        return self.fusion(x, self.enlarge_encoded(encoded), self.enlarge_decoded(decoded))


def _cut(x: _Patches, axis: int) -> _Patches:
    """Cut each image in two, and stack the halves as a batch of twice the size."""
    return jnp.concatenate(jnp.split(x, 2, axis))


def _rejoin(x: _Patches, axis: int) -> _Patches:
    """Undo `_cut`."""
    return jnp.concatenate(jnp.split(x, 2), axis)


@register_network("mprnet")
class MPRNet(nnx.Module):
    """MPRNet: U-nets on an image's quarters and then its halves, and a stage at full resolution.

    Together they correct a linear guess. The image is mirrored out to a multiple of 8. The defaults
    are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of the U-nets at full resolution.
        growth: The channels that they gain at each of their two coarser levels.
        level_blocks: Blocks at each level of their encoders and decoders.
        last_channels: The width of the last stage.
        last_blocks: Blocks in each of its three groups.
        reduction: By which channel attention narrows.
        dtype: The type of the stages' activations. Weights and the output are always float32.

    Example:
        >>> network = MPRNet(3, 5, rngs=nnx.Rngs(0), level_blocks=1, last_blocks=1)
        >>> nnx.eval_shape(lambda: network(jnp.ones((1, 7, 8, 3)))).shape
        (1, 7, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 31,
        growth: int = 31,
        level_blocks: int = 2,
        last_channels: int = 62,
        last_blocks: int = 4,
        reduction: int = 1,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, level_blocks=level_blocks, reduction=reduction)
        check_sizes(last_channels=last_channels, last_blocks=last_blocks)
        check_sizes(growth=growth, at_least=0)
        widths = [channels + level * growth for level in range(LEVELS)]
        u_net = widths, reduction, level_blocks
        self.dtype = jnp.dtype(dtype)
        self.activation = PReLU()
        self.first = _conv(inputs, bands, 3, rngs=rngs)
        self.stems = nnx.List([Stem(bands, channels, reduction, rngs=rngs) for _ in range(3)])
        self.encoders = nnx.List(
            [Encoder(*u_net, rngs=rngs, fused=fused) for fused in (False, True)]
        )
        self.decoders = nnx.List([Decoder(*u_net, rngs=rngs) for _ in range(2)])
        self.attentions = nnx.List(
            [SupervisedAttention(channels, bands, 1, rngs=rngs, bias=False) for _ in range(2)]
        )
        self.joins = nnx.List(
            [_conv(2 * channels, width, 3, rngs=rngs) for width in (channels, last_channels)]
        )
        self.groups = nnx.List(
            [
                Group(last_channels, widths[: level + 1], reduction, last_blocks, rngs=rngs)
                for level in range(LEVELS)
            ]
        )
        self.output = _conv(last_channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves the linear guess."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        activation = self.activation
        first = self.first(mirror_to_multiple(image, _MULTIPLE), EXACT)
        whole = first.astype(self.dtype)
        halves = _cut(whole, _ROWS)

        x = self.stems[0](_cut(halves, _COLUMNS), activation)
        encoded = [_rejoin(part, _COLUMNS) for part in self.encoders[0](x, activation)]
        decoded = self.decoders[0](encoded, activation)

        x = self._hand_over(0, decoded[0], halves)
        encoded = self.encoders[1](x, activation, encoded, decoded)
        encoded = [_rejoin(part, _ROWS) for part in encoded]
        decoded = self.decoders[1](encoded, activation)

        x = self._hand_over(1, decoded[0], whole)
        for group, *features in zip(self.groups, encoded, decoded, strict=True):
            x = group(x, activation, *features)
        return crop_like(first + self.output(x.astype(first.dtype), EXACT), image)

    def _hand_over(self, stage: int, decoded: _Patches, guess: _Patches) -> _Patches:
        """Return the input of the stage after ``stage``."""
        shallow = self.stems[stage + 1](guess, self.activation)
        attended = self.attentions[stage](decoded, guess)
        return self.joins[stage](jnp.concatenate([shallow, attended], -1))
