"""EDSR, the enhanced deep residual network (Lim et al., 2017), without its upsampler."""

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Outputs
from jaxspec.networks.registration import check_sizes, register_network


class ResidualBlock(nnx.Module):
    """3x3, ReLU, 3x3, add the input."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv(channels, channels, 3, rngs=rngs)
        self.second = Conv(channels, channels, 3, rngs=rngs)

    def __call__(self, x: Features) -> Features:
        return x + self.second(relu(self.first(x)))


@register_network("edsr", spatial_sharding=True)
class EDSR(nnx.Module):
    """EDSR: residual blocks inside one long skip. The defaults are those of MST++'s zoo.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of every feature map.
        blocks: The number of residual blocks.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = EDSR(3, 5, rngs=nnx.Rngs(0), channels=4, blocks=1)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 64,
        blocks: int = 32,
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
        return self.output(first + deep.astype(first.dtype), EXACT)
