"""One image shared by rows among several devices, with the result of a single device.

Each device runs the whole network on its own rows. A layer that looks beyond a pixel asks for the
rows that it lacks, by `with_halo` or `whole`. Outside `run_shared`, those two have no effect.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float

FEWEST_ROWS = 8
"""On a device. No kernel may reach further."""

_AXIS = "rows"
# The distance between the devices' first rows, while a shared network is being traced. Shares are
# all as tall as the last, so they overlap a little where the height does not divide.
_step: ContextVar[int] = ContextVar("step", default=0)

_Maps = Float[Array, "batch _ width channels"]
_Results = Float[Array, "batch _ width outputs"]


def run_shared(network: Any, images: _Maps, devices: Sequence[Any]) -> _Results:
    """Return ``network(images)``. Call this under `jax.jit`."""
    count, height = len(devices), images.shape[1]
    step, mesh = height // count, Mesh(np.array(devices), (_AXIS,))

    @jax.shard_map(mesh=mesh, in_specs=PartitionSpec(), out_specs=PartitionSpec(), check_vma=False)
    def run(network: Any, images: _Maps) -> _Results:
        top, rows = step * lax.axis_index(_AXIS), height - step * (count - 1)
        return whole(network(lax.dynamic_slice_in_dim(images, top, rows, 1)))

    token = _step.set(step)
    try:
        return run(network, images)
    finally:
        _step.reset(token)


def whole(x: _Maps) -> _Maps:
    """Return all the rows of which ``x`` is this device's share."""
    if not (step := _step.get()):
        return x
    *others, last = lax.all_gather(x, _AXIS)
    return jnp.concatenate([*(share[:, :step] for share in others), last], 1)


def with_halo(convolve: Callable[[_Maps], _Results], x: _Maps, halo: int) -> _Results:
    """Apply a zero-padded convolution that reaches ``halo`` rows up and down."""
    if not (step := _step.get()):
        return convolve(x)
    downwards = [(index, index + 1) for index in range(lax.axis_size(_AXIS) - 1)]
    end = x.shape[1] - step
    # A device without a neighbour receives zeros, which is the padding.
    above = lax.ppermute(x[:, step - halo : step], _AXIS, downwards)
    below = lax.ppermute(x[:, end : end + halo], _AXIS, [pair[::-1] for pair in downwards])
    return convolve(jnp.concatenate([above, x, below], 1))[:, halo:-halo]
