"""The two ways in which a model learns from a batch: by its gradient, or by a fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.models.network import SplitNetwork
from jaxspec.models.pixel_fits import PixelFit
from jaxspec.models.trained import TrainedModel
from jaxspec.spectra.metrics import mrae
from jaxspec.training.losses import build_loss
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.training.step import BatchSharding, Step, TrainState, make_step, start_state


class Learner(NamedTuple):
    """All that the training loop needs to improve a model."""

    state: TrainState
    batch_sharding: jax.sharding.Sharding
    step: Step
    settings_at: Callable[[int], dict[str, float]]
    """What to record of a step besides its loss."""

    def compiled(self, *arguments: Any) -> Step:
        """Return the step, compiled now for arguments like these if it is jitted."""
        lower = getattr(self.step, "lower", None)
        return lower(*arguments).compile() if lower else self.step


def build_learner(model: TrainedModel) -> Learner:
    """Return the way to train a model, whose arrays it may consume."""
    return _by_fitting(model) if isinstance(model, PixelFit) else _by_gradient(model)


def _by_gradient(model: TrainedModel) -> Learner:
    config = model.metadata.config
    module = nnx.clone(model.network)
    module.train()
    network = SplitNetwork.of(module)
    schedule = build_schedule(config["optimizer"], model.metadata.steps)
    optimizer = build_optimizer(config["optimizer"], schedule)
    sharding = BatchSharding.of(
        config["batch_size"], config["patch_size"], config["microbatch"], network.stateful
    )
    loss = build_loss(config, model.info.wavelengths, model.preprocessing.camera_matrix)
    step = make_step(network, optimizer, loss, sharding, config["average"])
    return Learner(
        start_state(model.trees(), optimizer, sharding, averaged=config["average"] > 0),
        sharding.batch,
        step,
        settings_at=lambda step: {"learning_rate": float(schedule(step - 1))},
    )


def _by_fitting(model: PixelFit) -> Learner:
    if jax.process_count() > 1:
        raise InputError("this model is fitted in one process; omit --process")

    def step(state: TrainState, images: Any, cubes: Any, number: Any) -> tuple[TrainState, Any]:
        readings, spectra = (np.asarray(x).reshape(-1, x.shape[-1]) for x in (images, cubes))
        fitted = model.with_trees({"weights": model.with_trees(state).refit(readings, spectra)})
        # The weights change with every step, so compiling would be wasted.
        fitted.compiles = False
        loss = mrae(fitted.apply(readings).spectra, spectra, model.metadata.config["loss_floor"])
        return fitted.trees(), jnp.asarray(loss)

    device = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    return Learner(model.trees(), device, step, settings_at=lambda _: {})
