"""Softmax attention in memory that does not grow with the square of the pixel count."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxspec.runs.devices import on_cpu

# Scores held at once for each image. A CPU wants them in its cache; a GPU wants few, large kernels.
_CPU_SCORES = 2**19
_ACCELERATOR_SCORES = 2**26


def attend(
    queries: Float[Array, "batch queries depth"],
    keys: Float[Array, "batch keys depth"],
    values: Float[Array, "batch keys channels"],
    max_scores: int | None = None,
) -> Float[Array, "batch queries channels"]:
    """Return ``softmax(queries keys') values``, unscaled, a block of queries at a time.

    The backward pass recomputes each block's scores, so about ``max_scores`` of them exist at once
    for each image in either direction.
    """
    if max_scores is None:
        max_scores = _CPU_SCORES if on_cpu() else _ACCELERATOR_SCORES

    def attend_block(block: Float[Array, "batch n depth"]) -> Float[Array, "batch n channels"]:
        scores = jnp.einsum("bqd,bkd->bqk", block, keys, preferred_element_type=jnp.float32)
        weights = jax.nn.softmax(scores).astype(values.dtype)
        return weights @ values

    batch, count, depth = queries.shape
    blocks = min(count, -(-count * keys.shape[1] // max_scores))
    if blocks == 1:
        return attend_block(queries)
    padded = jnp.pad(queries, [(0, 0), (0, -count % blocks), (0, 0)])
    stacked = padded.reshape(batch, blocks, -1, depth).swapaxes(0, 1)
    results = lax.map(jax.checkpoint(attend_block, prevent_cse=False), stacked)
    return results.swapaxes(0, 1).reshape(batch, -1, values.shape[2])[:, :count]
