"""Kernel ridge regression on the root of reflectance, with a Matern 5/2 kernel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from jaxtyping import Float

from jaxspec.regression.linear import Linear, fit_wiener
from jaxspec.regression.readings import Examples, encode, root
from jaxspec.spectra.arrays import AnyArray

_LENGTHS = np.geomspace(0.2, 12.8, 7)
_RIDGES = np.geomspace(1e-8, 0.1, 15)
# Tuning takes an eigendecomposition for each length, so a large set is tuned on a part.
_TUNING_SAMPLES = 800
# Added to the trend under its root, which would be steep where the trend nears zero.
_TREND_FLOOR = 0.01


@dataclass(frozen=True)
class Kernel:
    """``(prior(x) + k(encode(x), centres) @ coefficients) ** 2``."""

    centres: Float[np.ndarray, "centres channels"]
    length: float
    coefficients: Float[np.ndarray, "centres bands"]
    mean: Float[np.ndarray, " bands"]
    trend: Float[np.ndarray, "terms bands"] | None = None
    """An affine estimate, to which the result returns far from the centres."""

    def __call__(self, x: Float[AnyArray, "samples channels"]) -> Float[AnyArray, "samples bands"]:
        similarity = _matern(squared_distances(encode(x), self.centres), self.length)
        roots = _trend_root(x, self.trend) + self.mean[None] + similarity @ self.coefficients
        return roots.clip(0) ** 2


def fit_kernel(examples: Examples, trend: np.ndarray | None = None) -> Kernel:
    """Fit with the length and ridge that give the least leave-one-out error in reflectance."""
    part = examples.distinct()
    part = part.rows(np.random.default_rng(0).permutation(len(part.x))[:_TUNING_SAMPLES])
    _, length, ridge = min(_leave_one_out(part, trend))
    centres = np.asarray(encode(examples.x))
    targets = np.asarray(root(examples.y) - _trend_root(examples.x, trend))
    mean = targets.mean(0)
    gram = _matern(squared_distances(centres, centres), length) + ridge * np.eye(len(centres))
    coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), targets - mean)
    return Kernel(centres, length, coefficients, mean, trend)


def fit_trend_kernel(examples: Examples) -> Kernel:
    """Fit a kernel to what Wiener's estimate leaves, which extrapolates as a camera does."""
    return fit_kernel(examples, fit_wiener(examples).matrix)


def squared_distances(
    a: Float[AnyArray, "rows channels"], b: Float[np.ndarray, "columns channels"]
) -> Float[AnyArray, "rows columns"]:
    """Return the squared Euclidean distance of every row of ``a`` from every row of ``b``."""
    return ((a**2).sum(1)[:, None] + (b**2).sum(1)[None] - 2 * a @ b.T).clip(0)


def _leave_one_out(
    examples: Examples, trend: np.ndarray | None
) -> Iterator[tuple[float, float, float]]:
    """Yield the mean squared error, the length and the ridge of each setting."""
    points, roots = np.asarray(encode(examples.x)), root(examples.y)
    targets = roots - _trend_root(examples.x, trend)
    squares = squared_distances(points, points)
    for length in _LENGTHS * np.sqrt(points.shape[1] / 3):
        values, vectors = np.linalg.eigh(_matern(squares, length))
        projected = vectors.T @ (targets - targets.mean(0))
        for ridge in _RIDGES:
            inverse = 1 / (values + ridge)
            errors = vectors @ (inverse[:, None] * projected) / (vectors**2 @ inverse)[:, None]
            predicted = (roots - errors).clip(0) ** 2
            yield float(np.mean((predicted - examples.y) ** 2)), float(length), float(ridge)


def _trend_root(x: AnyArray, trend: np.ndarray | None) -> AnyArray | float:
    return 0.0 if trend is None else (Linear("affine", 1, trend)(x).clip(0) + _TREND_FLOOR) ** 0.5


def _matern(squares: AnyArray, length: float) -> AnyArray:
    xp = squares.__array_namespace__()
    r = xp.sqrt(5 * squares) / length
    return (1 + r + r**2 / 3) * xp.exp(-r)
