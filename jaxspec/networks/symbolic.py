"""Computing on a number of pixels that is symbolic, as it is while a model is exported."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Shaped


def map_blocks(
    function: Callable[[Array], Array], rows: Shaped[Array, "rows ..."], block_size: int
) -> Shaped[Array, "rows ..."]:
    """Apply a function that treats each row alone to ``block_size`` rows at a time.

    `jax.lax.map` with a ``batch_size`` must know whether a remainder is left. This pads instead.
    """
    count, *others = rows.shape
    blocks = (count + block_size - 1) // block_size
    # Zeros by a gather, since JAX cannot prove that the amount to pad is not negative.
    padded = jnp.take(rows, jnp.arange(blocks * block_size), 0, mode="fill", fill_value=0)
    results = lax.map(function, padded.reshape(blocks, block_size, *others))
    flat = results.reshape(blocks * block_size, *results.shape[2:])
    return lax.slice_in_dim(flat, 0, count)
