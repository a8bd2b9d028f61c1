"""The jitted training step, which shares each batch among the devices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from jaxspec.errors import InputError
from jaxspec.runs import devices, processes
from jaxspec.training.losses import Cubes, Images, Loss

# Pixels whose activations a device holds at once. DRN-DA's take about 0.12 MB each in float32.
_CPU_PIXELS = 64 * 64
# For each 12 GB, which is what JAX takes of a 16 GB card.
_ACCELERATOR_PIXELS, _ACCELERATOR_BYTES = 16 * 64 * 64, 12 * 10**9
_AXIS = "patches"

TrainState = dict[str, Any]
"""``weights`` are the model. If they are an average, ``descent`` has those that the ``optimizer``
moves, and the step. Batches need no state: they come from the seed and the step."""

Step = Callable[[TrainState, Images, Cubes], tuple[TrainState, Float[Array, ""]]]


@dataclass(frozen=True)
class BatchSharding:
    """How a batch is divided: among devices, and on each into microbatches."""

    mesh: Mesh
    microbatch: int

    @classmethod
    def of(cls, batch_size: int, patch_size: int, limit: int | None) -> "BatchSharding":
        """Use as many devices as divide the batch, with at most ``limit`` patches on each at once.

        The default limit fits the device's memory.
        """
        if limit is None:
            limit = _pixels_at_once() // patch_size**2
        # With less work than that on each, keeping the devices in step costs more than it gains.
        useful = max(1, batch_size * patch_size**2 // _CPU_PIXELS // jax.process_count())
        if batch_size % (hosts := jax.process_count()):
            raise InputError(f"{hosts} processes cannot share config.batch_size, {batch_size}")
        count = _largest_divisor(batch_size // hosts, min(useful, jax.local_device_count()))
        chosen = [one for host in range(hosts) for one in jax.local_devices(host)[:count]]
        mesh = Mesh(np.array(chosen), (_AXIS,))
        return cls(mesh, _largest_divisor(batch_size // mesh.size, max(1, limit)))

    @property
    def state(self) -> NamedSharding:
        """Every device holds the whole state."""
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def batch(self) -> NamedSharding:
        """Each device holds some of the patches."""
        return NamedSharding(self.mesh, PartitionSpec(_AXIS))


def start_state(
    weights: Any,
    optimizer: optax.GradientTransformation,
    division: BatchSharding,
    averaged: bool = False,
) -> TrainState:
    """Return the state before the first step, on the devices."""
    state = {"weights": weights}
    if averaged:
        state["descent"] = {"weights": jax.tree.map(np.array, weights), "step": np.float32(0)}
    state = processes.place(state, division.state)
    moments = jax.jit(optimizer.init, out_shardings=division.state)(state["weights"])
    return state | {"optimizer": moments}


def make_step(
    graph: nnx.GraphDef[Any],
    optimizer: optax.GradientTransformation,
    loss: Loss,
    division: BatchSharding,
    average: float = 0.0,
) -> Step:
    """Return a step that consumes its state and returns the next, with the batch's loss.

    ``average`` is the decay of the weights' moving average, or 0 for none.
    """

    @jax.value_and_grad
    def loss_and_gradient(weights: Any, images: Images, cubes: Cubes) -> Float[Array, ""]:
        return loss(images, cubes, nnx.merge(graph, weights)(images))

    def accumulated(weights: Any, images: Images, cubes: Cubes) -> Any:
        parts = len(images) // division.microbatch
        if parts == 1:
            return loss_and_gradient(weights, images, cubes)

        def add(total: Any, part: Any) -> tuple[Any, None]:
            return optax.tree.add_scale(total, 1 / parts, loss_and_gradient(weights, *part)), None

        stacked = tuple(x.reshape(parts, -1, *x.shape[1:]) for x in (images, cubes))
        zero = jnp.zeros((), jnp.float32), optax.tree.zeros_like(weights)
        return lax.scan(add, zero, stacked)[0]

    whole, shared = division.state.spec, division.batch.spec

    @partial(jax.jit, donate_argnums=0, compiler_options=devices.compiler_options())
    @jax.shard_map(
        mesh=division.mesh, in_specs=(whole, shared, shared), out_specs=whole, check_vma=False
    )
    def step(
        state: TrainState, images: Images, cubes: Cubes
    ) -> tuple[TrainState, Float[Array, ""]]:
        weights = state.get("descent", state)["weights"]
        value, gradient = lax.pmean(accumulated(weights, images, cubes), _AXIS)
        updates, moments = optimizer.update(gradient, state["optimizer"], weights)
        weights = optax.apply_updates(weights, updates)
        if not average:
            return {"weights": weights, "optimizer": moments}, value
        # At first the average forgets faster, or else the random start would linger in it.
        count = state["descent"]["step"] + 1
        share = jnp.maximum(1 - average, 10 / (9 + count))
        mean = optax.incremental_update(weights, state["weights"], share)
        descent = {"weights": weights, "step": count}
        return {"weights": mean, "optimizer": moments, "descent": descent}, value

    return step


def _pixels_at_once() -> int:
    if devices.on_cpu():
        return _CPU_PIXELS
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    return _ACCELERATOR_PIXELS * max(1, memory // _ACCELERATOR_BYTES)


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, limit + 1) if number % size == 0)
