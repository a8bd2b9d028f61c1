"""What training descends. A loss is taken on each patch, so a batch can be divided at will."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxspec.errors import InputError
from jaxspec.registry import LOSSES, Part
from jaxspec.spectra import metrics
from jaxspec.spectra.containers import Wavelengths

Images = Float[Array, "batch height width channels"]
Cubes = Float[Array, "batch height width bands"]
BatchLoss = Callable[[Cubes, Cubes, Images], Float[Array, ""]]
"""Of the predicted cubes, the true ones and the images."""

# The root has no slope at 0.
_LEAST_MSE = 1e-12


def register_loss(name: str) -> Callable[[Part], Part]:
    """Register a loss, for ``config.loss``.

    The decorated function takes ``(prediction, truth)``, JAX arrays of 1 x height x width x bands,
    and returns a scalar. It is taken on each patch and averaged, so that a run does not depend on
    the number of devices. If it names them, it is also given ``inputs``, the patch's image;
    ``wavelengths``; and ``camera``, the matrix of bands x channels. Any other argument ``NAME`` is
    the config's ``loss_NAME``.

    Args:
        name: What configs and model folders call it.

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        >>> @api.register_loss("charbonnier")
        ... def charbonnier(prediction, truth, epsilon=1e-3):
        ...     return jnp.sqrt((prediction - truth) ** 2 + epsilon**2).mean()
    """
    return LOSSES.register(name)


@register_loss("mrae")
def _mrae(prediction: Cubes, truth: Cubes, floor: float) -> Any:
    return metrics.mrae(prediction, truth, floor)


@register_loss("rmse")
def _rmse(prediction: Cubes, truth: Cubes) -> Any:
    return jnp.sqrt(metrics.mse(prediction, truth) + _LEAST_MSE)


@register_loss("l1")
def _l1(prediction: Cubes, truth: Cubes) -> Any:
    return jnp.abs(prediction - truth).mean()


def build_loss(
    config: Mapping[str, Any],
    wavelengths: Wavelengths,
    camera: Float[np.ndarray, "bands channels"] | None,
) -> BatchLoss:
    """Return ``config.loss``, plus ``config.camera_loss`` times AWAN's L1 on re-projected RGB."""
    entry = LOSSES[config["loss"]]
    matrix = None if camera is None else camera.astype(np.float32)
    settings = {key.removeprefix("loss_"): config[key] for key in config if key.startswith("loss_")}
    settings |= {"wavelengths": wavelengths, "camera": matrix}

    def of_patch(prediction: Array, truth: Array, image: Array) -> Array:
        arguments = entry.select(settings | {"inputs": image[None]})
        value = entry.value(prediction[None], truth[None], **arguments)
        if jnp.shape(value) != ():
            raise InputError(f"the loss {entry.name} must give a scalar, not {jnp.shape(value)}")
        return value

    def loss(prediction: Any, truth: Cubes, images: Images) -> Float[Array, ""]:
        if not isinstance(prediction, jax.Array):
            raise InputError(f"the network must give one array, not a {type(prediction).__name__}")
        if prediction.shape != truth.shape:
            raise InputError(
                f"for images of {images.shape} the network must give {truth.shape}, but it gave "
                f"{prediction.shape}"
            )
        value = jax.vmap(of_patch)(prediction, truth, images).mean()
        if config["camera_loss"]:
            assert matrix is not None
            reprojected = jnp.matmul(prediction, matrix, precision="highest")
            value += config["camera_loss"] * jnp.abs(reprojected - images).mean()
        return value

    return loss
