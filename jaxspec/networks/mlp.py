"""A network that sees each pixel alone."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs
from jaxspec.networks.registration import check_sizes, register_network


@register_network("mlp", spatial=False, spatial_sharding=True)
class MLP(nnx.Module):
    """Hidden GELU layers, applied to each pixel alone.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of the hidden layers.
        layers: The number of hidden layers.
        dtype: Has no effect. With no float32 skip round them, the layers must all be float32.

    Example:
        >>> network = MLP(3, 5, rngs=nnx.Rngs(0), channels=4)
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
        layers: int = 2,
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, layers=layers)
        widths = [inputs] + [channels] * (layers - 1)
        self.hidden = nnx.List([Conv(width, channels, 1, rngs=rngs) for width in widths])
        self.output = Conv(channels, bands, 1, rngs=rngs)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, x: Features) -> Outputs:
        for layer in self.hidden:
            x = jax.nn.gelu(layer(x, EXACT))
        return self.output(x, EXACT)
