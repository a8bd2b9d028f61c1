"""HSCNN-R, the residual network of "HSCNN+" (Shi et al., 2018)."""

from dataclasses import dataclass

from flax import nnx
from jax.nn import relu
from numpy.random import Generator

from jaxspec.networks.layers import EXACT, Chain, Compute, Conv, Features, Network, Outputs


@dataclass(frozen=True)
class Architecture:
    """The sizes of an HSCNN-R."""

    channels: int
    blocks: int


class ResidualBlock(nnx.Module):
    """3x3, ReLU, 3x3, add the input, ReLU."""

    def __init__(self, channels: int, compute: Compute, rng: Generator) -> None:
        self.first = Conv(channels, channels, 3, compute, rng)
        self.second = Conv(channels, channels, 3, compute, rng)

    def __call__(self, x: Features) -> Features:
        return relu(x + self.second(relu(self.first(x))))


class HSCNNR(Network):
    """Residual blocks inside one long skip."""

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        self.dtype = compute.dtype
        self.first = Conv(inputs, arch.channels, 3, compute, rng)
        self.blocks = Chain(
            lambda: ResidualBlock(arch.channels, compute, rng), arch.blocks, compute
        )
        self.middle = Conv(arch.channels, arch.channels, 3, compute, rng)
        self.output = Conv(arch.channels, bands, 3, compute, rng)

    def __call__(self, rgb: Features) -> Outputs:
        first = self.first(rgb, EXACT)
        deep = self.middle(self.blocks(first.astype(self.dtype))[-1])
        return self.output(relu(first + deep.astype(first.dtype)), EXACT)
