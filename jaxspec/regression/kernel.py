"""Kernel ridge regression on the root of reflectance, with a Matern 5/2 kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from jaxtyping import Float

from jaxspec.regression.linear import Linear, fit_wiener
from jaxspec.regression.readings import Examples, encode, root
from jaxspec.spectra.arrays import AnyArray

_LENGTHS = np.geomspace(0.2, 12.8, 7)
_RIDGES = np.geomspace(1e-8, 0.1, 15)
_BRIGHTNESS_WEIGHTS = (0.25, 0.5, 1.0)
# Tuning takes an eigendecomposition for each length, so a large set is tuned on a part.
_TUNING_SAMPLES = 800
# Added to the trend under its root, which would be steep where the trend nears zero.
_TREND_FLOOR = 0.01
# Chroma is left as it is at this encoded brightness. The floor spares the noise near black.
_MID_GREY, _BRIGHTNESS_FLOOR = 0.5, 0.1

_Readings = Float[AnyArray, "samples channels"]


@dataclass(frozen=True)
class Kernel:
    """``(prior(x) + level(x) (mean + k(place(x), centres) @ coefficients)) ** 2``."""

    centres: Float[np.ndarray, "centres channels"]
    length: float
    coefficients: Float[np.ndarray, "centres bands"]
    mean: Float[np.ndarray, " bands"]
    trend: Float[np.ndarray, "terms bands"] | None = None
    """An affine estimate, to which the result returns far from the centres."""
    brightness: float | None = None
    """If set, the spectrum's shape is learnt from chromaticity, and brightness at this weight."""

    def __call__(self, x: _Readings) -> Float[AnyArray, "samples bands"]:
        similarity = matern(squared_distances(self.place(x), self.centres), self.length)
        learnt = self.mean[None] + similarity @ self.coefficients
        return (self.prior(x) + self.level(x) * learnt).clip(0) ** 2

    def prior(self, x: _Readings) -> Float[AnyArray, "samples bands"] | float:
        """Return the root of the trend."""
        if self.trend is None:
            return 0.0
        return (Linear("affine", 1, self.trend)(x).clip(0) + _TREND_FLOOR) ** 0.5

    def level(self, x: _Readings) -> Float[AnyArray, "samples 1"] | float:
        """Return the factor on what is learnt."""
        return 1.0 if self.brightness is None else encode(x).mean(1, keepdims=True)

    def place(self, x: _Readings) -> _Readings:
        """Return the coordinates in which distances are taken."""
        if self.brightness is None:
            return encode(x)
        level = self.level(x)
        gain = (_MID_GREY + _BRIGHTNESS_FLOOR) / (level + _BRIGHTNESS_FLOOR)
        return gain * (encode(x) - level) + self.brightness * level


def fit_kernel(examples: Examples) -> Kernel:
    """Fit with the length and ridge that give the least leave-one-out error in reflectance."""
    return _fit(examples, [_unfitted(examples)])


def fit_trend_kernel(examples: Examples) -> Kernel:
    """Fit to what Wiener's estimate leaves, which extrapolates as a camera does."""
    return _fit(examples, [replace(_unfitted(examples), trend=fit_wiener(examples).matrix)])


def fit_shape_kernel(examples: Examples) -> Kernel:
    """Fit to each spectrum over its brightness, so that a dark colour informs its lighter kin."""
    blank = _unfitted(examples)
    return _fit(examples, [replace(blank, brightness=weight) for weight in _BRIGHTNESS_WEIGHTS])


def squared_distances(
    a: Float[AnyArray, "rows channels"], b: Float[np.ndarray, "columns channels"]
) -> Float[AnyArray, "rows columns"]:
    """Return the squared Euclidean distance of every row of ``a`` from every row of ``b``."""
    return ((a**2).sum(1)[:, None] + (b**2).sum(1)[None] - 2 * a @ b.T).clip(0)


def _unfitted(examples: Examples) -> Kernel:
    return Kernel(examples.x[:0], 1.0, examples.y[:0], np.zeros(examples.y.shape[1]))


def _fit(examples: Examples, forms: Sequence[Kernel]) -> Kernel:
    part = examples.distinct()
    part = part.rows(np.random.default_rng(0).permutation(len(part.x))[:_TUNING_SAMPLES])
    trials = (trial for form in forms for trial in _leave_one_out(part, form))
    _, form, ridge = min(trials, key=lambda trial: trial[0])
    centres, targets = _coordinates(examples, form)
    mean = targets.mean(0)
    gram = matern(squared_distances(centres, centres), form.length) + ridge * np.eye(len(centres))
    coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), targets - mean)
    return replace(form, centres=centres, coefficients=coefficients, mean=mean)


def _leave_one_out(examples: Examples, form: Kernel) -> Iterator[tuple[float, Kernel, float]]:
    """Yield the mean squared error, the form with its length, and the ridge of each setting."""
    points, targets = _coordinates(examples, form)
    squares = squared_distances(points, points)
    roots, level = root(examples.y), form.level(examples.x)
    for length in _LENGTHS * np.sqrt(points.shape[1] / 3):
        values, vectors = np.linalg.eigh(matern(squares, length))
        projected, squared = vectors.T @ (targets - targets.mean(0)), vectors**2
        for ridge in _RIDGES:
            inverse = 1 / (values + ridge)
            errors = vectors @ (inverse[:, None] * projected) / (squared @ inverse)[:, None]
            error = np.mean(((roots - level * errors).clip(0) ** 2 - examples.y) ** 2)
            yield float(error), replace(form, length=float(length)), float(ridge)


def _coordinates(examples: Examples, form: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """Return the examples' places, and what is to be learnt there."""
    x, y = examples.x, examples.y
    return np.asarray(form.place(x)), np.asarray((root(y) - form.prior(x)) / form.level(x))


def matern(squares: AnyArray, length: float) -> AnyArray:
    """Return the Matern 5/2 kernel of squared distances."""
    xp = squares.__array_namespace__()
    r = xp.sqrt(5 * squares) / length
    return (1 + r + r**2 / 3) * xp.exp(-r)
