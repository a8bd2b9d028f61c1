"""What the transformers that attend among channels share: MST++, MST-L and Restormer."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from jaxspec.networks.layers import Features, apart, use_cpu_paths

_Values = Float[Array, "*shape"]


def gelu(x: _Values) -> _Values:
    """Return ``x Phi(x)``, by the error function. JAX's takes its complement, which is slower."""
    return _cpu_gelu(x) if use_cpu_paths() else _plain_gelu(x)


def _plain_gelu(x: _Values) -> _Values:
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + lax.erf(wide * 0.5**0.5))).astype(x.dtype)


def _gelu_backward(x: _Values, dy: _Values) -> tuple[_Values]:
    # This is one pass over memory, which is cheaper than keeping any part of the forward one.
    return apart(_gelu_slope)(x, dy)


def _gelu_slope(x: _Values, dy: _Values) -> tuple[_Values]:
    return jax.vjp(_plain_gelu, x)[1](dy)


_cpu_gelu = jax.custom_vjp(_plain_gelu)
_cpu_gelu.defvjp(lambda x: (_plain_gelu(x), x), _gelu_backward)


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
    queries, keys = (x.astype(jnp.float32) for x in (queries, keys))
    products = jnp.einsum("bnhq,bnhk->bhqk", queries.reshape(by_head), keys.reshape(by_head))
    # Dividing these few products by the lengths is far less work than dividing every pixel.
    query_factors, key_factors = (
        lax.rsqrt((x * x).sum((1, 2)) + 1e-24).reshape(batch, *by_head[2:]) for x in (queries, keys)
    )
    cosines = products * query_factors[..., :, None] * key_factors[..., None, :]
    weights = jax.nn.softmax(cosines * scales[None, :, None, None]).astype(values.dtype)
    return jnp.einsum("bhqk,bnhk->bnhq", weights, values.reshape(by_head)).reshape(values.shape)
