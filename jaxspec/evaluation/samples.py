"""Scoring predicted spectra against measured ones, sample by sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from jaxspec.models.calibrated import CalibratedModel
from jaxspec.models.trust import covering_factor
from jaxspec.spectra import metrics
from jaxspec.spectra.colorimetry import ciede2000
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Pairs, Spectra

LIGHTS = ("A", "D50", "D65", "F2")


@dataclass(frozen=True)
class SampleScores:
    """Measured and predicted spectra, with each sample's errors."""

    truth: Spectra
    predicted: Float[np.ndarray, "samples bands"]
    half_widths: Float[np.ndarray, "samples bands"] | None = None
    """Of the 90 % interval."""

    @cached_property
    def items(self) -> dict[str, Float[np.ndarray, " samples"]]:
        """Each metric for each sample. ``coverage`` is the share of bands inside the interval."""
        truth = self.truth.values
        squares = np.array([metrics.mse(*pair) for pair in zip(truth, self.predicted, strict=True)])
        items = {
            "rmse": np.sqrt(squares),
            "mse": squares,
            "gfc": metrics.gfc(truth, self.predicted),
        }
        predicted = Spectra(self.predicted, self.truth.wavelengths, self.truth.names)
        for light in LIGHTS:
            items[f"ciede2000_{light.lower()}"] = ciede2000(
                self.truth, predicted, illuminant(light)
            )
        if self.half_widths is not None:
            items["coverage"] = np.mean(np.abs(self.predicted - truth) <= self.half_widths, 1)
        return items

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the samples."""
        return {name: float(values.mean()) for name, values in self.items.items()}

    def widening(self) -> float:
        """Return the factor, at least 1, by which the interval must grow to cover these samples."""
        assert self.half_widths is not None
        errors = np.abs(self.predicted - self.truth.values)
        return max(1.0, covering_factor(errors / self.half_widths))


def score_pairs(model: CalibratedModel, pairs: Pairs) -> SampleScores:
    """Predict pairs whose cameras are in the model's order, and whose bands are among its own."""
    estimate = model.formula(np.hstack(list(pairs.readings.values())))
    bands = np.isin(model.wavelengths, pairs.spectra.wavelengths)
    spectra, half_widths = np.asarray(estimate.spectra), model.half_widths(estimate)
    return SampleScores(pairs.spectra, spectra[:, bands], half_widths[:, bands])
