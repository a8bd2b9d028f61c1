"""Light that falls off over a frame, as far as a chart's own patches show it."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

# The deviation of each coefficient before a chart is seen, without a flat field and with one.
_LIKELY, _LIKELY_WHEN_FLAT = 0.5, 0.1
# The camera or the lamp may move between photographs, so only this much of a fit is trusted.
_CARRIED = 0.7
# In the light's logarithm. A small chart may lie in a shadow's edge, which does not go on for ever.
_LARGEST_CHANGE = 0.6
# Of the most light in a frame over the least.
_EVEN = 1.1

_Points = Float[np.ndarray, "*points 2"]


@dataclass(frozen=True)
class Shading:
    """The light's logarithm is a plane, from the lamp, and a bowl, from the lens's vignetting.

    That is ``a x + b y + c (x^2 + y^2)``, less its value at ``centre``. Here x and y are taken from
    the middle of the frame, as shares of its longer side.
    """

    size: tuple[int, int]
    """The photograph's height and width."""
    centre: Float[np.ndarray, "2"]
    """The pixel (x, y) at which the light is 1: the middle of the chart."""
    coefficients: Float[np.ndarray, "3"]
    covariance: Float[np.ndarray, "3 3"]
    """Of their errors."""

    @classmethod
    def unknown(cls, size: tuple[int, int], flat: bool) -> "Shading":
        """Return even light, as doubtful as light is where nothing has measured it."""
        spread = _LIKELY_WHEN_FLAT if flat else _LIKELY
        return cls(size, np.array(size[::-1]) / 2, np.zeros(3), spread**2 * np.eye(3))

    def light(self, points: _Points) -> Float[np.ndarray, "*points"]:
        """Return the light at pixels (x, y)."""
        return np.exp(_limited(self._terms(points) @ self.coefficients))

    def variance(self, points: _Points) -> Float[np.ndarray, "*points"]:
        """Return the variance of the logarithm of `light`."""
        terms = self._terms(points)
        change = terms @ self.coefficients
        return np.sum(terms @ self.covariance * terms, -1) + (change - _limited(change)) ** 2

    def usual_variance(self) -> float:
        """Return the mean `variance` over the middle of the frame, where objects are."""
        return float(self.variance(self._lattice(0.2)).mean())

    def extremes(self) -> tuple[float, float]:
        """Return the least and the most light in the frame."""
        light = self.light(self._lattice(0))
        return float(light.min()), float(light.max())

    @property
    def is_even(self) -> bool:
        """Whether the light hardly differs over the frame."""
        least, most = self.extremes()
        return most < _EVEN * least

    def confirming_flat_field(self) -> "Shading":
        """Return this with no more doubt than a flat field leaves, unless it contradicts one."""
        if not self.is_even:
            return self
        precision = np.linalg.inv(self.covariance) + np.eye(3) / _LIKELY_WHEN_FLAT**2
        return replace(self, covariance=np.linalg.inv(precision))

    def carried_to(self, size: tuple[int, int], flat: bool) -> "Shading":
        """Return what this says of another photograph, which shows no chart."""
        if size != self.size:
            return Shading.unknown(size, flat)
        left = (1 - _CARRIED) * self.coefficients
        covariance = self.covariance + np.outer(left, left)
        return replace(self, coefficients=_CARRIED * self.coefficients, covariance=covariance)

    def _terms(self, points: _Points) -> Float[np.ndarray, "*points 3"]:
        def terms(pixels: np.ndarray) -> np.ndarray:
            place = (pixels - np.array(self.size[::-1]) / 2) / max(self.size)
            return np.concatenate([place, np.sum(place**2, -1, keepdims=True)], -1)

        return terms(points) - terms(self.centre)

    def _lattice(self, margin: float) -> Float[np.ndarray, "9 9 2"]:
        steps = np.linspace(margin, 1 - margin, 9)
        return np.dstack(np.meshgrid(steps, steps)) * self.size[::-1]


def _limited(change: np.ndarray) -> np.ndarray:
    return change / (1 + (change / _LARGEST_CHANGE) ** 4) ** 0.25
