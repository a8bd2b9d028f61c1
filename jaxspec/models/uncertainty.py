"""A calibration's uncertainty at a colour: its interval, and its gamut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import ConvexHull

from jaxspec.regression.kernel import squared_distances
from jaxspec.regression.posterior import Posterior, fit_posterior, metamer_variance
from jaxspec.regression.readings import Examples, encode
from jaxspec.spectra.arrays import AnyArray

COVERAGE = 0.9
DEVIATIONS = 1.645
"""The half-width that holds `COVERAGE` of a normal error, in its standard deviations."""
RMSE_PER_HALF_WIDTH = 0.53
"""A sample's usual RMSE, over the `uncertainty` of an interval that holds `COVERAGE`."""

# A few vivid patches make most of a rendering's misfit, which normal errors then overstate. So the
# interval shrinks to this, for one view and for several, but never below what metamers alone need.
_RENDERED_SCALES = (0.6, 0.75)
# Between photographs the level drifts alike at every band, by about this share of the variance.
_EVEN_DRIFT = 0.6
# Errors grow as the root of a spectrum's mean plus this.
_DARK_LEVEL = 0.02
# In encoded readings, where white is 1. Noise takes a patch's own pixels this far out.
_GAMUT_MARGIN = 0.02


@dataclass(frozen=True)
class Interval:
    """A 90 % interval. Its square is a weighted mean of two.

    One holds for materials like the samples: it is scaled on their held-out errors, and widens
    with brightness and with distance from them. The other holds for materials at large: it is the
    expected error among all the spectra that the prior allows for a reading.
    """

    known: Float[np.ndarray, "colours channels"]
    """The calibration's encoded readings."""
    spacing: float
    """The usual distance from a held-out sample to the nearest of the others."""
    scale: float
    profile: Float[np.ndarray, " bands"]
    """Each band's share of the width, with an RMS of 1."""
    nearest: float = 0.0
    """No colour counts as nearer than this many spacings."""
    metamers: Posterior | None = None
    metamer_share: float = 0.0
    metamer_scale: float = 1.0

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

    def with_metamers(
        self, examples: Examples, share: float, views: int, rendered: bool
    ) -> "Interval":
        """Return this with a share, from 0 to 1, of the interval for materials at large.

        ``views`` counts the cameras that photographed the examples, and is 0 for a table.
        """
        metamers = fit_posterior(examples)
        variances = metamers.band_variances()
        squares = (1 - share) * self.profile**2 + share * variances / variances.mean()
        squares += _EVEN_DRIFT if views else 0
        profile, scale = np.sqrt(squares / squares.mean()), 1.0
        if rendered:
            without_misfit = (metamer_variance(examples) / variances.mean()) ** 0.5
            scale = float(np.clip(without_misfit, _RENDERED_SCALES[views > 1], 1))
        return replace(
            self, profile=profile, metamers=metamers, metamer_share=share, metamer_scale=scale
        )

    def __call__(
        self, x: Float[AnyArray, "pixels channels"], spectra: Float[AnyArray, "pixels bands"]
    ) -> Float[AnyArray, " pixels"]:
        squares: Any = 0.0
        if self.metamer_share < 1:
            own = self._width(squared_distances(encode(x), self.known).min(1), spectra)
            squares += (1 - self.metamer_share) * own**2
        if self.metamers is not None:
            mean, variance = self.metamers.moments(x)
            expected = variance + ((spectra - mean) ** 2).mean(1)
            squares += self.metamer_share * (self.metamer_scale * DEVIATIONS) ** 2 * expected
        return squares**0.5

    def strangeness(self, x: Float[AnyArray, "pixels channels"]) -> Float[np.ndarray, " pixels"]:
        """Return the Mahalanobis distance from the known readings, as an RMS over channels."""
        covariance = np.cov(self.known.T) + (_GAMUT_MARGIN / 4) ** 2 * np.eye(x.shape[1])
        whitened = np.linalg.solve(
            np.linalg.cholesky(covariance), (encode(x) - self.known.mean(0)).T
        )
        return np.sqrt(np.mean(whitened**2, 0))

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
