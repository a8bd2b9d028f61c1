"""What a model returns, and the mean of several such."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.spectra.arrays import AnyArray


class Prediction(NamedTuple):
    """Spectra at ``model.info.wavelengths``. What a model cannot say is None.

    Attributes:
        spectra: Finite and never negative, with the bands last.
        uncertainty: The half-width of the 90 % interval, as an RMS over the bands. Times
            ``model.info.interval_profile``, it is each band's half-width.
        outside_gamut: Where the colour is unlike any that the model was fitted to.
        clipped: Where a channel of a photograph is clipped.

    Example:
        >>> api.load_model().predict(np.uint8([200, 30, 30])).spectra.shape
        (36,)
    """

    spectra: Float[AnyArray, "*pixels bands"]
    uncertainty: Float[AnyArray, "*pixels"] | None = None
    outside_gamut: Bool[AnyArray, "*pixels"] | None = None
    clipped: Bool[AnyArray, "*pixels"] | None = None

    @property
    def layers(self) -> dict[str, Any]:
        """The fields beside the spectra that are set."""
        return {
            name: x for name, x in self._asdict().items() if name != "spectra" and x is not None
        }

    def map(self, function: Callable[[Any], Any]) -> "Prediction":
        """Apply a function to every field that is set."""
        return Prediction._make(None if x is None else function(x) for x in self)


def concatenate(parts: Sequence[Prediction]) -> Prediction:
    """Join one model's predictions along their first axis."""
    if len(parts) == 1:
        return parts[0]
    fields = zip(*parts, strict=True)
    return Prediction._make(None if one[0] is None else np.concatenate(one) for one in fields)


def average(predictions: Sequence[Prediction]) -> Prediction:
    """Return the mean of predictions of the same pixels.

    A mask holds where any member's does. There is an interval if every member has one: the mean
    of theirs, since the error of a mean is no larger than the mean of the errors.
    """
    if len(predictions) == 1:
        return predictions[0]

    def mean(arrays: Sequence[Any]) -> Any:
        if any(array is None for array in arrays):
            return None
        return sum(arrays[1:], arrays[0]) / len(arrays)

    def union(masks: Sequence[Any]) -> Any:
        known = [mask for mask in masks if mask is not None]
        return np.any(known, axis=0) if known else None

    spectra, uncertainty, outside_gamut, clipped = zip(*predictions, strict=True)
    return Prediction(mean(spectra), mean(uncertainty), union(outside_gamut), union(clipped))
