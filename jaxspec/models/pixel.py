"""Models that look at one pixel at a time, and so take tables as well as images."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float

from jaxspec.models.base import Model
from jaxspec.models.prediction import Prediction, concatenate
from jaxspec.runs import devices
from jaxspec.spectra.arrays import AnyArray

# Pixels in one call: for a CPU's cache, or to fill a GPU.
_CPU_CHUNK, _ACCELERATOR_CHUNK = 2**11, 2**16


class PixelModel(Model):
    """A subclass writes `forward` once. That runs in NumPy on few pixels, and compiled on many."""

    compiles = True
    """Whether `forward` works under `jax.jit`."""

    @abstractmethod
    def forward(self, inputs: Float[AnyArray, "pixels channels"]) -> Prediction:
        """Return the prediction, computed with the library of ``inputs``."""

    def apply(self, inputs: Float[np.ndarray, "pixels channels"]) -> Prediction:
        """Return `forward` in float32, a chunk at a time, so that memory stays small."""
        if self.compiles and len(inputs) > _CPU_CHUNK:
            return self._apply_compiled(inputs)
        starts = range(0, len(inputs), _CPU_CHUNK)
        chunks = (inputs[start : start + _CPU_CHUNK].astype(np.float64) for start in starts)
        return concatenate([self.forward(chunk).map(_narrowed) for chunk in chunks])

    def _apply_compiled(self, inputs: np.ndarray) -> Prediction:
        size = _CPU_CHUNK if devices.on_cpu() else _ACCELERATOR_CHUNK

        def chunk(start: int) -> Prediction:
            part = inputs[start : start + size]
            padded = np.zeros((size, inputs.shape[1]))
            padded[: len(part)] = part
            # A kernel's terms cancel to a millionth of their size, which float32 cannot hold.
            with jax.enable_x64(), jax.default_matmul_precision("highest"):
                return self._compiled(padded).map(lambda x: np.asarray(x)[: len(part)])

        first = chunk(0)  # Alone, so that it is compiled once.
        with ThreadPoolExecutor(devices.core_count()) as pool:
            return concatenate([first, *pool.map(chunk, range(size, len(inputs), size))])

    @cached_property
    def _compiled(self) -> Callable[[np.ndarray], Prediction]:
        return jax.jit(lambda inputs: self.forward(inputs).map(_narrowed))


def _narrowed(x: AnyArray) -> AnyArray:
    return x if x.dtype == bool else x.astype(np.float32)
