"""Scoring predicted spectra against measured ones, sample by sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.evaluation.metrics import METRICS, measure
from jaxspec.models.base import ModelInfo
from jaxspec.models.prediction import Prediction
from jaxspec.models.uncertainty import covering_factor
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.colorimetry import shows_colour, xyz_matrix
from jaxspec.spectra.colour_difference import ciede2000, cielab
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Spectra, Wavelengths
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

    @classmethod
    def of(cls, prediction: Prediction, info: ModelInfo, truth: Spectra) -> "SampleScores":
        """Score a model's prediction of spectra whose bands are among its own."""
        bands = np.isin(info.wavelengths, truth.wavelengths)
        half_widths = info.half_widths(prediction)
        half_widths = None if half_widths is None else half_widths[:, bands]
        return cls(truth, np.asarray(prediction.spectra, float)[:, bands], half_widths)

    def rows(self, chosen: Bool[np.ndarray, " samples"]) -> "SampleScores":
        """Return the scores of some samples."""
        half_widths = None if self.half_widths is None else self.half_widths[chosen]
        return SampleScores(self.truth.rows(chosen), self.predicted[chosen], half_widths)

    @cached_property
    def items(self) -> dict[str, Float[np.ndarray, " samples"]]:
        """Each metric for each sample. ``coverage`` is the share of bands inside the interval."""
        truth = self.truth.values
        items = sample_metrics(truth, self.predicted, light_matrices(self.truth.wavelengths))
        items = {"rmse": np.sqrt(items["mse"]), **items}
        if self.half_widths is not None:
            items["coverage"] = np.mean(np.abs(self.predicted - truth) <= self.half_widths, 1)
        as_scenes = list(zip(self.predicted[:, None, None], truth[:, None, None], strict=True))
        for name in pixel_metrics():
            items[name] = np.array([measure(name, *x, self.truth.wavelengths) for x in as_scenes])
        return items

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the samples."""
        return {name: float(values.mean()) for name, values in self.items.items()}

    @property
    def lights(self) -> list[str]:
        """Those of `LIGHTS` under which there is a colour difference: all, or none."""
        return list(light_matrices(self.truth.wavelengths))

    def outliers(self) -> list[str]:
        """Name the samples whose colour is far more wrong than the others', the worst first."""
        if (errors := self.items.get("ciede2000_d65")) is None:
            return []
        far = np.flatnonzero(errors > max(_PLAINLY_ANOTHER_COLOUR, 3 * np.median(errors)))
        return [self.truth.names[index] for index in far[np.argsort(-errors[far])]]

    def covering_factor(self) -> float:
        """Return the factor on the interval with which it would just cover these samples."""
        assert self.half_widths is not None
        return covering_factor(np.abs(self.predicted - self.truth.values) / self.half_widths)


def pixel_metrics() -> list[str]:
    """Name the registered metrics that make sense for one sample."""
    return [name for name in METRICS if not METRICS[name].options["spatial"]]


def sample_metrics(
    truth: Float[AnyArray, "*#samples bands"],
    predicted: Float[AnyArray, "*#samples bands"],
    lights: Mapping[str, Any],
) -> dict[str, Any]:
    """Return each sample's MSE, GoFC, and CIEDE2000 under each of `light_matrices`."""
    scores = {"mse": ((predicted - truth) ** 2).mean(-1), "gfc": gfc(predicted, truth)}
    for name, matrix in lights.items():
        labs = cielab(truth, matrix), cielab(predicted, matrix)
        scores[f"ciede2000_{name.lower()}"] = ciede2000(*labs)
    return scores


def light_matrices(wavelengths: Wavelengths) -> dict[str, Float[np.ndarray, "bands 3"]]:
    """Return the matrix to XYZ under each of `LIGHTS`, or none for bands that have no colour."""
    return _light_matrices(tuple(wavelengths)) if shows_colour(wavelengths) else {}


@cache
def _light_matrices(wavelengths: tuple[float, ...]) -> dict[str, np.ndarray]:
    return {light: xyz_matrix(np.array(wavelengths), illuminant(light)) for light in LIGHTS}
