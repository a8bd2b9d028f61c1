"""The classical estimators, all linear in some features of the readings."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from jaxtyping import Float

from jaxspec.regression.polynomial import monomials, term_count
from jaxspec.regression.readings import Examples, encode
from jaxspec.spectra.arrays import AnyArray

_RIDGES = np.geomspace(1e-8, 1, 17)
_HIGHEST_DEGREE = 5
# Of neighbouring bands in Wiener's prior, for 31 bands across the visible range.
_CORRELATION = 0.97


@dataclass(frozen=True)
class Linear:
    """``features(x) @ matrix``."""

    features: str
    """``affine``, ``polynomial`` in the encoded readings, or ``root`` for a root-polynomial."""
    degree: int
    matrix: Float[np.ndarray, "terms bands"]

    def __call__(self, x: Float[AnyArray, "samples channels"]) -> Float[AnyArray, "samples bands"]:
        return _expand(x, self.features, self.degree) @ self.matrix


def fit_pseudo_inverse(examples: Examples) -> Linear:
    """Fit an affine map by plain least squares."""
    return Linear("affine", 1, np.linalg.lstsq(_expand(examples.x, "affine", 1), examples.y)[0])


def fit_pca(examples: Examples) -> Linear:
    """Fit an affine map to the spectra's leading principal components, one for each channel."""
    mean = examples.y.mean(0)
    basis = np.linalg.svd(examples.y - mean, full_matrices=False)[2][: examples.x.shape[1]]
    matrix = fit_pseudo_inverse(examples._replace(y=(examples.y - mean) @ basis.T)).matrix @ basis
    matrix[0] += mean
    return Linear("affine", 1, matrix)


def fit_wiener(examples: Examples) -> Linear:
    """Return ``K A (A'KA + N)^-1``, with the camera ``A`` and its noise ``N`` taken from the pairs.

    ``K`` is the spectra's covariance, with a few samples' worth of a smooth Markov prior.
    """
    x, y, *_ = examples.distinct()
    (count, bands), x_mean, y_mean = y.shape, x.mean(0), y.mean(0)
    lags = np.abs(np.subtract.outer(*[np.linspace(0, 30, bands)] * 2))
    smooth = _CORRELATION**lags
    # In these coordinates a ridge favours smooth sensitivities.
    shape = np.linalg.cholesky(smooth) / bands
    coefficients, errors = _ridge((y - y_mean) @ shape, x - x_mean)
    camera, noise = shape @ coefficients, errors.T @ errors / count
    covariance = (count * np.cov(y.T) + 3 * y.var(0).mean() * smooth) / (count + 3)
    gain = np.linalg.pinv(camera.T @ covariance @ camera + noise) @ camera.T @ covariance
    return Linear("affine", 1, np.vstack([y_mean - x_mean @ gain, gain]))


def fit_best_polynomial(examples: Examples) -> Linear:
    """Fit a ridge polynomial, with its degree and ridge chosen by leave-one-out."""
    return _fit_best(examples, "polynomial", _HIGHEST_DEGREE)


def fit_root_polynomial(examples: Examples) -> Linear:
    """Fit Finlayson, Mackiewicz and Hurlbert's (2015) terms, which scale with the exposure."""
    return _fit_best(examples, "root", 3)


def _fit_best(examples: Examples, features: str, highest: int) -> Linear:
    x, y, *_ = examples.distinct()
    degrees = [d for d in range(2, highest + 1) if 2 * term_count(x.shape[1], d) <= len(x)]
    fits = {degree: _ridge(_expand(x, features, degree), y) for degree in [1, *degrees]}
    degree = min(fits, key=lambda degree: np.mean(fits[degree][1] ** 2))
    return Linear(features, degree, fits[degree][0])


def _ridge(a: AnyArray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients and leave-one-out errors, at the ridge that makes those least."""
    u, singular, vt = np.linalg.svd(a, full_matrices=False)
    projected = u.T @ b

    def solve(ridge: float) -> tuple[np.ndarray, np.ndarray]:
        gain = singular / (singular**2 + ridge * singular[0] ** 2)
        coefficients = vt.T @ (gain[:, None] * projected)
        leverage = u**2 @ (gain * singular)
        return coefficients, (b - np.asarray(a) @ coefficients) / (1 - leverage)[:, None]

    return min(map(solve, _RIDGES), key=lambda fit: np.mean(fit[1] ** 2))


def _expand(x: AnyArray, features: str, degree: int) -> AnyArray:
    if features == "affine":
        return monomials(x, 1)
    if features == "polynomial":
        return monomials(2 * encode(x) - 1, degree)
    xp = x.__array_namespace__()
    # Terms such as (R R G G)^(1/4) would repeat others, but up to degree 3 only powers do.
    terms = [
        xp.prod(x[:, np.array(factors)], axis=1) ** (1 / order)
        for order in range(1, degree + 1)
        for factors in combinations_with_replacement(range(x.shape[1]), order)
        if order == 1 or len(set(factors)) > 1
    ]
    return xp.stack(terms, axis=1)
