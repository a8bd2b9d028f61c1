"""An image network as a model."""

from dataclasses import dataclass

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxspec.errors import DivergedError, InputError
from jaxspec.models.interface import Model
from jaxspec.spectra.containers import Cube, Wavelengths

MAX_PIXELS = 2**21
"""The largest picture, a little over NTIRE 2018's. Attention's time grows with its square."""


@dataclass(frozen=True)
class NetworkModel(Model):
    """Runs on whole pictures, since pooling and attention look at all of one."""

    network: nnx.Module
    wavelengths: Wavelengths

    def predict(self, picture: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the network's output, clipped at 0."""
        check_size("the picture", *picture.shape[:2])
        values = np.asarray(_apply(self.network, jax.device_put(np.asarray(picture, np.float32))))
        if not np.isfinite(values).all():
            raise DivergedError("the network's output is not finite")
        return Cube(np.maximum(values, 0), self.wavelengths)


def check_size(name: str, height: int, width: int) -> None:
    """Refuse a picture of more than `MAX_PIXELS`."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{name} is {width}x{height}, and an image network takes at most "
            f"{MAX_PIXELS / 1e6:.1f} megapixels; crop it or scale it down"
        )


@jax.jit
def _apply(
    network: nnx.Module, picture: Float[Array, "height width 3"]
) -> Float[Array, "height width bands"]:
    return network(picture[None])[0]
