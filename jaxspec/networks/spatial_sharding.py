"""Spatial sharding: one image's rows split among devices, with the result of a single device.

Each device runs the whole network on its own shard. A layer that looks beyond a pixel asks for the
rows that it lacks, by `with_halo` or `all_gather_rows`. Outside `apply_sharded`, those two have no
effect.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float

FEWEST_ROWS = 8
"""In a shard. No kernel may reach further."""

_AXIS = "rows"
# The distance between the shards' first rows while a sharded network is being traced, else 0.
# Shards are all as tall as the last, so they overlap a little where the height does not divide.
# It is part of the key of JAX's caches, as shards of one shape may have different strides.
_stride = jax.make_user_context(default_value=0)

_Maps = Float[Array, "batch _ width channels"]
_Results = Float[Array, "batch _ width outputs"]


def apply_sharded(network: Any, images: _Maps, devices: Sequence[Any]) -> _Results:
    """Return ``network(images)``, with a shard of rows on each device. Call it under `jax.jit`."""
    height = images.shape[1]
    stride = height // len(devices)
    shard_height = height - stride * (len(devices) - 1)
    mesh = Mesh(np.array(devices), (_AXIS,))

    @jax.shard_map(mesh=mesh, in_specs=PartitionSpec(), out_specs=PartitionSpec(), check_vma=False)
    def apply(network: Any, images: _Maps) -> _Results:
        top = stride * lax.axis_index(_AXIS)
        shard = lax.dynamic_slice_in_dim(images, top, shard_height, 1)
        return all_gather_rows(network(shard))

    with _stride(stride):
        return apply(network, images)


def all_gather_rows(x: _Maps) -> _Maps:
    """Return all the rows of which ``x`` is this device's shard."""
    stride = _stride.value
    if not stride:
        return x
    *others, last = lax.all_gather(x, _AXIS)
    return jnp.concatenate([*(shard[:, :stride] for shard in others), last], 1)


def with_halo(convolve: Callable[[_Maps], _Results], x: _Maps, halo: int) -> _Results:
    """Apply a zero-padded convolution that reaches ``halo`` rows up and down."""
    stride = _stride.value
    if not stride:
        return convolve(x)
    downwards = [(index, index + 1) for index in range(lax.axis_size(_AXIS) - 1)]
    upwards = [(lower, upper) for upper, lower in downwards]
    overlap = x.shape[1] - stride
    # A device without a neighbour receives zeros, which is the padding.
    above = lax.ppermute(x[:, stride - halo : stride], _AXIS, downwards)
    below = lax.ppermute(x[:, overlap : overlap + halo], _AXIS, upwards)
    return convolve(jnp.concatenate([above, x, below], 1))[:, halo:-halo]
