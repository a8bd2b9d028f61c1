"""HSCNN-R, the residual network of "HSCNN+" (Shi et al., 2018)."""

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jax.typing import DTypeLike

from jaxspec.networks.edsr import ResidualBlock
from jaxspec.networks.layers import EXACT, Chain, Conv, Features, Outputs, draw_he_by_fan_out
from jaxspec.networks.registration import check_choice, check_sizes, register_network


class RectifiedBlock(ResidualBlock):
    """3x3, ReLU, 3x3, add the input, ReLU."""

    def __call__(self, x: Features) -> Features:
        return relu(super().__call__(x))


@register_network("hscnn_r", spatial_sharding=True)
class HSCNNR(nnx.Module):
    """HSCNN-R: residual blocks inside one long skip. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of every feature map.
        blocks: The number of residual blocks.
        initialisation: ``uniform`` is PyTorch's default. ``he`` is the authors', which is normal
            with a variance of 2 / fan-out.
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
        initialisation: str = "uniform",
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks=blocks)
        check_choice("initialisation", initialisation, ("uniform", "he"))
        self.dtype = jnp.dtype(dtype)
        self.first = Conv(inputs, channels, 3, rngs=rngs)
        self.blocks = Chain(lambda: RectifiedBlock(channels, rngs=rngs), blocks)
        self.middle = Conv(channels, channels, 3, rngs=rngs)
        self.output = Conv(channels, bands, 3, rngs=rngs)
        if initialisation == "he":
            draw_he_by_fan_out(self, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        first = self.first(image, EXACT)
        deep = self.middle(self.blocks(first.astype(self.dtype))[-1])
        return self.output(relu(first + deep.astype(first.dtype)), EXACT)
