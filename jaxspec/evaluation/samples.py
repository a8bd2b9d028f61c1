"""Scoring predicted spectra against measured ones, sample by sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.models.calibrated import CalibratedModel
from jaxspec.models.uncertainty import covering_factor
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.colorimetry import xyz_matrix
from jaxspec.spectra.colour_difference import ciede2000, cielab
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Pairs, Spectra, Wavelengths
from jaxspec.spectra.metrics import gfc

LIGHTS = ("A", "D50", "D65", "F2")

_PLAINLY_ANOTHER_COLOUR = 15.0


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
        items = sample_metrics(truth, self.predicted, light_matrices(self.truth.wavelengths))
        items = {"rmse": np.sqrt(items["mse"]), **items}
        if self.half_widths is not None:
            items["coverage"] = np.mean(np.abs(self.predicted - truth) <= self.half_widths, 1)
        return items

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the samples."""
        return {name: float(values.mean()) for name, values in self.items.items()}

    def outliers(self) -> list[str]:
        """Name the samples whose colour is far more wrong than the others', the worst first."""
        errors = self.items["ciede2000_d65"]
        far = np.flatnonzero(errors > max(_PLAINLY_ANOTHER_COLOUR, 3 * np.median(errors)))
        return [self.truth.names[index] for index in far[np.argsort(-errors[far])]]

    def widening(self) -> float:
        """Return the factor, at least 1, by which the interval must grow to cover these samples."""
        assert self.half_widths is not None
        errors = np.abs(self.predicted - self.truth.values)
        return max(1.0, covering_factor(errors / self.half_widths))


def of_the_mean(members: Sequence[SampleScores]) -> SampleScores:
    """Score the mean of several models' spectra, within the mean of their intervals."""
    predicted, half_widths = zip(*((m.predicted, m.half_widths) for m in members), strict=True)
    return SampleScores(members[0].truth, np.mean(predicted, 0), np.mean(half_widths, 0))


def sample_metrics(
    truth: Float[AnyArray, "*#samples bands"],
    predicted: Float[AnyArray, "*#samples bands"],
    lights: Mapping[str, Any],
) -> dict[str, Any]:
    """Return each sample's MSE, GoFC, and CIEDE2000 under each of `light_matrices`."""
    scores = {"mse": ((predicted - truth) ** 2).mean(-1), "gfc": gfc(truth, predicted)}
    for name, matrix in lights.items():
        labs = cielab(truth, matrix), cielab(predicted, matrix)
        scores[f"ciede2000_{name.lower()}"] = ciede2000(*labs)
    return scores


def light_matrices(wavelengths: Wavelengths) -> dict[str, Float[np.ndarray, "bands 3"]]:
    """Return the matrix from reflectance to XYZ under each of `LIGHTS`."""
    return _light_matrices(tuple(wavelengths))


@cache
def _light_matrices(wavelengths: tuple[float, ...]) -> dict[str, np.ndarray]:
    return {light: xyz_matrix(np.array(wavelengths), illuminant(light)) for light in LIGHTS}


def score_pairs(model: CalibratedModel, pairs: Pairs) -> SampleScores:
    """Predict pairs whose cameras are in the model's order, and whose bands are among its own."""
    estimate = model.formula(np.hstack(list(pairs.readings.values())))
    bands = np.isin(model.wavelengths, pairs.spectra.wavelengths)
    spectra, half_widths = np.asarray(estimate.spectra), model.half_widths(estimate)
    return SampleScores(pairs.spectra, spectra[:, bands], half_widths[:, bands])
