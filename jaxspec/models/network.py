"""An image network as a model."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxspec.errors import DivergedError, InputError
from jaxspec.models.interface import Model
from jaxspec.networks.layers import Network
from jaxspec.networks.spatial_sharding import FEWEST_ROWS, run_shared
from jaxspec.runs import devices
from jaxspec.spectra.containers import Cube, Wavelengths

MAX_PIXELS = 2**21
"""The largest image, a little over NTIRE 2018's. Attention's time grows with its square."""

_PIXELS_A_DEVICE = 2**14
_SHARED_OPTIONS = {
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    **devices.ONE_CORE_OPTIONS,
}


@dataclass(frozen=True)
class NetworkModel(Model):
    """Runs on whole images, since pooling and attention look at all of one."""

    network: Network
    wavelengths: Wavelengths

    def predict(self, image: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the network's output, clipped at 0."""
        check_size("the image", *image.shape[:2])
        count = _device_count(*image.shape[:2]) if self.network.shares_rows else 1
        # From the host, the weights can go to any devices.
        network = self.network if count == 1 else jax.device_get(self.network)
        values = np.asarray(forward(count)(network, np.asarray(image, np.float32)))
        if not np.isfinite(values).all():
            raise DivergedError("the network's output is not finite")
        return Cube(np.maximum(values, 0), self.wavelengths)


def check_size(name: str, height: int, width: int) -> None:
    """Refuse an image of more than `MAX_PIXELS`."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{name} is {width}x{height}, and an image network takes at most "
            f"{MAX_PIXELS / 1e6:.1f} megapixels; crop it or scale it down"
        )


def _device_count(height: int, width: int) -> int:
    """Count the CPU devices among which an image is worth sharing."""
    useful = min(height * width // _PIXELS_A_DEVICE, height // FEWEST_ROWS)
    return max(1, min(useful, jax.local_device_count())) if devices.on_cpu() else 1


@cache
def forward(count: int) -> Any:
    """Return the jitted function of a network and an image, on this many devices."""

    def apply(
        network: Network, image: Float[Array, "height width 3"]
    ) -> Float[Array, "height width bands"]:
        if count == 1:
            return network(image[None])[0]
        return run_shared(network, image[None], jax.local_devices()[:count])[0]

    options = devices.compiler_options() | (_SHARED_OPTIONS if count > 1 else {})
    return jax.jit(apply, compiler_options=options)
