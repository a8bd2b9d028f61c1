"""The two ways in which a model learns from a batch: by its gradient, or by a fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float
from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.models.fitted import Fitted
from jaxspec.networks.layers import Network
from jaxspec.spectra.metrics import mrae
from jaxspec.training.losses import build_loss
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.training.step import BatchSharding, Step, TrainState, make_step, start_state


class Learner(NamedTuple):
    """All that the training loop needs of a model."""

    state: TrainState
    batch: jax.sharding.Sharding
    compile: Callable[..., Step]
    """Returns the step, given a state and a batch."""
    settings_at: Callable[[int], dict[str, float]]
    """What to record of a step besides its loss."""


def build_learner(
    config: ConfigDict, steps: int, network: Network, camera: Float[np.ndarray, "bands 3"] | None
) -> Learner:
    """Return the way to train this network, whose arrays it may consume."""
    graph, initial = nnx.split(network)
    weights = nnx.to_pure_dict(initial)
    if isinstance(network, Fitted):
        return _by_fitting(graph, weights, config.loss_floor)
    schedule = build_schedule(config.optimizer, steps)
    optimizer = build_optimizer(config.optimizer, schedule)
    division = BatchSharding.of(config.batch_size, config.patch_size, config.microbatch)
    loss = build_loss(config.to_dict(), camera)
    step: Any = make_step(graph, optimizer, loss, division, config.average)
    return Learner(
        start_state(weights, optimizer, division, config.average > 0),
        division.batch,
        lambda *arguments: step.lower(*arguments).compile(),
        lambda step: {"learning_rate": float(schedule(step - 1))},
    )


def _by_fitting(graph: nnx.GraphDef[Any], weights: Any, floor: float) -> Learner:
    if jax.process_count() > 1:
        raise InputError("this model is fitted in one process; omit --process")

    @jax.jit
    def error(weights: Any, images: jax.Array, cubes: jax.Array) -> jax.Array:
        return jnp.asarray(mrae(cubes, nnx.merge(graph, weights)(images), floor))

    def step(state: TrainState, images: jax.Array, cubes: jax.Array) -> tuple[TrainState, Any]:
        pixels = (np.asarray(x).reshape(-1, x.shape[-1]) for x in (images, cubes))
        fitted = nnx.merge(graph, state["weights"]).refit(*pixels)
        weights = {name: jnp.asarray(values, jnp.float32) for name, values in fitted.items()}
        return {"weights": weights}, error(weights, images, cubes)

    device = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    return Learner({"weights": weights}, device, lambda *_: step, lambda _: {})
