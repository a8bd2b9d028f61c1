"""HSCNN-R, the residual network of "HSCNN+" (Shi et al., 2018)."""

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Outputs
from jaxspec.networks.registration import check_sizes, register_network


class ResidualBlock(nnx.Module):
    """3x3, ReLU, 3x3, add the input, ReLU."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv(channels, channels, 3, rngs=rngs)
        self.second = Conv(channels, channels, 3, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        return relu(x + self.second(relu(self.first(x))))


@register_network("hscnn_r", spatial_sharding=True)
class HSCNNR(nnx.Module):
    """HSCNN-R: residual blocks inside one long skip. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of every feature map.
        blocks: The number of residual blocks.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = HSCNNR(3, 5, rngs=nnx.Rngs(0), channels=4, blocks=1)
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
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks=blocks)
        self.dtype = jnp.dtype(dtype)
        self.first = Conv(inputs, channels, 3, rngs=rngs)
        self.blocks = Chain(lambda: ResidualBlock(channels, rngs=rngs), blocks)
        self.middle = Conv(channels, channels, 3, rngs=rngs)
        self.output = Conv(channels, bands, 3, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(image, EXACT)
        deep = self.middle(self.blocks(first.astype(self.dtype))[-1])
        return self.output(relu(first + deep.astype(first.dtype)), EXACT)
