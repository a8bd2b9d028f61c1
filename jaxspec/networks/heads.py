"""The ratio head, which wraps any network so that it predicts a spectrum's shape, not its level."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.networks.layers import Compute, Conv, Features

_FEATURES = 4
# These bring the features of ordinary pixels to about [-1, 1], with brightness the weakest.
_CHROMA_GAIN = 2.0
_BRIGHTNESS_GAIN = 0.15
_TYPICAL_LOG_BRIGHTNESS = -3.0
# An unbounded exponent can overflow early in training. e^6 is 400 times the pixel's brightness.
_LARGEST_EXPONENT = 6.0


class PixelNetwork(nnx.Module):
    """Two hidden GELU layers applied to each pixel alone. Its output starts at zero."""

    def __init__(
        self, inputs: int, width: int, outputs: int, compute: Compute, rng: Generator
    ) -> None:
        self.hidden = nnx.List([Conv(size, width, 1, compute, rng) for size in (inputs, width)])
        self.output = Conv(width, outputs, 1, compute, rng).zeroed()

    def __call__(self, x: Features) -> Float[Array, "batch height width outputs"]:
        for layer in self.hidden:
            x = jax.nn.gelu(layer(x, lax.Precision.HIGHEST))
        return self.output(x, lax.Precision.HIGHEST)


class RatioHead(nnx.Module):
    """``brightness * exp(body(log chromaticity, log brightness))``, which is always positive.

    With a ``pixel_width``, a `PixelNetwork` that sees the features and the body's output adds to
    the exponent. It supplies cheaply the non-linear colour map that a narrow body is slow to learn.

    Args:
        build_body: Makes the wrapped network for a number of input channels.
        bands: The body's output channels.
        offset: Added to readings in 0..1, of which black has no logarithm. Half a step, 0.5 / 255,
            is also the best guess at what a truncated byte lost.
        pixel_width: Neurons in each layer of the `PixelNetwork`, or 0 for none.
    """

    def __init__(
        self,
        build_body: Callable[[int], nnx.Module],
        bands: int,
        offset: float,
        pixel_width: int,
        compute: Compute,
        rng: Generator,
    ) -> None:
        self.offset = offset
        self.body = build_body(_FEATURES)
        inputs = _FEATURES + bands
        self.pixel = PixelNetwork(inputs, pixel_width, bands, compute, rng) if pixel_width else None

    def __call__(
        self, rgb: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch height width bands"]:
        rgb = rgb + self.offset
        brightness = rgb.mean(-1, keepdims=True)
        chroma = _CHROMA_GAIN * jnp.log(rgb / brightness)
        level = _BRIGHTNESS_GAIN * (jnp.log(brightness) - _TYPICAL_LOG_BRIGHTNESS)
        features = jnp.concatenate([chroma, level], -1)
        exponent = self.body(features)
        if self.pixel is not None:
            exponent += self.pixel(jnp.concatenate([features, exponent], -1))
        return brightness * jnp.exp(_LARGEST_EXPONENT * jnp.tanh(exponent / _LARGEST_EXPONENT))
