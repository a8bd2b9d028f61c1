"""A trial of a user's own parts, before anything in the workdir is touched or any step is taken."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxspec.datasets.patches import PatchSampler
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.models.tiling import tile_size
from jaxspec.models.trained import TrainedModel
from jaxspec.training.learners import Learner


def try_parts(
    model: TrainedModel, learner: Learner, sampler: PatchSampler, valid: Sequence[Scene]
) -> None:
    """Trace a step and the validation, which raises whatever they would."""
    if model.network is None or not model.metadata.parts:
        return
    jax.eval_shape(learner.step, learner.state, *sampler.batch(0), np.int32(0))
    if not model.info.spatial:
        _check_pixels_stand_alone(model)
        return
    for size in {scene.size for scene in valid}:
        tile = tile_size(size, None) or max(size)
        model.traced((min(size[0], tile), min(size[1], tile)))


def _check_pixels_stand_alone(model: TrainedModel) -> None:
    image = np.random.default_rng(0).random((4, 4, len(model.info.channels)), np.float32)
    together = np.asarray(model.network(jax.device_put(image[None]))).reshape(16, -1)
    apart = np.asarray(model.apply(image.reshape(16, -1)).spectra)
    # Loose, since a GPU may round the two in other ways.
    if np.abs(together - apart).max() > 0.02 * np.abs(together).max():
        raise InputError(
            f"the network {model.name} is registered with spatial=False, but a pixel's spectrum "
            "depends on the other pixels; remove that option"
        )
