"""What the transformers that attend among channels share: MST++, MST-L and Restormer."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxspec.networks.layers import Features, uniform_parameter

gelu = partial(jax.nn.gelu, approximate=False)

_ByHead = Float[Array, "batch pixels heads depth"]


class Depthwise(nnx.Module):
    """A convolution of each channel alone, as shifted products, which fuse on any device."""

    def __init__(self, channels: int, size: int = 3, *, rngs: nnx.Rngs, bias: bool = False) -> None:
        self.kernel = uniform_parameter((size * size, channels), 1 / size, rngs=rngs)
        self.bias = uniform_parameter((channels,), 1 / size, rngs=rngs) if bias else None

    def __call__(self, x: Features) -> Features:
        _, height, width, _ = x.shape
        taps = self.kernel[...].astype(x.dtype)
        size = math.isqrt(len(taps))
        halo = size // 2
        padded = jnp.pad(x, [(0, 0), (halo, halo), (halo, halo), (0, 0)])
        windows = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(size, size)]
        terms = [window * tap[None, None, None] for window, tap in zip(windows, taps, strict=True)]
        if self.bias is not None:
            terms.append(self.bias[None, None, None].astype(x.dtype))
        return sum(terms[1:], terms[0])


def layer_norm(x: Features, gain: nnx.Param, shift: nnx.Param) -> Features:
    """Standardise each pixel over its channels, in float32, then scale and shift it."""
    y = jax.nn.standardize(x.astype(jnp.float32), epsilon=1e-5)
    return (y * gain[None, None, None] + shift[None, None, None]).astype(x.dtype)


def attend_channels(
    queries: Features, keys: Features, values: Features, scales: Float[Array, "heads"]
) -> Features:
    """Make each channel a mixture of its head's values.

    The weights are a softmax of the cosines, over all pixels, between the channel's query and each
    key, times the head's scale. So the cost is linear in the number of pixels.
    """
    batch, height, width, channels = values.shape
    by_head = (batch, height * width, len(scales), channels // len(scales))
    unit_queries = _unit_length(queries.astype(jnp.float32).reshape(by_head))
    unit_keys = _unit_length(keys.astype(jnp.float32).reshape(by_head))
    scores = jnp.einsum("bnhq,bnhk,h->bhqk", unit_queries, unit_keys, scales)
    weights = jax.nn.softmax(scores).astype(values.dtype)
    return jnp.einsum("bhqk,bnhk->bnhq", weights, values.reshape(by_head)).reshape(values.shape)


def _unit_length(x: _ByHead) -> _ByHead:
    """Scale each channel to length 1 over the pixels."""
    return x * jax.lax.rsqrt((x * x).sum(1, keepdims=True) + 1e-24)
