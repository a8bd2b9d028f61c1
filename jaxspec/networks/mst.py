"""MST, the mask-guided spectral-wise transformer (Cai et al., 2022), as MST++'s zoo has it.

MST was made for coded-aperture cameras. RGB has no mask, so a convolution of the image stands in.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.networks.depthwise import Depthwise
from jaxspec.networks.layers import EXACT, Conv, Features, Outputs
from jaxspec.networks.mstpp import Block, padding_multiple
from jaxspec.networks.registration import check_size_per_level, check_sizes, register_network
from jaxspec.networks.resampling import StridedConv, TransposedConv, crop_like, mirror_to_multiple

_conv = partial(Conv, bias=False)
_leaky_relu = partial(jax.nn.leaky_relu, negative_slope=0.1)


class Guide(nnx.Module):
    """From the mask's features, a factor for each pixel and channel of one block's values."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv(channels, channels, 1, rngs=rngs)
        self.second = Conv(channels, channels, 1, rngs=rngs)
        self.spread = Depthwise(channels, 5, rngs=rngs, bias=True)

    def __call__(self, mask: Features) -> Features:
        mask = self.first(mask)
        return mask * (1 + jax.nn.sigmoid(self.spread(self.second(mask))))


class GuidedBlocks(nnx.Module):
    """MST++'s blocks in a row, each with a `Guide`.

    Each image is guided by its own mask. The zoo's code gives a whole batch the first image's,
    which is the same for the batches of one on which it scores.
    """

    def __init__(
        self, bands: int, heads: int, count: int, expansion: int, *, rngs: nnx.Rngs
    ) -> None:
        self.guides = nnx.List([Guide(heads * bands, rngs=rngs) for _ in range(count)])
        self.blocks = nnx.List([Block(bands, heads, expansion, rngs=rngs) for _ in range(count)])

    def __call__(self, x: Features, mask: Features) -> Features:
        for guide, block in zip(self.guides, self.blocks, strict=True):
            x = block(x, guide(mask))
        return x


class Level(nnx.Module):
    """The layers of the U-net at one resolution, above the lowest."""

    def __init__(
        self, bands: int, heads: int, count: int, expansion: int, *, rngs: nnx.Rngs
    ) -> None:
        channels = heads * bands
        self.encoder = GuidedBlocks(bands, heads, count, expansion, rngs=rngs)
        self.halve = StridedConv(channels, 2 * channels, rngs=rngs)
        self.halve_mask = StridedConv(channels, 2 * channels, rngs=rngs)
        self.double = TransposedConv(2 * channels, channels, 2, rngs=rngs)
        self.join = _conv(2 * channels, channels, 1, rngs=rngs)
        self.decoder = GuidedBlocks(bands, heads, count, expansion, rngs=rngs)


@register_network("mst")
class MST(nnx.Module):
    """MST: one U-net of guided blocks, on the image mirrored out to a multiple of 8.

    Its width is the number of bands, doubled at each level. The defaults are the zoo's MST-L.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        blocks: The number of blocks at each resolution, from the full one down. All but the lowest
            have as many again on the way up.
        expansion: By which the feed-forward layers widen.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = MST(3, 5, rngs=nnx.Rngs(0), blocks=(1, 1))
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        blocks: Sequence[int] = (4, 7, 5),
        expansion: int = 4,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_size_per_level("blocks", blocks)
        check_sizes(expansion=expansion)
        *upper, lowest = blocks
        self.dtype = jnp.dtype(dtype)
        self.mask = _conv(inputs, bands, 3, rngs=rngs)
        self.first = _conv(inputs, bands, 3, rngs=rngs)
        self.levels = nnx.List(
            [Level(bands, 2**depth, n, expansion, rngs=rngs) for depth, n in enumerate(upper)]
        )
        self.bottom = GuidedBlocks(bands, 2 ** len(upper), lowest, expansion, rngs=rngs)
        self.output = _conv(bands, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves what the long skip brings."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        padded = mirror_to_multiple(image, padding_multiple(len(self.levels)))
        first = _leaky_relu(self.first(padded, EXACT))
        mask = _leaky_relu(self.mask(padded, EXACT)).astype(self.dtype)
        x = first.astype(self.dtype)
        skips = []
        for level in self.levels:
            x = level.encoder(x, mask)
            skips.append((level, x, mask))
            x, mask = level.halve(x), level.halve_mask(mask)
        x = self.bottom(x, mask)
        for level, skip, mask in reversed(skips):
            x = level.join(jnp.concatenate([level.double(x), skip], -1))
            x = level.decoder(x, mask)
        return crop_like(first + self.output(x.astype(first.dtype), EXACT), image)
