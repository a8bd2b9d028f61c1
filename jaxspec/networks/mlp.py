"""A network that sees each pixel alone."""

from dataclasses import dataclass

import jax
from flax import nnx
from numpy.random import Generator

from jaxspec.networks.layers import EXACT, Compute, Conv, Features, Network, Outputs


@dataclass(frozen=True)
class Architecture:
    """The width and the number of the hidden layers."""

    channels: int = 64
    layers: int = 2


class PixelNetwork(Network):
    """Hidden GELU layers, in float32."""

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        sizes = [inputs, *[arch.channels] * (arch.layers - 1)]
        self.hidden = nnx.List([Conv(size, arch.channels, 1, compute, rng) for size in sizes])
        self.output = Conv(arch.channels, bands, 1, compute, rng)

    def __call__(self, x: Features) -> Outputs:
        for layer in self.hidden:
            x = jax.nn.gelu(layer(x, EXACT))
        return self.output(x, EXACT)
