"""HSCNN-D, the dense network of "HSCNN+" (Shi et al., 2018), which won NTIRE 2018."""

import math
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jax.typing import DTypeLike

from jaxspec.networks.layers import EXACT, Conv, Features, Outputs, convolutions_in
from jaxspec.networks.registration import check_choice, check_sizes, register_network

_ConvBuilder = Callable[[int, int, int], Conv]


class Fork(nnx.Module):
    """Two parallel paths of a 3x3 and a 1x1, whose four maps are joined."""

    def __init__(self, conv: _ConvBuilder, inputs: int, wide: int, narrow: int) -> None:
        self.wide = nnx.List([conv(inputs, wide, 3) for _ in range(2)])
        self.narrow = nnx.List([conv(wide, narrow, 1) for _ in range(2)])

    def __call__(self, x: Features) -> Outputs:
        wide = [relu(conv(x)) for conv in self.wide]
        narrow = [relu(conv(one)) for conv, one in zip(self.narrow, wide, strict=True)]
        return jnp.concatenate([*wide, *narrow], -1)


class DenseBlock(nnx.Module):
    """A 1x1, a `Fork` and a 1x1, whose result is appended to the input."""

    def __init__(self, conv: _ConvBuilder, inputs: int, growth: int) -> None:
        narrow = max(1, growth // 2)
        self.first = conv(inputs, 4 * growth, 1)
        self.fork = Fork(conv, 4 * growth, growth, narrow)
        self.last = conv(2 * (growth + narrow), growth, 1)

    def __call__(self, x: Features) -> Outputs:
        forked = self.fork(relu(self.first(x)))
        return jnp.concatenate([x, relu(self.last(forked))], -1)


class Tower(nnx.Module):
    """A stem and its dense blocks."""

    def __init__(
        self, conv: _ConvBuilder, inputs: int, growth: int, blocks: int, *, dtype: DTypeLike
    ) -> None:
        self.dtype = jnp.dtype(dtype)
        self.stem = Fork(conv, inputs, growth, growth)
        self.blocks = nnx.List(
            [DenseBlock(conv, (4 + index) * growth, growth) for index in range(blocks)]
        )

    def __call__(self, image: Features) -> Outputs:
        stem = self.stem(image)
        x = stem.astype(self.dtype)
        for block in self.blocks:
            x = block(x)
        # The stem's maps reach the output unrounded.
        return jnp.concatenate([stem, x[..., stem.shape[-1] :].astype(stem.dtype)], -1)


@register_network("hscnn_d", spatial_sharding=True)
class HSCNND(nnx.Module):
    """HSCNN-D: densely connected towers, joined by one 1x1. The defaults are the paper's.

    Args:
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights.
        channels: What each block adds. The stem gives four times as many, and so does a block's
            first 1x1.
        blocks: The number of dense blocks in a tower.
        towers: The number of towers.
        bias: Whether the convolutions have biases. Those of the HSCNN+ in MST++'s zoo have none.
        initialisation: ``uniform`` is PyTorch's default. ``he`` is the authors', which is truncated
            normal with a variance of 2 / fan-in, a last layer near zero, and zero biases.
        dtype: The type of the blocks' activations. Weights and the output are always float32.

    Example:
        >>> network = HSCNND(3, 5, rngs=nnx.Rngs(0), channels=2, blocks=1, towers=1)
        >>> network(jnp.ones((1, 8, 8, 3))).shape
        (1, 8, 8, 5)
    """

    def __init__(
        self,
        inputs: int,
        bands: int,
        *,
        rngs: nnx.Rngs,
        channels: int = 16,
        blocks: int = 38,
        towers: int = 3,
        bias: bool = True,
        initialisation: str = "uniform",
        dtype: DTypeLike = jnp.float32,
    ) -> None:
        check_sizes(channels=channels, blocks=blocks, towers=towers)
        check_choice("initialisation", initialisation, ("uniform", "he"))
        conv = partial(Conv, rngs=rngs, bias=bias)
        self.towers = nnx.List(
            [Tower(conv, inputs, channels, blocks, dtype=dtype) for _ in range(towers)]
        )
        self.output = conv(towers * (4 + blocks) * channels, bands, 1)
        if initialisation == "he":
            self._draw_he(rngs)

    def _draw_he(self, rngs: nnx.Rngs) -> None:
        # As TensorFlow does: it cuts at two deviations, and 1.3 restores the variance so lost.
        for conv in convolutions_in(self.towers):
            fan_in = math.prod(conv.kernel.shape[:-1])
            conv.draw_normal(math.sqrt(1.3 * 2 / fan_in), rngs=rngs, cut=2.0)
        self.output.draw_normal(0.001, rngs=rngs, cut=2.0)

    def zero_output(self) -> None:
        """Set the last layer to zero."""
        self.output.zero_output()

    def __call__(self, image: Features) -> Outputs:
        return self.output(jnp.concatenate([tower(image) for tower in self.towers], -1), EXACT)
