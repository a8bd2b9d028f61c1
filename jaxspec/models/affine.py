"""The baseline that any network must beat: an affine map from a pixel's RGB to its spectrum."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxspec.models.interface import Model
from jaxspec.regression.polynomial import fit_polynomial
from jaxspec.spectra.containers import Cube, Spectra, Wavelengths


@dataclass(frozen=True)
class AffineModel(Model):
    """``[1, R, G, B] @ matrix``, clipped at 0."""

    matrix: Float[np.ndarray, "4 bands"]
    wavelengths: Wavelengths

    @classmethod
    def fit(
        cls, readings: Float[np.ndarray, "samples 3"], spectra: Spectra, floor: float
    ) -> "AffineModel":
        """Minimise the squared relative error, whose denominator is at least ``floor``."""
        weights = 1 / np.maximum(spectra.values, floor)
        line = fit_polynomial(readings, spectra.values, degree=1, weights=weights)
        offset = line(np.zeros((1, 3)))
        return cls(np.vstack([offset, line(np.eye(3)) - offset]), spectra.wavelengths)

    def predict(self, image: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return each pixel's spectrum."""
        return Cube(np.maximum(image @ self.matrix[1:] + self.matrix[0], 0), self.wavelengths)
