"""The model for an ordinary photograph: a plausible reflectance for each colour under D65.

The prior gives the mean of the spectra that have the colour. A smooth correction then keeps that
within bounds, with exactly that colour.
"""

from functools import cache, partial

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.capture.profiles import linear_srgb
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.models.base import ModelInfo, hash_of_leaves
from jaxspec.models.pixel import PixelModel
from jaxspec.models.prediction import Prediction
from jaxspec.models.preprocessing import Encoder, Preprocessing
from jaxspec.regression.posterior import Posterior
from jaxspec.regression.prior import shipped_prior
from jaxspec.regression.response import Response
from jaxspec.spectra.arrays import AnyArray, solve_3x3
from jaxspec.spectra.colorimetry import srgb_decode, xyz_matrix
from jaxspec.spectra.colour_tables import colour_science, illuminant
from jaxspec.spectra.containers import RGB, Wavelengths, wavelength_range

_LABEL = "uncalibrated estimate: one plausible reflectance for each colour under D65"
# Reflectance stays between 0 and this, which leaves room for the display's white.
_CEILING = 1.04
_BANDS = (380, 730, 10)
# Few surfaces are darker. A darker colour is that much of one of them, and black is none.
_DARKEST_SURFACE = 0.03
_LEAST_RESPONSE = 1e-4
_COLOUR_VARIANCE = 1e-4
_NEWTON_STEPS = 12
_LONGEST_STEP = 2.5
_DAMPING = 1e-9


class OrdinaryPhotographs(Preprocessing):
    """Decodes to linear sRGB, by a photograph's ICC profile if it has one."""

    encoding = "srgb"

    def for_array(self, stored: Shaped[np.ndarray, "... channels"]) -> Encoder:
        return Encoder(srgb_decode)

    def for_photograph(self, photo: Photograph) -> Encoder:
        if photo.pixels.dtype == np.uint16 and 0 < photo.pixels.max() < 2**12:
            raise InputError(f"{photo.name} uses at most 12 of its 16 bits; scale it to them all")
        return Encoder(partial(linear_srgb, photo=photo))


class DefaultModel(PixelModel):
    """From linear sRGB, which may lie outside 0..1, to reflectance.

    Args:
        wavelengths: Its bands.
        guess: Gives a first spectrum for a colour in the wide primaries.
        to_wide: From linear sRGB to primaries that hold every real colour, with white at 1.
        sensitivity: From reflectance to those primaries, under D65.
    """

    def __init__(
        self,
        wavelengths: Wavelengths,
        guess: Posterior,
        to_wide: Float[np.ndarray, "3 3"],
        sensitivity: Float[np.ndarray, "bands 3"],
    ) -> None:
        self.info = ModelInfo(wavelengths, RGB, "reflectance", "srgb", label=_LABEL)
        self.name = "the default model"
        self.preprocessing = OrdinaryPhotographs(RGB)
        self.guess, self.to_wide, self.sensitivity = guess, to_wide, sensitivity

    def forward(self, inputs: Float[AnyArray, "pixels 3"]) -> Prediction:
        """Return reflectances that render back to the colours."""
        xp = inputs.__array_namespace__()
        wide = (inputs @ self.to_wide).clip(0, 1)
        shade = (wide.max(1, keepdims=True) / _DARKEST_SURFACE).clip(max=1)
        wanted = (wide / shade.clip(1e-12)).clip(_LEAST_RESPONSE)
        guess = (self.guess(wanted) / _CEILING).clip(0.005, 0.95).astype(np.float32)
        wanted = wanted.astype(np.float32)
        logits = xp.log(guess / (1 - guess))
        # Newton's method on three broad bumps, which are added to the logits.
        sensitivity = self.sensitivity.astype(np.float32)
        bumps = sensitivity / (sensitivity.sum(1, keepdims=True) + 0.1 * sensitivity.max())
        products = (sensitivity[:, :, None] * bumps[:, None, :]).reshape(-1, 9)
        for _ in range(_NEWTON_STEPS):
            share = 1 / (1 + xp.exp(-logits))
            colour = share @ sensitivity
            slopes = ((share * (1 - share)) @ products).reshape(-1, 3, 3) / colour[:, :, None]
            step = solve_3x3(slopes, xp.log(wanted / (_CEILING * colour)), _DAMPING)
            length = xp.abs(step).max(1, keepdims=True)
            logits = (logits + (step / (length / _LONGEST_STEP).clip(1)) @ bumps.T).clip(-30, 30)
        return Prediction(shade.astype(np.float32) * _CEILING / (1 + xp.exp(-logits)))

    @property
    def sha256(self) -> str:
        return hash_of_leaves(vars(shipped_prior()))


@cache
def default_model() -> DefaultModel:
    """Return the model that ships in the package."""
    colour, wavelengths = colour_science(), wavelength_range(*_BANDS)
    # Hunt-Pointer-Estevez cone responses are positive for every real colour.
    cones = colour.appearance.hunt.MATRIX_XYZ_TO_HPE.T
    sensitivity = xyz_matrix(wavelengths, illuminant("D65")) @ cones
    to_wide = colour.RGB_COLOURSPACES["sRGB"].matrix_RGB_to_XYZ.T @ cones
    sensitivity, to_wide = sensitivity / sensitivity.sum(0), to_wide / to_wide.sum(0)
    eye = Response(sensitivity, np.zeros(3), _COLOUR_VARIANCE * np.eye(3))
    guess = Posterior.of(shipped_prior().at(wavelengths), eye)
    return DefaultModel(wavelengths, guess, to_wide, sensitivity)
