"""Multivariate polynomials from readings to spectra, fitted by least squares (Eq. 2 and 3)."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement, count, takewhile

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxspec.regression.scaling import Scaling
from jaxspec.spectra.arrays import AnyArray


def term_count(inputs: int, degree: int) -> int:
    """Count the monomials of at most ``degree`` in ``inputs`` variables (Eq. 3)."""
    return math.comb(inputs + degree, degree)


def feasible_degrees(inputs: int, samples: int) -> list[int]:
    """List the degrees, from 1, that have no more terms than there are samples."""
    return list(takewhile(lambda degree: term_count(inputs, degree) <= samples, count(1)))


@dataclass(frozen=True)
class Polynomial:
    """One polynomial a band, in the scaled readings."""

    degree: int
    centre: Float[np.ndarray, "1 inputs"]
    scale: Float[np.ndarray, "1 inputs"]
    coefficients: Float[np.ndarray, "terms bands"]
    """Terms are by degree, then as `itertools.combinations_with_replacement` gives them."""

    def __call__(self, x: Float[AnyArray, "samples inputs"]) -> Float[AnyArray, "samples bands"]:
        """Return the spectra for readings in the units of the fit."""
        return monomials((x - self.centre) / self.scale, self.degree) @ self.coefficients


def fit_polynomial(
    x: Float[np.ndarray, "samples inputs"],
    y: Float[np.ndarray, "samples bands"],
    degree: int,
    weights: Float[np.ndarray, "samples bands"] | None = None,
) -> Polynomial:
    """Minimise the sum of ``(weights * (polynomial(x) - y))**2``.

    The solve is in float64: float32 silently drops terms from degree 5 or so.
    """
    x, y = x.astype(np.float64), y.astype(np.float64)
    scaling = Scaling.of_inputs(x)
    terms = np.asarray(monomials(scaling.apply(x), degree))

    def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        with jax.enable_x64():
            return np.asarray(jnp.linalg.lstsq(a, b)[0])

    if weights is None:
        return Polynomial(degree, *scaling, solve(terms, y))
    bands = [solve(w[:, None] * terms, w * band) for w, band in zip(weights.T, y.T, strict=True)]
    return Polynomial(degree, *scaling, np.stack(bands, -1))


def monomials(
    x: Float[AnyArray, "samples inputs"], degree: int
) -> Float[AnyArray, "samples terms"]:
    """Return every product of at most ``degree`` inputs, the constant first."""
    xp = x.__array_namespace__()
    columns: dict[tuple[int, ...], AnyArray] = {(): xp.ones(len(x), dtype=x.dtype)}
    for order in range(1, degree + 1):
        for factors in combinations_with_replacement(range(x.shape[1]), order):
            columns[factors] = columns[factors[:-1]] * x[:, factors[-1]]
    return xp.stack(list(columns.values())).T
