"""PDFN, the pixel-aware deep function-mixture network (Zhang et al., 2020)."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.nn import relu
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, draw_he_by_fan_out
from jaxspec.networks.registration import check_choice, check_sizes, register_network

_SIZES = (3, 7, 11)


class Mixture(nnx.Module):
    """Branches of three kernel sizes, summed with weights that each pixel chooses."""

    def __init__(self, inputs: int, width: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.firsts = nnx.List([Conv(inputs, width, size, rngs=rngs) for size in _SIZES])
        self.seconds = nnx.List([Conv(width, outputs, size, rngs=rngs) for size in _SIZES])
        widths = (inputs, width, width, width, width, len(_SIZES))
        self.mixer = nnx.List(
            [Conv(before, after, 3, rngs=rngs, bias=False) for before, after in pairwise(widths)]
        )

    def __call__(self, x: Features) -> Outputs:
        logits = self.mixer[0](x)
        for conv in self.mixer[1:]:
            logits = conv(relu(logits))
        # Sigmoids over their sum, in a form that never divides 0 by 0.
        weights = jax.nn.softmax(jax.nn.log_sigmoid(logits))
        branches = [
            weights[..., index, None] * second(relu(first(x)))
            for index, (first, second) in enumerate(zip(self.firsts, self.seconds, strict=True))
        ]
        return sum(branches[1:], branches[0])


@register_network("pdfn", spatial_sharding=True)
class PDFN(nnx.Module):
    """PDFN: mixture blocks that correct RGB interpolated to the bands.

    The first three channels, or all if there are fewer, are taken to run from red to blue and are
    interpolated. Any others enter beside the result. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: The width of every feature map.
        stages: The number of mixture blocks before the two that fuse them.
        initialisation: ``uniform`` is PyTorch's default. ``he`` is the authors', which is normal
            with a variance of 2 / fan-out.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = PDFN(3, 5, rngs=nnx.Rngs(0), channels=2, stages=1)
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
        stages: int = 2,
        initialisation: str = "uniform",
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, stages=stages)
        check_choice("initialisation", initialisation, ("uniform", "he"))
        self.bands = bands
        self.colours = min(inputs, 3)
        self.dtype = jnp.dtype(dtype)
        self.first = Conv(bands + inputs - self.colours, channels, 3, rngs=rngs, bias=False)
        self.leads = nnx.List(
            [Conv(channels, channels, 3, rngs=rngs, bias=False) for _ in range(stages)]
        )
        self.stages = nnx.List(
            [Mixture(channels, channels, channels, rngs=rngs) for _ in range(stages)]
        )
        self.fuse = Mixture(stages * channels, channels, channels, rngs=rngs)
        self.last = Mixture(channels, channels, bands, rngs=rngs)
        if initialisation == "he":
            draw_he_by_fan_out(self, rngs=rngs)

    def zero_output(self) -> None:
        """Set the correction to zero, which leaves the interpolated input."""
        for conv in self.last.seconds:
            conv.zero_output()

    def __call__(self, image: Features) -> Outputs:
        # Blue stands at the first band, green in the middle and red at the last.
        places = np.linspace(self.colours - 1, 0, self.bands)
        distances = abs(places - np.arange(self.colours)[:, None])
        interpolation = np.maximum(0, 1 - distances).astype(np.float32)
        guess = jnp.matmul(image[..., : self.colours], interpolation, precision=EXACT)
        x = jnp.concatenate([guess, image[..., self.colours :]], -1)
        x = self.first(x, EXACT).astype(self.dtype)
        maps = []
        for lead, stage in zip(self.leads, self.stages, strict=True):
            x = stage(relu(lead(x)))
            maps.append(x)
        return guess + self.last(self.fuse(jnp.concatenate(maps, -1)).astype(guess.dtype))
