"""How an image's stored values become the input of a model of scenes: ``config.input_scaling``."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.recipes import half_step

HALF_STEP, UNIT, MIN_MAX = "half_step", "unit", "min_max"
INPUT_SCALINGS = (HALF_STEP, UNIT, MIN_MAX)
"""A byte becomes ``(byte + 0.5) / 255``, ``byte / 255``, or its place between the least and the
largest value of its image, over all channels. The first two leave floats as they are."""


class InputScaling(NamedTuple):
    """``(values - black) / span``, for values that have been divided by their full scale."""

    black: Any = 0.0
    span: Any = 1.0

    @classmethod
    def of(cls, stored: Shaped[AnyArray, "..."], name: str) -> "InputScaling":
        """Return the scaling of one whole image."""
        if name != MIN_MAX:
            return cls(-half_step(stored) if name == HALF_STEP else 0.0)
        least, largest = unit_range(stored.min()), unit_range(stored.max())
        # A flat image becomes 0, where the published formula gives NaN.
        return cls(least, largest - least + (largest == least))

    def apply(self, values: Float[AnyArray, "*shape"]) -> Any:
        """Return the input for a part of that image."""
        return (values - self.black) / self.span


def scale_input(stored: Shaped[AnyArray, "*shape"], name: str) -> Float[AnyArray, "*shape"]:
    """Return a network's input for one whole image of uint8, uint16 or floats."""
    return InputScaling.of(stored, name).apply(unit_range(stored))


def unit_range(stored: Any) -> Any:
    """Divide integers by their type's largest value."""
    return stored if stored.dtype.kind == "f" else stored / np.iinfo(stored.dtype).max


def as_stored(image: Float[np.ndarray, "*shape"]) -> Shaped[np.ndarray, "*shape"]:
    """Undo the half step of a scene's image of bytes, which each model reads in its own way."""
    levels = np.floor(255 * image)
    are_bytes = np.abs(255 * image - levels - 0.5).max() < 1e-3 and 0 <= levels.min() <= 255
    return levels.astype(np.uint8) if are_bytes and levels.max() <= 255 else image
