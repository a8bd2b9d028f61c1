"""Models that look at one pixel at a time, and so take tables as well as images."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxspec.errors import DivergedError
from jaxspec.models.interface import Model
from jaxspec.runs import devices
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.containers import Cube, Wavelengths

# Pixels in one call of the compiled formula: for a CPU's cache, or to fill a GPU.
_CPU_CHUNK, _ACCELERATOR_CHUNK = 2**11, 2**16


class Estimate(NamedTuple):
    """Spectra, and how far to trust them where the model can say."""

    spectra: Float[AnyArray, "*pixels bands"]
    uncertainty: Float[AnyArray, "*pixels"] | None = None
    """The half-width of the 90 % interval, as an RMS over the bands."""
    outside_gamut: Bool[AnyArray, "*pixels"] | None = None


class PixelModel(Model):
    """Subclasses state a formula once. It runs in NumPy as written, and compiled for speed."""

    wavelengths: Wavelengths

    @abstractmethod
    def formula(self, readings: Float[AnyArray, "pixels channels"]) -> Estimate:
        """Return the estimate, computed with the library of ``readings``."""

    def estimate(self, readings: Float[np.ndarray, "*pixels channels"]) -> Estimate:
        """Return `formula` as NumPy arrays in float32, computed on every core."""
        flat = readings.reshape(-1, readings.shape[-1])
        size = _CPU_CHUNK if devices.on_cpu() else _ACCELERATOR_CHUNK

        def chunk(start: int) -> Estimate:
            part = flat[start : start + size]
            padded = np.zeros((size, flat.shape[1]))
            padded[: len(part)] = part
            # A kernel's terms cancel to a millionth of their size, which float32 cannot hold.
            with jax.enable_x64(), jax.default_matmul_precision("highest"):
                return jax.tree.map(lambda x: np.asarray(x)[: len(part)], self._compiled(padded))

        def join(*parts: np.ndarray) -> np.ndarray:
            return np.concatenate(parts).reshape(readings.shape[:-1] + parts[0].shape[1:])

        first = chunk(0)  # Alone, so that it is compiled once.
        with ThreadPoolExecutor(devices.core_count()) as pool:
            result = jax.tree.map(join, first, *pool.map(chunk, range(size, len(flat), size)))
        if not np.isfinite(result.spectra).all():
            raise DivergedError("the model's output is not finite; check the scale of the readings")
        return result

    def predict(self, image: Float[np.ndarray, "height width channels"]) -> Cube:
        """Return each pixel's spectrum."""
        return Cube(np.asarray(self.estimate(image).spectra), self.wavelengths)

    @cached_property
    def _compiled(self) -> Callable[[np.ndarray], Estimate]:
        def narrowed(x: jax.Array) -> jax.Array:
            return x if x.dtype == bool else x.astype(np.float32)

        return jax.jit(lambda readings: jax.tree.map(narrowed, self.formula(readings)))
