"""What reflectances are like before any is seen: a mixture of Gaussians that ships as weights.

``scripts/fit_prior.py`` makes the weights, and credits their data.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from jaxtyping import Float

from jaxspec.spectra.containers import Wavelengths, interpolation

WEIGHTS = "prior.npz"

# Beyond the measured bands a spectrum walks at random, by this much in each step of so many nm.
_WALK, _WALK_STEP = 0.04, 20.0


@dataclass(frozen=True)
class Prior:
    """A spectrum of component k is ``means[k] + z @ factors[k] @ basis``, for standard normal z."""

    wavelengths: Wavelengths
    weights: Float[np.ndarray, " components"]
    means: Float[np.ndarray, "components bands"]
    factors: Float[np.ndarray, "components rank rank"]
    basis: Float[np.ndarray, "rank bands"]

    def at(self, wavelengths: Float[np.ndarray, " wanted"]) -> "Prior":
        """Return the same prior at other bands, in nm. They may lie beyond its own."""
        onto = interpolation(self.wavelengths, wavelengths, hold_ends=True)
        beyond = self.wavelengths[0] - wavelengths, wavelengths - self.wavelengths[-1]
        steps = [
            _WALK * ((distance - start) / _WALK_STEP).clip(0, 1)
            for distance in beyond
            for start in np.arange(0, distance.max(), _WALK_STEP)
        ]
        basis, rank = np.vstack([self.basis @ onto, *steps]), len(self.basis)
        factors = np.tile(np.eye(len(basis)), (len(self.weights), 1, 1))
        factors[:, :rank, :rank] = self.factors
        return Prior(wavelengths, self.weights, self.means @ onto, factors, basis)


@cache
def shipped_prior() -> Prior:
    """Return the prior in the package, at 380-780 nm by 10."""
    with files("jaxspec.regression").joinpath(WEIGHTS).open("rb") as file, np.load(file) as saved:
        return Prior(**{key: saved[key].astype(float) for key in saved if key != "credit"})
