"""Shifts and scales, taken from training samples, that bring data to about [-1, 1]."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Scaling(NamedTuple):
    """The map ``(values - centre) / scale``. Leading axes hold separate fits."""

    centre: Float[np.ndarray, "*fits 1 columns"]
    scale: Float[np.ndarray, "*fits 1 #columns"]

    @classmethod
    def of_inputs(cls, x: Float[np.ndarray, "*fits samples columns"]) -> "Scaling":
        """Map each column's range to [-1, 1], and a constant column to 0."""
        low, high = x.min(-2, keepdims=True), x.max(-2, keepdims=True)
        return cls((high + low) / 2, np.where(high > low, (high - low) / 2, 1))

    @classmethod
    def of_targets(cls, y: Float[np.ndarray, "*fits samples columns"]) -> "Scaling":
        """Centre each band, but scale all by one factor, so that they weigh the same in a loss."""
        centre = y.mean(-2, keepdims=True)
        largest = np.abs(y - centre).max((-2, -1), keepdims=True)
        return cls(centre, np.where(largest > 0, largest, 1))

    def apply(self, values: Float[np.ndarray, "... n"]) -> Float[np.ndarray, "... n"]:
        """Return the scaled values."""
        return (values - self.centre) / self.scale
