"""MST++, the multi-stage spectral-wise transformer (Cai et al., 2022), which won NTIRE 2022."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.networks.depthwise import Depthwise
from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, parameter, uniform_parameter
from jaxspec.networks.registration import check_choice, check_sizes, register_network
from jaxspec.networks.resampling import Resized, crop_like, mirror_to_multiple, strided_windows
from jaxspec.networks.transformer import attend_channels, gelu, layer_norm

_conv = partial(Conv, bias=False)


def padding_multiple(levels: int) -> int:
    """Return the multiple to which sides are padded: the authors' 8, or what ``levels`` need."""
    return max(8, 2**levels)


class SpectralAttention(nnx.Module):
    """Attention among the channels of each head, with a convolution of the values for position."""

    def __init__(self, channels: int, heads: int, *, rngs: nnx.Rngs) -> None:
        self.query = _conv(channels, channels, 1, rngs=rngs)
        self.key = _conv(channels, channels, 1, rngs=rngs)
        self.value = _conv(channels, channels, 1, rngs=rngs)
        self.scales = parameter(np.ones(heads))
        self.output = Conv(channels, channels, 1, rngs=rngs)
        self.position = nnx.List([Depthwise(channels, rngs=rngs) for _ in range(2)])

    def draw_normal(self, *, rngs: nnx.Rngs) -> None:
        """Draw the linear layers anew, as MST++'s authors do."""
        for layer in (self.query, self.key, self.value, self.output):
            layer.draw_normal(0.02, rngs=rngs)

    def __call__(self, x: Features, guidance: Features | None = None) -> Features:
        values = self.value(x)
        guided = values if guidance is None else values * guidance
        # The authors' "key" chooses the mixture, which is a query's part.
        mixed = attend_channels(self.key(x), self.query(x), guided, self.scales[...])
        return self.output(mixed) + self.position[1](gelu(self.position[0](values)))


class Block(nnx.Module):
    """`SpectralAttention`, then a normalised feed-forward network, each added to its input."""

    def __init__(self, bands: int, heads: int, expansion: int, *, rngs: nnx.Rngs) -> None:
        channels = heads * bands
        wide = expansion * channels
        self.attention = SpectralAttention(channels, heads, rngs=rngs)
        self.gain = parameter(np.ones(channels))
        self.shift = parameter(np.zeros(channels))
        self.widen = _conv(channels, wide, 1, rngs=rngs)
        self.spread = Depthwise(wide, rngs=rngs)
        self.narrow = _conv(wide, channels, 1, rngs=rngs)

    def __call__(self, x: Features, guidance: Features | None = None) -> Features:
        """Apply the block. MST-L gives ``guidance``, which multiplies the attention's values."""
        x += self.attention(x, guidance)
        y = gelu(self.widen(layer_norm(x, self.gain, self.shift)))
        return x + self.narrow(gelu(self.spread(y)))


class Halve(nnx.Module):
    """A 4x4 of stride 2 that doubles the channels, as a 1x1 over the 16 pixels of each window."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.conv = _conv(16 * channels, 2 * channels, 1, rngs=rngs)

    def __call__(self, x: Features) -> Resized:
        return self.conv(strided_windows(x))


class Double(nnx.Module):
    """A transposed 2x2 down to ``channels``, joined with the skip by a 1x1."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.conv = _conv(2 * channels, 4 * channels, 1, rngs=rngs)
        self.bias = parameter(np.zeros(channels))
        self.join = _conv(2 * channels, channels, 1, rngs=rngs)

    def draw_as_pytorch(self, *, rngs: nnx.Rngs) -> None:
        """Draw the transposed 2x2 anew as PyTorch does, with the fan-in of its outputs."""
        bound = self.conv.kernel.shape[-1] ** -0.5
        self.conv.kernel = uniform_parameter(self.conv.kernel.shape, bound, rngs=rngs)
        self.bias = uniform_parameter(self.bias.shape, bound, rngs=rngs)

    def __call__(self, x: Resized, skip: Features) -> Features:
        squares = self.conv(x).reshape(*x.shape[:3], 2, 2, -1).swapaxes(2, 3).reshape(skip.shape)
        doubled = squares + self.bias[None, None, None].astype(x.dtype)
        return self.join(jnp.concatenate([doubled, skip], -1))


class Stage(nnx.Module):
    """A U-net of blocks, with twice the heads at each level. It returns a correction."""

    def __init__(self, bands: int, levels: int, expansion: int, *, rngs: nnx.Rngs) -> None:
        heads_down = [2**level for level in range(levels)]
        heads_up = heads_down[::-1]
        self.first = _conv(bands, bands, 3, rngs=rngs)
        self.last = _conv(bands, bands, 3, rngs=rngs)
        self.down = nnx.List([Block(bands, heads, expansion, rngs=rngs) for heads in heads_down])
        self.halve = nnx.List([Halve(heads * bands, rngs=rngs) for heads in heads_down])
        self.bottom = Block(bands, 2**levels, expansion, rngs=rngs)
        self.double = nnx.List([Double(heads * bands, rngs=rngs) for heads in heads_up])
        self.up = nnx.List([Block(bands, heads, expansion, rngs=rngs) for heads in heads_up])

    def draw_as_authors(self, *, rngs: nnx.Rngs) -> None:
        """Draw anew the layers that the authors start in another way than `Conv` does."""
        for block in (*self.down, self.bottom, *self.up):
            block.attention.draw_normal(rngs=rngs)
        for double in self.double:
            double.draw_as_pytorch(rngs=rngs)

    def __call__(self, x: Features) -> Features:
        x = self.first(x)
        skips = []
        for block, halve in zip(self.down, self.halve, strict=True):
            skips.append(block(x))
            x = halve(skips[-1])
        x = self.bottom(x)
        for double, block in zip(self.double, self.up, strict=True):
            x = block(double(x, skips.pop()))
        return self.last(x)


@register_network("mstpp")
class MSTPlusPlus(nnx.Module):
    """MST++: stages inside one long skip, on the image mirrored out to a multiple of 8.

    Its width is the number of bands. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        stages: The number of U-nets.
        levels: How often a stage halves the image.
        expansion: By which the feed-forward layers widen.
        initialisation: ``uniform`` draws every layer by its fan-in. ``normal`` is the authors',
            where the attention's linear layers are normal with a deviation of 0.02.
        dtype: The type of the stages' activations. Weights and the output are always float32.

    Example:
        >>> network = MSTPlusPlus(3, 5, rngs=nnx.Rngs(0), stages=1, levels=1)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        stages: int = 3,
        levels: int = 2,
        expansion: int = 4,
        initialisation: str = "uniform",
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(stages=stages, levels=levels, expansion=expansion)
        check_choice("initialisation", initialisation, ("uniform", "normal"))
        self.dtype = jnp.dtype(dtype)
        self.multiple = padding_multiple(levels)
        self.first = _conv(inputs, bands, 3, rngs=rngs)
        self.stages = nnx.List([Stage(bands, levels, expansion, rngs=rngs) for _ in range(stages)])
        self.output = _conv(bands, bands, 3, rngs=rngs)
        if initialisation == "normal":
            for stage in self.stages:
                stage.draw_as_authors(rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves what the long skip brings."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        x = first = self.first(mirror_to_multiple(image, self.multiple), EXACT)
        for stage in self.stages:
            x += stage(x.astype(self.dtype)).astype(x.dtype)
        return crop_like(first + self.output(x, EXACT), image)
