"""Blocks that the networks borrowed from image restoration share."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxspec.networks.layers import Conv, Features, Outputs

Pooled = Float[Array, "batch 1 1 channels"]
Estimate = Float[Array, "batch height width bands"]

_LEAK = 0.2


def leaky_relu(x: Features) -> Features:
    """Return ``x`` where it is positive, and a fifth of it elsewhere."""
    return jax.nn.leaky_relu(x, _LEAK)


def global_mean(x: Features) -> Pooled:
    """Average each channel over its image, in float32."""
    return x.mean((1, 2), jnp.float32, keepdims=True)


class ChannelAttention(nnx.Module):
    """Squeeze and excitation with a ReLU and no biases: it scales each channel by (0, 1)."""

    def __init__(self, channels: int, reduction: int, *, rngs: nnx.Rngs) -> None:
        narrow = max(1, channels // reduction)
        self.squeeze = Conv(channels, narrow, 1, rngs=rngs, bias=False)
        self.excite = Conv(narrow, channels, 1, rngs=rngs, bias=False)

    def __call__(self, x: Features) -> Features:
        gates = jax.nn.sigmoid(self.excite(jax.nn.relu(self.squeeze(global_mean(x)))))
        return x * gates.astype(x.dtype)


class SupervisedAttention(nnx.Module):
    """Gates what one stage hands to the next, by the stage's own estimate of the bands.

    The papers put a loss on that estimate, hence the name. MST++'s zoo does not, and nor do we.
    """

    def __init__(self, channels: int, bands: int, size: int, *, rngs: nnx.Rngs, bias: bool) -> None:
        self.value = Conv(channels, channels, size, rngs=rngs, bias=bias)
        self.correction = Conv(channels, bands, size, rngs=rngs, bias=bias)
        self.gate = Conv(bands, channels, size, rngs=rngs, bias=bias)

    def __call__(self, x: Features, guess: Estimate) -> Features:
        estimate = guess + self.correction(x)
        return x + self.value(x) * jax.nn.sigmoid(self.gate(estimate))


class CrossStageFusion(nnx.Module):
    """Adds to ``x`` the features that an earlier stage's encoder and decoder had at its size."""

    def __init__(self, inputs: int, outputs: int, size: int, *, rngs: nnx.Rngs, bias: bool) -> None:
        self.encoded = Conv(inputs, outputs, size, rngs=rngs, bias=bias)
        self.decoded = Conv(inputs, outputs, size, rngs=rngs, bias=bias)

    def __call__(self, x: Outputs, encoded: Features, decoded: Features) -> Outputs:
        return x + self.encoded(encoded) + self.decoded(decoded)
