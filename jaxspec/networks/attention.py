"""Softmax attention in memory that does not grow with the square of the pixel count."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxspec.networks.symbolic import map_blocks
from jaxspec.runs.devices import on_cpu, on_recent_nvidia

# Scores held at once for each image. A CPU wants them in its cache; a GPU wants few, large kernels.
_CPU_SCORES = 2**19
_ACCELERATOR_SCORES = 2**26
# An exported program knows neither the count of keys nor its device.
_EXPORTED_QUERIES = 128
# cuDNN's kernel takes depths that are multiples of the first, up to the second.
_FUSED_MULTIPLE, _FUSED_DEPTH = 8, 128

_Queries = Float[Array, "batch queries depth"]
_Keys = Float[Array, "batch keys depth"]


def attend(queries: _Queries, keys: _Keys, values: _Keys) -> _Queries:
    """Return ``softmax(queries keys') values``, unscaled, by the fastest way on this machine."""
    fusable = queries.dtype == jnp.bfloat16 and queries.shape[2] <= _FUSED_DEPTH
    # An exported program must run without cuDNN.
    if fusable and on_recent_nvidia() and not _is_symbolic(queries, keys):
        return attend_fused(queries, keys, values)
    return attend_in_blocks(queries, keys, values)


def attend_fused(
    queries: _Queries, keys: _Keys, values: _Keys, kernel: Literal["cudnn", "xla"] = "cudnn"
) -> _Queries:
    """Attend in one cuDNN kernel, which stores no scores. ``xla`` is a stand-in for tests."""
    _, count, depth = queries.shape
    # Its gradient takes even lengths only. Every key twice gives the same result.
    queries = jnp.pad(queries, [(0, 0), (0, count % 2), (0, 0)])
    if keys.shape[1] % 2:
        keys = jnp.tile(keys, (1, 2, 1))
        values = jnp.tile(values, (1, 2, 1))
    padding = [(0, 0), (0, 0), (0, -depth % _FUSED_MULTIPLE)]
    q, k, v = (jnp.pad(x, padding)[:, :, None] for x in (queries, keys, values))
    attended = jax.nn.dot_product_attention(q, k, v, scale=1.0, implementation=kernel)
    return attended[:, :count, 0, :depth]


def attend_in_blocks(
    queries: _Queries, keys: _Keys, values: _Keys, max_scores: int | None = None
) -> _Queries:
    """Attend with a block of queries at a time.

    The backward pass recomputes each block's scores, so about ``max_scores`` of them exist at once
    for each image in either direction. With a symbolic image size, a block is a fixed number of
    queries instead.
    """
    if max_scores is None:
        max_scores = _CPU_SCORES if on_cpu() else _ACCELERATOR_SCORES

    # On a CPU, XLA would hand the exponential to its library of products, which is slower at it.
    barrier = lax.optimization_barrier if on_cpu() else jnp.asarray
    columns = barrier(keys.mT)

    def attend_block(block: Float[Array, "batch n depth"]) -> Float[Array, "batch n depth"]:
        scores = barrier(jnp.matmul(block, columns, preferred_element_type=jnp.float32))
        largest = barrier(lax.stop_gradient(scores.max(-1, keepdims=True)))
        weights = barrier(jnp.exp(scores - largest))
        # Dividing the few results is cheaper than dividing the weights.
        sums = jnp.matmul(weights.astype(values.dtype), values, preferred_element_type=jnp.float32)
        return (sums / weights.sum(-1, keepdims=True)).astype(values.dtype)

    if _is_symbolic(queries, keys):
        attended = map_blocks(
            lambda block: attend_block(block.swapaxes(0, 1)).swapaxes(0, 1),
            queries.swapaxes(0, 1),
            _EXPORTED_QUERIES,
        )
        return attended.swapaxes(0, 1)
    batch, count, depth = queries.shape
    blocks = min(count, -(-count * keys.shape[1] // max_scores))
    if blocks == 1:
        return attend_block(queries)
    padded = jnp.pad(queries, [(0, 0), (0, -count % blocks), (0, 0)])
    stacked = padded.reshape(batch, blocks, -1, depth).swapaxes(0, 1)
    results = lax.map(jax.checkpoint(attend_block, prevent_cse=False), stacked)
    return results.swapaxes(0, 1).reshape(batch, -1, depth)[:, :count]


def _is_symbolic(queries: _Queries, keys: _Keys) -> bool:
    return any(jax.export.is_symbolic_dim(x.shape[1]) for x in (queries, keys))
