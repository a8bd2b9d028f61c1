"""A calibration's uncertainty at a colour: its interval, and its gamut."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import ConvexHull

from jaxspec.regression.kernel import squared_distances
from jaxspec.regression.readings import Examples, encode
from jaxspec.spectra.arrays import AnyArray

COVERAGE = 0.9
# Errors grow as the root of a spectrum's mean plus this.
_DARK_LEVEL = 0.02
# In encoded readings, where white is 1. Noise takes a patch's own pixels this far out.
_GAMUT_MARGIN = 0.02


@dataclass(frozen=True)
class Interval:
    """A 90 % interval that widens with brightness, and with distance from the known colours."""

    known: Float[np.ndarray, "colours channels"]
    """The calibration's encoded readings."""
    spacing: float
    """The usual distance from a held-out sample to the nearest of the others."""
    scale: float
    profile: Float[np.ndarray, " bands"]
    """Each band's share of the width, with an RMS of 1."""
    nearest: float = 0.0
    """No colour counts as nearer than this many spacings."""

    @classmethod
    def fit(
        cls,
        examples: Examples,
        held_out: Float[np.ndarray, "samples bands"],
        folds: Int[np.ndarray, " samples"],
    ) -> "Interval":
        """Scale the interval to cover cross-validation's errors, as in conformal prediction."""
        known = np.asarray(encode(examples.x))
        squares = np.where(folds[:, None] == folds, np.inf, squared_distances(known, known)).min(1)
        distinct = np.unique(examples.groups, return_index=True)[1]
        return cls._covering(known, squares[distinct], examples.y[distinct], held_out[distinct])

    @classmethod
    def of_held_out(
        cls,
        training: Float[np.ndarray, "colours channels"],
        x: Float[np.ndarray, "samples channels"],
        y: Float[np.ndarray, "samples bands"],
        predicted: Float[np.ndarray, "samples bands"],
    ) -> "Interval":
        """Scale the interval to cover the errors on samples that were not trained on.

        A small network or a polynomial is hardly better beside a colour that it trained on.
        """
        known = np.asarray(encode(training))
        return cls._covering(known, squared_distances(encode(x), known).min(1), y, predicted, 1.0)

    @classmethod
    def _covering(
        cls,
        known: np.ndarray,
        squares: AnyArray,
        y: np.ndarray,
        predicted: np.ndarray,
        nearest: float = 0.0,
    ) -> "Interval":
        spacing = max(1e-3, float(np.sqrt(np.median(squares))))
        unit = cls(known, spacing, 1.0, np.ones(y.shape[1]), nearest)
        errors = np.abs(predicted - y) / unit._width(squares, predicted)[:, None]
        # No band is surer than the float32 in which it is delivered.
        profile = np.quantile(errors, COVERAGE, axis=0) + 1e-6
        profile /= np.sqrt(np.mean(profile**2))
        return replace(unit, scale=covering_factor(errors / profile), profile=profile)

    def __call__(
        self, x: Float[AnyArray, "pixels channels"], spectra: Float[AnyArray, "pixels bands"]
    ) -> Float[AnyArray, " pixels"]:
        return self._width(squared_distances(encode(x), self.known).min(1), spectra)

    def _width(self, squares: AnyArray, spectra: AnyArray) -> AnyArray:
        remoteness = 1 + (squares**0.5 / self.spacing).clip(self.nearest)
        return self.scale * remoteness * (spectra.mean(1) + _DARK_LEVEL) ** 0.5


def covering_factor(errors: Float[np.ndarray, "samples bands"]) -> float:
    """Return the bound that holds `COVERAGE` of these absolute errors, and of as many to come."""
    # Bands err together, so the allowance for a small set goes by its samples.
    return float(np.quantile(errors, min(1, COVERAGE * (1 + 0.5 / len(errors)))))


@dataclass(frozen=True)
class Gamut:
    """The convex hull of the fitted colours, in encoded readings, three channels at a time."""

    faces: Float[np.ndarray, "faces channels_and_one"]
    """Each face's outward normal and offset."""

    @classmethod
    def fit(cls, x: Float[np.ndarray, "samples channels"]) -> "Gamut":
        """Take the hulls of linear readings."""
        channels = x.shape[1]
        blocks = []
        # A hull in more dimensions has too many faces, and too little volume for a chart to fill.
        for end in range(3, channels + 3, 3):
            columns = list(range(channels)[:end][-3:])
            equations = _hull(np.asarray(encode(x[:, columns])))
            block = np.zeros((len(equations), channels + 1))
            block[:, [*columns, -1]] = equations
            blocks.append(block)
        return cls(np.vstack(blocks))

    def excludes(self, x: Float[AnyArray, "pixels channels"]) -> Bool[AnyArray, " pixels"]:
        """Say where linear readings lie outside."""
        return (encode(x) @ self.faces[:, :-1].T + self.faces[:, -1:].T).max(1) > _GAMUT_MARGIN


def _hull(points: Float[np.ndarray, "samples size"]) -> Float[np.ndarray, "faces size_and_one"]:
    if points.shape[1] == 1:
        return np.array([[1, -points.max()], [-1, points.min()]])
    # Joggling lets Qhull take colours that lie in a plane.
    return ConvexHull(points, qhull_options="QJ").equations
