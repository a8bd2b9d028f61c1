"""MST++, the multi-stage spectral-wise transformer (Cai et al., 2022), which won NTIRE 2022."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, parameter, uniform_parameter
from jaxspec.networks.registration import check_sizes, register_network

_conv = partial(Conv, bias=False)
_gelu = partial(jax.nn.gelu, approximate=False)
_MULTIPLE = 8
_Scaled = Float[Array, "batch _ _ outputs"]


class Depthwise(nnx.Module):
    """A 3x3 on each channel alone, as nine shifted products, which fuse on any device."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = uniform_parameter((9, channels), 1 / 3, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        _, height, width, _ = x.shape
        taps = self.kernel[...].astype(x.dtype)
        padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(3, 3)]
        terms = [window * tap[None, None, None] for window, tap in zip(windows, taps, strict=True)]
        return sum(terms[1:], terms[0])


class SpectralAttention(nnx.Module):
    """Attention among the channels of each head, with a convolution of the values for position."""

    def __init__(self, channels: int, heads: int, *, rngs: nnx.Rngs) -> None:
        self.query = _conv(channels, channels, 1, rngs=rngs)
        self.key = _conv(channels, channels, 1, rngs=rngs)
        self.value = _conv(channels, channels, 1, rngs=rngs)
        self.scales = parameter(np.ones(heads))
        self.output = Conv(channels, channels, 1, rngs=rngs)
        self.position = nnx.List([Depthwise(channels, rngs=rngs) for _ in range(2)])

    def __call__(self, x: Features) -> Features:
        scales = self.scales[...]
        heads = len(scales)
        by_head = (len(x), -1, heads, x.shape[-1] // heads)
        values = self.value(x)
        queries = _unit_length(self.query(x).astype(jnp.float32).reshape(by_head))
        keys = _unit_length(self.key(x).astype(jnp.float32).reshape(by_head))
        scores = jnp.einsum("bnhk,bnhq,h->bhkq", keys, queries, scales)
        weights = jax.nn.softmax(scores).astype(x.dtype)
        mixed = jnp.einsum("bhkq,bnhq->bnhk", weights, values.reshape(by_head)).reshape(x.shape)
        return self.output(mixed) + self.position[1](_gelu(self.position[0](values)))


def _unit_length(
    x: Float[Array, "batch pixels heads depth"],
) -> Float[Array, "batch pixels heads depth"]:
    """Scale each channel to length 1 over the pixels."""
    return x * jax.lax.rsqrt((x * x).sum(1, keepdims=True) + 1e-24)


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

    def __call__(self, x: Features) -> Features:
        x += self.attention(x)
        y = jax.nn.standardize(x.astype(jnp.float32), epsilon=1e-5)
        y = y * self.gain[None, None, None] + self.shift[None, None, None]
        y = _gelu(self.widen(y.astype(x.dtype)))
        return x + self.narrow(_gelu(self.spread(y)))


class Halve(nnx.Module):
    """A 4x4 of stride 2 that doubles the channels, as a 1x1 over the 16 pixels of each window."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.conv = _conv(16 * channels, 2 * channels, 1, rngs=rngs)

    def __call__(self, x: Features) -> _Scaled:
        _, height, width, _ = x.shape
        padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = [padded[:, i : i + height : 2, j : j + width : 2] for i, j in np.ndindex(4, 4)]
        return self.conv(jnp.concatenate(windows, -1))


class Double(nnx.Module):
    """A transposed 2x2 down to ``channels``, joined with the skip by a 1x1."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.conv = _conv(2 * channels, 4 * channels, 1, rngs=rngs)
        self.bias = parameter(np.zeros(channels))
        self.join = _conv(2 * channels, channels, 1, rngs=rngs)

    def __call__(self, x: _Scaled, skip: Features) -> Features:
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
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(stages=stages, levels=levels, expansion=expansion)
        self.dtype = jnp.dtype(dtype)
        self.multiple = max(_MULTIPLE, 2**levels)
        self.first = _conv(inputs, bands, 3, rngs=rngs)
        self.stages = nnx.List([Stage(bands, levels, expansion, rngs=rngs) for _ in range(stages)])
        self.output = _conv(bands, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero, which leaves what the long skip brings."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        _, height, width, _ = image.shape
        padding = [(0, 0), (0, -height % self.multiple), (0, -width % self.multiple), (0, 0)]
        x = first = self.first(jnp.pad(image, padding, "reflect"), EXACT)
        for stage in self.stages:
            x += stage(x.astype(self.dtype)).astype(x.dtype)
        return (first + self.output(x, EXACT))[:, :height, :width]
