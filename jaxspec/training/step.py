"""The jitted training step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from jaxspec.runs import devices
from jaxspec.spectra.metrics import mrae

# Pixels whose activations are held at once. DRN-DA's take about 0.2 MB each on a CPU.
_CPU_PIXELS = 2 * 64 * 64
_ACCELERATOR_PIXELS = 16 * 64 * 64

Pictures = Float[Array, "batch height width 3"]
Cubes = Float[Array, "batch height width bands"]


TrainState = dict[str, Any]
"""The trees ``weights`` and ``optimizer``. Batches need no state: they come from seed and step."""

Step = Callable[[TrainState, Pictures, Cubes], tuple[TrainState, Float[Array, ""]]]


def microbatch_size(batch_size: int, patch_size: int, limit: int | None) -> int:
    """Return the largest divisor of the batch within ``limit``, whose default fits in 16 GB."""
    if limit is None:
        limit = (_CPU_PIXELS if devices.on_cpu() else _ACCELERATOR_PIXELS) // patch_size**2
    return max(size for size in range(1, max(1, limit) + 1) if batch_size % size == 0)


def make_step(
    graph: nnx.GraphDef[Any], optimizer: optax.GradientTransformation, floor: float, microbatch: int
) -> Step:
    """Return a step that consumes its state and returns the next, with the batch's MRAE.

    The batch goes through ``microbatch`` patches at a time, and the gradients are averaged.
    """

    @jax.value_and_grad
    def loss_and_gradient(weights: Any, pictures: Pictures, cubes: Cubes) -> Float[Array, ""]:
        return jnp.asarray(mrae(cubes, nnx.merge(graph, weights)(pictures), floor))

    def accumulated(weights: Any, pictures: Pictures, cubes: Cubes) -> Any:
        parts = len(pictures) // microbatch
        if parts == 1:
            return loss_and_gradient(weights, pictures, cubes)

        def add(total: Any, part: Any) -> tuple[Any, None]:
            return optax.tree.add_scale(total, 1 / parts, loss_and_gradient(weights, *part)), None

        stacked = tuple(x.reshape(parts, microbatch, *x.shape[1:]) for x in (pictures, cubes))
        zero = jnp.zeros((), jnp.float32), optax.tree.zeros_like(weights)
        return lax.scan(add, zero, stacked)[0]

    @partial(jax.jit, donate_argnames="state")
    def step(
        state: TrainState, pictures: Pictures, cubes: Cubes
    ) -> tuple[TrainState, Float[Array, ""]]:
        loss, gradient = accumulated(state["weights"], pictures, cubes)
        updates, moments = optimizer.update(gradient, state["optimizer"], state["weights"])
        weights = optax.apply_updates(state["weights"], updates)
        return {"weights": weights, "optimizer": moments}, loss

    return step
