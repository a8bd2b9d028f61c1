"""The jitted training step, which shards each batch among the devices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from jaxspec.errors import InputError
from jaxspec.models.network import SplitNetwork
from jaxspec.runs import devices, processes
from jaxspec.training.losses import BatchLoss, Cubes, Images

# Pixels whose activations a device holds at once. DRN-DA's take about 0.12 MB each in float32.
_CPU_PIXELS = 64 * 64
# For each 12 GB, which is what JAX takes of a 16 GB card.
_ACCELERATOR_PIXELS, _ACCELERATOR_BYTES = 16 * 64 * 64, 12 * 10**9
_AXIS = "patches"

TrainState = dict[str, Any]
"""The model's ``weights`` and any ``buffers``, and the state of the ``optimizer``. If the weights
are a moving average, ``params`` has those that the optimizer moves, and the step."""

Step = Callable[[TrainState, Images, Cubes, Any], tuple[TrainState, Float[Array, ""]]]
"""Takes the state, a batch and the step's number. Returns the next state and the batch's loss."""


@dataclass(frozen=True)
class BatchSharding:
    """How a batch is divided: among devices, and in time into ``microbatches``."""

    mesh: Mesh
    microbatches: int

    @classmethod
    def of(
        cls, batch_size: int, patch_size: int, limit: int | None, stateful: bool = False
    ) -> "BatchSharding":
        """Use as many devices as divide the batch, with at most ``limit`` patches on each at once.

        The default limit fits the device's memory. BatchNorm and Dropout depend on which patches
        go through together, so for a ``stateful`` network the limit is for all devices together,
        and by default there is none.
        """
        hosts = jax.process_count()
        together = _largest_divisor(batch_size, limit) if stateful and limit else batch_size
        if together % hosts:
            raise InputError(f"{hosts} processes cannot share config.batch_size, {together}")
        # With less work than that on each, keeping the devices in step costs more than it gains.
        useful = max(1, together * patch_size**2 // _CPU_PIXELS // hosts)
        count = _largest_divisor(together // hosts, min(useful, jax.local_device_count()))
        chosen = [device for host in range(hosts) for device in jax.local_devices(host)[:count]]
        mesh = Mesh(np.array(chosen), (_AXIS,))
        if stateful:
            return cls(mesh, batch_size // together)
        on_each = batch_size // mesh.size
        limit = limit or max(1, _pixels_at_once() // patch_size**2)
        return cls(mesh, on_each // _largest_divisor(on_each, limit))

    @property
    def state(self) -> NamedSharding:
        """Every device holds the whole state."""
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def batch(self) -> NamedSharding:
        """Each device holds some of the patches."""
        return NamedSharding(self.mesh, PartitionSpec(_AXIS))


def start_state(
    trees: TrainState,
    optimizer: optax.GradientTransformation,
    sharding: BatchSharding,
    averaged: bool = False,
) -> TrainState:
    """Return the state before the first step, on the devices, from a model's trees."""
    state = dict(trees)
    if averaged:
        copied = jax.tree.map(np.array, trees["weights"])
        state["params"] = {"weights": copied, "step": np.float32(0)}
    state = processes.place(state, sharding.state)
    moments = jax.jit(optimizer.init, out_shardings=sharding.state)(state["weights"])
    return state | {"optimizer": moments}


def make_step(
    network: SplitNetwork,
    optimizer: optax.GradientTransformation,
    loss: BatchLoss,
    sharding: BatchSharding,
    average: float = 0.0,
) -> Step:
    """Return a step, which consumes its state.

    ``network`` is in training mode. ``average`` is the decay of the weights' moving average, or 0.
    """
    parts = sharding.microbatches

    @partial(jax.value_and_grad, has_aux=True)
    def loss_and_gradient(
        weights: Any, buffers: Any, images: Images, cubes: Cubes, position: Any
    ) -> tuple[Float[Array, ""], Any]:
        rngs = jax.tree.map(partial(_key_at, position), network.rngs)
        module = network._replace(weights=weights, buffers=buffers, rngs=rngs).merge()
        value = loss(module(images), cubes, images)
        return value, SplitNetwork.of(module).buffers if buffers else {}

    def over_microbatches(
        weights: Any, buffers: Any, images: Images, cubes: Cubes, number: Any
    ) -> Any:
        if parts == 1:
            (value, buffers), gradient = loss_and_gradient(weights, buffers, images, cubes, number)
            return (value, gradient), buffers

        def add(carry: Any, microbatch: Any) -> tuple[Any, None]:
            total, buffers = carry
            (value, buffers), gradient = loss_and_gradient(weights, buffers, *microbatch)
            return (optax.tree.add_scale(total, 1 / parts, (value, gradient)), buffers), None

        stacked = (x.reshape(parts, -1, *x.shape[1:]) for x in (images, cubes))
        positions = parts * number + jnp.arange(parts)
        zero = jnp.zeros((), jnp.float32), optax.tree.zeros_like(weights)
        return lax.scan(add, (zero, buffers), (*stacked, positions))[0]

    def step(
        state: TrainState, images: Images, cubes: Cubes, number: Any
    ) -> tuple[TrainState, Float[Array, ""]]:
        weights = state.get("params", state)["weights"]
        totals, buffers = over_microbatches(
            weights, state.get("buffers", {}), images, cubes, number
        )
        value, gradient = totals if network.stateful else lax.pmean(totals, _AXIS)
        updates, moments = optimizer.update(gradient, state["optimizer"], weights)
        weights = optax.apply_updates(weights, updates)
        new = {"weights": weights, "optimizer": moments} | ({"buffers": buffers} if buffers else {})
        if average:
            # At first the average forgets faster, or else the random start would linger in it.
            count = state["params"]["step"] + 1
            rate = jnp.maximum(1 - average, 10 / (9 + count))
            new["params"] = {"weights": weights, "step": count}
            new["weights"] = optax.incremental_update(weights, state["weights"], rate)
        return new, value

    jit: Any = partial(jax.jit, donate_argnums=0, compiler_options=devices.compiler_options())
    if network.stateful:
        # The compiler shards it, so that statistics and random masks are those of one device.
        return jit(step, out_shardings=sharding.state)
    replicated, sharded = sharding.state.spec, sharding.batch.spec
    specs = (replicated, sharded, sharded, replicated)
    return jit(
        jax.shard_map(
            step, mesh=sharding.mesh, in_specs=specs, out_specs=replicated, check_vma=False
        )
    )


def _key_at(position: Any, leaf: Any) -> Any:
    """Derive a stream's key from the position in the run, so that a resumed run repeats it."""
    is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jnp.vectorize(lambda key: jax.random.fold_in(key, position))(leaf) if is_key else leaf


def _pixels_at_once() -> int:
    if devices.on_cpu():
        return _CPU_PIXELS
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    return _ACCELERATOR_PIXELS * max(1, memory // _ACCELERATOR_BYTES)


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, limit + 1) if number % size == 0)
