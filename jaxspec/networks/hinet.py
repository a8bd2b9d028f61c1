"""HINet, the half instance normalisation network (Chen et al., 2021), as MST++'s zoo has it."""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, parameter
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.resampling import (
    Resized,
    StridedConv,
    TransposedConv,
    crop_like,
    mirror_to_multiple,
)
from jaxspec.networks.restoration import (
    CrossStageFusion,
    SupervisedAttention,
    global_mean,
    leaky_relu,
)

NORMALISED_LEVELS = 5
"""The authors' encoders normalise no deeper than this."""

_MULTIPLE = 16


class HalfInstanceNorm(nnx.Module):
    """Standardises the first half of the channels over each image, and leaves the rest."""

    def __init__(self, channels: int) -> None:
        half = (channels + 1) // 2
        self.gain = parameter(np.ones(half))
        self.shift = parameter(np.zeros(half))

    def __call__(self, x: Features) -> Features:
        half, rest = jnp.split(x, self.gain.shape, -1)
        centred = half - global_mean(half)
        y = centred * jax.lax.rsqrt(global_mean(centred**2) + 1e-5)
        y = y * self.gain[None, None, None] + self.shift[None, None, None]
        return jnp.concatenate([y.astype(x.dtype), rest], -1)


class Block(nnx.Module):
    """Two 3x3s beside a 1x1 shortcut."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs, normalise: bool) -> None:
        self.shortcut = Conv(inputs, outputs, 1, rngs=rngs)
        self.first = Conv(inputs, outputs, 3, rngs=rngs)
        self.norm = HalfInstanceNorm(outputs) if normalise else None
        self.second = Conv(outputs, outputs, 3, rngs=rngs)

    def __call__(self, x: Features) -> Outputs:
        y = self.first(x)
        if self.norm is not None:
            y = self.norm(y)
        return self.shortcut(x) + leaky_relu(self.second(leaky_relu(y)))


class DecoderLevel(nnx.Module):
    """Doubles the coarser features, and merges them with the encoder's."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.double = TransposedConv(2 * channels, channels, 2, rngs=rngs)
        self.skip = Conv(channels, channels, 3, rngs=rngs)
        self.block = Block(2 * channels, channels, rngs=rngs, normalise=False)

    def __call__(self, coarser: Resized, encoded: Features) -> Features:
        return self.block(jnp.concatenate([self.double(coarser), self.skip(encoded)], -1))


class UNet(nnx.Module):
    """One stage. Its lists, and the features that it takes and gives, start at full resolution."""

    def __init__(self, widths: Sequence[int], *, rngs: nnx.Rngs, fused: bool) -> None:
        self.encoder = nnx.List(
            [
                Block(inputs, outputs, rngs=rngs, normalise=level < NORMALISED_LEVELS)
                for level, (inputs, outputs) in enumerate(pairwise([widths[0], *widths]))
            ]
        )
        upper = widths[:-1]
        self.halve = nnx.List([StridedConv(width, width, rngs=rngs) for width in upper])
        self.decoder = nnx.List([DecoderLevel(width, rngs=rngs) for width in upper])
        self.fusions = nnx.List(
            [CrossStageFusion(width, width, 3, rngs=rngs, bias=True) for width in upper if fused]
        )

    def __call__(
        self, x: Features, earlier: Sequence[tuple[Resized, Resized]] = ()
    ) -> tuple[Features, list[tuple[Resized, Resized]]]:
        """Return the result, and what the encoder and the decoder had above the lowest level."""
        skips = []
        for level, halve in enumerate(self.halve):
            x = self.encoder[level](x)
            if self.fusions:
                x = self.fusions[level](x, *earlier[level])
            skips.append(x)
            x = halve(x)
        x = self.encoder[-1](x)
        features = []
        for level in reversed(range(len(skips))):
            x = self.decoder[level](x, skips[level])
            features.append((skips[level], x))
        return x, features[::-1]


@register_network("hinet")
class HINet(nnx.Module):
    """HINet: two U-nets that correct a linear guess, on the image mirrored out to a multiple of 16.

    The defaults are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width at full resolution. It doubles at each coarser level.
        levels: The number of resolutions.
        dtype: The type of the U-nets' activations. Weights and the output are always float32.

    Example:
        >>> network = HINet(3, 5, rngs=nnx.Rngs(0), channels=4, levels=2)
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
        levels: int = 4,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, levels=levels)
        widths = [channels * 2**level for level in range(levels)]
        self.dtype = jnp.dtype(dtype)
        self.multiple = max(_MULTIPLE, 2 ** (levels - 1))
        self.first = Conv(inputs, bands, 3, rngs=rngs, bias=False)
        self.stems = nnx.List([Conv(bands, channels, 3, rngs=rngs) for _ in range(2)])
        self.stages = nnx.List([UNet(widths, rngs=rngs, fused=fused) for fused in (False, True)])
        self.attention = SupervisedAttention(channels, bands, 3, rngs=rngs, bias=True)
        self.join = Conv(2 * channels, channels, 1, rngs=rngs)
        self.output = Conv(channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves the linear guess."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(mirror_to_multiple(image, self.multiple), EXACT)
        guess = first.astype(self.dtype)
        x, features = self.stages[0](self.stems[0](guess))
        x = self.join(jnp.concatenate([self.stems[1](guess), self.attention(x, guess)], -1))
        x, _ = self.stages[1](x, features)
        return crop_like(first + self.output(x.astype(first.dtype), EXACT), image)
