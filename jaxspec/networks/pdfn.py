"""PDFN, the pixel-aware deep function-mixture network (Zhang et al., 2020)."""

from dataclasses import dataclass
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.nn import relu
from numpy.random import Generator

from jaxspec.networks.layers import EXACT, Compute, Conv, Features, Network, Outputs

_SIZES = (3, 7, 11)


@dataclass(frozen=True)
class Architecture:
    """The sizes of a PDFN."""

    channels: int
    stages: int


class Mixture(nnx.Module):
    """Branches of three kernel sizes, summed with weights that each pixel chooses."""

    def __init__(
        self, inputs: int, width: int, outputs: int, compute: Compute, rng: Generator
    ) -> None:
        self.firsts = nnx.List([Conv(inputs, width, size, compute, rng) for size in _SIZES])
        self.seconds = nnx.List([Conv(width, outputs, size, compute, rng) for size in _SIZES])
        widths = (inputs, *[width] * 4, len(_SIZES))
        self.mixer = nnx.List(
            [Conv(a, b, 3, compute, rng, bias=False) for a, b in pairwise(widths)]
        )

    def __call__(self, x: Features) -> Outputs:
        logits = self.mixer[0](x)
        for conv in self.mixer[1:]:
            logits = conv(relu(logits))
        # Sigmoids over their sum, in a form that never divides 0 by 0.
        shares = jax.nn.softmax(jax.nn.log_sigmoid(logits))
        pairs = zip(self.firsts, self.seconds, strict=True)
        branches = [shares[..., i, None] * b(relu(a(x))) for i, (a, b) in enumerate(pairs)]
        return sum(branches[1:], branches[0])


class PDFN(Network):
    """Mixture blocks that correct RGB interpolated to the bands."""

    def __init__(
        self, inputs: int, bands: int, arch: Architecture, compute: Compute, rng: Generator
    ) -> None:
        c, self.bands, self.dtype = arch.channels, bands, compute.dtype
        self.first = Conv(bands + inputs - 3, c, 3, compute, rng, bias=False)
        self.leads = nnx.List([Conv(c, c, 3, compute, rng, bias=False) for _ in range(arch.stages)])
        self.stages = nnx.List([Mixture(c, c, c, compute, rng) for _ in range(arch.stages)])
        self.fuse = Mixture(arch.stages * c, c, c, compute, rng)
        self.last = Mixture(c, c, bands, compute, rng)

    def silence(self) -> None:
        """Make the correction start at zero."""
        for conv in self.last.seconds:
            conv.zeroed()

    def __call__(self, rgb: Features) -> Outputs:
        # Blue stands at the first band, green in the middle and red at the last.
        places = np.linspace(2, 0, self.bands)
        spread = np.maximum(0, 1 - abs(places - np.arange(3)[:, None])).astype(np.float32)
        guess = jnp.matmul(rgb[..., :3], spread, precision=EXACT)
        x = self.first(jnp.concatenate([guess, rgb[..., 3:]], -1), EXACT).astype(self.dtype)
        maps = []
        for lead, stage in zip(self.leads, self.stages, strict=True):
            x = stage(relu(lead(x)))
            maps.append(x)
        return guess + self.last(self.fuse(jnp.concatenate(maps, -1)).astype(guess.dtype))
