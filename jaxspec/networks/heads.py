"""The ratio head, which wraps any network so that it predicts a spectrum's shape, not its level."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float
from numpy.random import Generator

from jaxspec.networks import mlp
from jaxspec.networks.layers import Compute, Network

_FEATURES = 4
# These bring the features of ordinary pixels to about [-1, 1], with brightness the weakest.
_CHROMA_GAIN = 2.0
_BRIGHTNESS_GAIN = 0.15
_TYPICAL_LOG_BRIGHTNESS = -3.0
# Under the logarithms. It is less than any byte stands for.
_FLOOR = 1e-3
# An unbounded exponent can overflow early in training. e^6 is 400 times the pixel's brightness.
_LARGEST_EXPONENT = 6.0


class RatioHead(Network):
    """``brightness * exp(body(log chromaticity, log brightness))``, which is never negative.

    With a ``pixel_width``, a `PixelNetwork` that sees the features and the body's output adds to
    the exponent. It supplies cheaply the non-linear colour map that a narrow body is slow to learn.

    Args:
        build_body: Makes the wrapped network for a number of input channels.
        bands: The body's output channels.
        pixel_width: Neurons in each layer of the `PixelNetwork`, or 0 for none.
    """

    def __init__(
        self,
        build_body: Callable[[int], Network],
        bands: int,
        pixel_width: int,
        compute: Compute,
        rng: Generator,
    ) -> None:
        self.body = build_body(_FEATURES)
        self.shares_rows = self.body.shares_rows
        arch = mlp.Architecture(pixel_width)
        self.pixel = (
            mlp.PixelNetwork(_FEATURES + bands, bands, arch, compute, rng) if pixel_width else None
        )
        # Training then starts from a flat spectrum at each pixel's brightness.
        for network in filter(None, (self.body, self.pixel)):
            network.silence()

    def __call__(
        self, rgb: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch height width bands"]:
        rgb = jnp.maximum(rgb, 0)
        brightness = rgb.mean(-1, keepdims=True)
        chroma = _log(rgb / jnp.where(brightness > 0, brightness, 1))
        level = _log(brightness) - _TYPICAL_LOG_BRIGHTNESS
        features = jnp.concatenate([_CHROMA_GAIN * chroma, _BRIGHTNESS_GAIN * level], -1)
        exponent = self.body(features)
        if self.pixel is not None:
            exponent += self.pixel(jnp.concatenate([features, exponent], -1))
        return brightness * jnp.exp(_LARGEST_EXPONENT * jnp.tanh(exponent / _LARGEST_EXPONENT))


def _log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.log(jnp.maximum(x, _FLOOR))
