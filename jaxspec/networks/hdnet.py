"""HDNet, the high-resolution dual-domain network (Hu et al., 2022), as MST++'s zoo has it.

The zoo trains it without the paper's loss in the frequency domain.
"""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.errors import InputError
from jaxspec.networks.edsr import ResidualBlock
from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Outputs, uniform_parameter
from jaxspec.networks.registration import check_sizes, register_network
from jaxspec.networks.restoration import global_mean

GROUPS = 4
"""Into which the channels are split, each for its own `GroupAttention`."""

_PIXELS = (1, 2)
# The authors' momentum is 0.9, which in PyTorch is the weight of the new batch, not of the old.
_batch_norm = partial(nnx.BatchNorm, momentum=0.1, epsilon=1e-5, use_fast_variance=False)


def _he_projection(inputs: int, outputs: int, *, rngs: nnx.Rngs) -> Conv:
    conv = Conv(inputs, outputs, 1, rngs=rngs, bias=False)
    conv.draw_normal((2 / inputs) ** 0.5, rngs=rngs)
    return conv


class SpatialSpectralAttention(nnx.Module):
    """Scales the features by the sum of a gate for each channel and a gate for each pixel."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        half = channels // 2
        self.score = _he_projection(channels, 1, rngs=rngs)
        self.value = _he_projection(channels, half, rngs=rngs)
        self.restore = Conv(half, channels, 1, rngs=rngs, bias=False)
        self.query = _he_projection(channels, half, rngs=rngs)
        self.key = _he_projection(channels, half, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        # The projections are linear, so they can follow the pooling and act on one pixel.
        pooled = (jax.nn.softmax(self.score(x), _PIXELS) * x).sum(_PIXELS, keepdims=True)
        channel_gates = jax.nn.sigmoid(self.restore(self.value(pooled)))
        scores = (self.query(global_mean(x)) * self.key(x)).sum(-1, keepdims=True)
        pixel_gates = jax.nn.sigmoid(jax.nn.softmax(scores, _PIXELS))
        return x * (channel_gates + pixel_gates)


class GroupAttention(nnx.Module):
    """Strengthens the pixels that stand out in a group of channels, by a softmax over the image."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        # A depthwise 1x1.
        self.gain = uniform_parameter((channels,), 1.0, rngs=rngs)
        self.shift = uniform_parameter((channels,), 1.0, rngs=rngs)
        self.norm = _batch_norm(channels, rngs=rngs)
        self.score = Conv(channels, 1, 1, rngs=rngs)
        self.score_norm = _batch_norm(1, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        y = jax.nn.relu(self.norm(x * self.gain[None, None, None] + self.shift[None, None, None]))
        y = nnx.max_pool(y, (3, 3), padding=((1, 1), (1, 1)))
        scores = jax.nn.relu(self.score_norm(self.score(y)))
        return x + x * jax.nn.softmax(scores, _PIXELS)


@register_network("hdnet")
class HDNet(nnx.Module):
    """HDNet: residual blocks at full resolution inside one long skip, with attention halfway.

    It has BatchNorm, so call ``eval()`` before predicting. The defaults are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width, a multiple of 4.
        blocks_before: Residual blocks before the attention.
        blocks_after: Residual blocks after it.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = HDNet(3, 5, rngs=nnx.Rngs(0), channels=8, blocks_before=1, blocks_after=1)
        >>> network.eval()
        >>> nnx.eval_shape(lambda: network(jnp.ones((1, 7, 8, 3)))).shape
        (1, 7, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 48,
        blocks_before: int = 32,
        blocks_after: int = 31,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks_before=blocks_before, blocks_after=blocks_after)
        if channels % GROUPS:
            raise InputError(f"network.channels must be a multiple of {GROUPS}, not {channels}")
        block = partial(ResidualBlock, channels, rngs=rngs)
        self.dtype = jnp.dtype(dtype)
        self.first = Conv(inputs, channels, 3, rngs=rngs)
        self.before = Chain(block, blocks_before)
        self.attention = SpatialSpectralAttention(channels, rngs=rngs)
        self.groups = nnx.List(
            [GroupAttention(channels // GROUPS, rngs=rngs) for _ in range(GROUPS)]
        )
        self.after = Chain(block, blocks_after)
        self.middle = Conv(channels, channels, 3, rngs=rngs)
        self.output = Conv(channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(image, EXACT)
        # A softmax over a whole image is too fine for bfloat16.
        x = self.before(first.astype(self.dtype))[-1].astype(first.dtype)
        parts = jnp.split(self.attention(x), GROUPS, -1)
        x = jnp.concatenate([group(y) for group, y in zip(self.groups, parts, strict=True)], -1)
        deep = self.middle(self.after(x.astype(self.dtype))[-1])
        return self.output(first + deep.astype(first.dtype), EXACT)
