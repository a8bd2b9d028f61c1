"""The model for an ordinary photograph: a plausible reflectance for each colour under D65.

Small networks guess a spectrum from the colour. A smooth correction then gives it that colour
exactly. ``scripts/fit_default_model.py`` makes the weights, and credits their data.
"""

import json
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from jaxtyping import Float

from jaxspec.models.pixel import Estimate, PixelModel
from jaxspec.regression.ensemble import Ensemble
from jaxspec.spectra.arrays import AnyArray, solve_3x3
from jaxspec.spectra.containers import Wavelengths

WEIGHTS = "default_model.json"

# Reflectance stays between 0 and this, which leaves room for the display's white.
_CEILING = 1.04
_DARKEST = 1e-4
_NEWTON_STEPS = 12
_LONGEST_STEP = 2.5
_DAMPING = 1e-9


@dataclass(frozen=True)
class DefaultModel(PixelModel):
    """From linear sRGB, which may lie outside 0..1, to reflectance."""

    wavelengths: Wavelengths
    guess: Ensemble
    """From `wide` readings."""
    to_wide: Float[np.ndarray, "3 3"]
    """From linear sRGB to primaries that hold every real colour, with white at 1."""
    sensitivity: Float[np.ndarray, "bands 3"]
    """From reflectance to those primaries, under D65."""

    @classmethod
    def load(cls) -> "DefaultModel":
        """Return the model that ships in the package."""
        saved = json.loads(files("jaxspec.models").joinpath(WEIGHTS).read_bytes())
        guess = Ensemble([np.array(layer, np.float32) for layer in saved["layers"]])
        arrays = {
            key: np.array(saved[key], float) for key in ("wavelengths", "to_wide", "sensitivity")
        }
        return cls(guess=guess, **arrays)

    def formula(self, readings: Float[AnyArray, "pixels 3"]) -> Estimate:
        """Return reflectances that render back to the readings."""
        xp = readings.__array_namespace__()
        wanted = (readings @ self.to_wide).clip(_DARKEST, 1).astype(np.float32)
        guess = (self.guess(wanted) / _CEILING).clip(0.001, 0.95)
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
        return Estimate(_CEILING / (1 + xp.exp(-logits)))
