"""What training descends. Each loss is a mean over patches, so a batch can be divided at will."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxspec.spectra.metrics import mrae, mse

LOSSES = ("mrae", "rmse", "l1")

Images = Float[Array, "batch height width 3"]
Cubes = Float[Array, "batch height width bands"]
Loss = Callable[[Images, Cubes, Cubes], Float[Array, ""]]
"""Of the images, the true cubes and the predicted ones."""

# The root has no slope at 0.
_LEAST_MSE = 1e-12


def build_loss(config: Mapping[str, Any], camera: Float[np.ndarray, "bands 3"] | None) -> Loss:
    """Return ``config.loss``, plus ``config.camera_loss`` times AWAN's L1 on re-projected RGB."""

    def loss(images: Images, truth: Cubes, prediction: Cubes) -> Float[Array, ""]:
        match config["loss"]:
            case "rmse":
                value = jnp.sqrt(jax.vmap(mse)(truth, prediction) + _LEAST_MSE).mean()
            case "l1":
                value = jnp.abs(prediction - truth).mean()
            case _:
                value = jnp.asarray(mrae(truth, prediction, config["loss_floor"]))
        if config["camera_loss"]:
            assert camera is not None
            again = jnp.matmul(prediction, camera.astype(np.float32), precision="highest")
            value += config["camera_loss"] * jnp.abs(again - images).mean()
        return value

    return loss
