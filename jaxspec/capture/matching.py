"""A chart in the object's frame: it brings that photograph's readings to the calibration's."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import SAME_COLOUR, Chart, Detection
from jaxspec.io.photographs import Photograph
from jaxspec.regression.posterior import Posterior
from jaxspec.regression.prior import shipped_prior
from jaxspec.regression.response import Response, noise_scale
from jaxspec.spectra.colorimetry import srgb_matrix
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Wavelengths, interpolation

_PATCHES_PER_CHANNEL = 4
# Keeps the balance near 1 in directions in which the patches hardly differ.
_RIDGE = 0.01
_COLOUR_VARIANCE = 1e-6
# As shares of the level.
_MOVED_COLOURS, _MOVED_WHITE = 0.015, 0.15
# What greys alone leave of a change of lamp, over `noise_scale`.
_UNBALANCED_LAMP = 0.08
_DARKEST_MATTE = 0.015


class Match(NamedTuple):
    """A camera as it was for one photograph, by the chart in it."""

    camera: Camera
    excess: float = 0.0
    """The patches' RMS error over `noise_scale`, beyond that in the calibration's photograph."""
    another_lamp: bool = False
    """Whether the white or the colours had to be moved further than the patches' errors explain."""


@dataclass(frozen=True)
class Matcher:
    """Knows what a calibration's cameras would have read from any chart."""

    wavelengths: Wavelengths
    colours: Float[np.ndarray, "patches 3"]
    """Of every patch of the calibration's charts."""

    def match(self, camera: Camera, photo: Photograph, seen: Detection) -> Match | None:
        """Fit tones, shading and a matrix to a chart; or return None if its greys will not do."""
        expected = self._expected(camera, seen)
        matched = camera.by_charts(photo, [seen], expected)
        if matched is None:
            return None
        white_moved = _white_shift(camera, matched) > _MOVED_WHITE
        if expected is None:
            return Match(matched, _UNBALANCED_LAMP * white_moved, white_moved)
        if camera.shading and matched.shading and seen.chart.is_among(self.colours):
            # Its expected readings have any error of the calibration's own shading in them.
            covariance = matched.shading.covariance + camera.shading.covariance
            matched = replace(matched, shading=replace(matched.shading, covariance=covariance))
        scale, sound = noise_scale(expected), ~seen.clipped
        found, wanted = (
            (x / scale)[sound] for x in (matched.patch_readings(photo, seen), expected)
        )
        balance = _balance(found, wanted)
        variance = np.sum((found @ balance - wanted) ** 2) / (found.size - balance.size)
        assert camera.response is not None
        own = camera.response.noise.diagonal().mean()
        moved = np.mean((found @ balance - found) ** 2) > _MOVED_COLOURS**2 + 4 * max(own, variance)
        another_lamp = bool(moved) or white_moved
        excess = float(max(0, variance - own) ** 0.5)
        return Match(replace(matched, balance=balance), excess, another_lamp)

    def is_nominal_gloss(self, chart: Chart) -> bool:
        """Say whether a chart is known only by its maker's colours, and is darker than matte."""
        is_measured = chart.spectra is not None or chart.is_among(self.colours)
        return not is_measured and bool(chart.colours.max(1).min() < _DARKEST_MATTE)

    def _expected(
        self, camera: Camera, seen: Detection
    ) -> Float[np.ndarray, "patches channels"] | None:
        """Return the calibration's readings of a chart, if it has enough colours to go by."""
        chart, channels = seen.chart, len(camera.channels)
        too_few = np.sum(~seen.clipped) < _PATCHES_PER_CHANNEL * channels or chart.layout[0] == 1
        if camera.response is None or camera.chart_readings is None or too_few:
            return None
        nearest, distances = chart.nearest(self.colours)
        if distances.max() < SAME_COLOUR:
            return camera.chart_readings[nearest]
        if chart.spectra is not None:
            onto = interpolation(chart.spectra.wavelengths, self.wavelengths, hold_ends=True)
            return camera.response(chart.spectra.values @ onto)
        # Nominal colours say nothing of what further channels see.
        return camera.response(self._likely_spectra(chart)) if channels <= 3 else None

    def _likely_spectra(self, chart: Chart) -> Float[np.ndarray, "patches bands"]:
        prior = shipped_prior()
        matrix = srgb_matrix(prior.wavelengths, illuminant("D65"))
        eye = Posterior.of(prior, Response(matrix, np.zeros(3), _COLOUR_VARIANCE * np.eye(3)))
        onto = interpolation(prior.wavelengths, self.wavelengths, hold_ends=True)
        return np.asarray(eye(chart.colours)).clip(0) @ onto


def _white_shift(calibrated: Camera, matched: Camera) -> float:
    """Return how unevenly the calibration reads the channels of a grey in another photograph."""
    assert calibrated.tones is not None
    assert matched.tones is not None
    step = matched.tones.mid_grey
    # The steps' readings have had the saturation taken out already.
    grey = replace(calibrated.tones, saturation=1.0).linearize(matched.tones.readings[step])
    return float(np.ptp(np.log(grey.clip(1e-6) / matched.tones.levels[step])))


def _balance(
    found: Float[np.ndarray, "patches channels"], wanted: Float[np.ndarray, "patches channels"]
) -> Float[np.ndarray, "channels channels"]:
    """Return the matrix from one to the other, less what chance would give (James-Stein)."""
    same, errors = np.eye(found.shape[1]), wanted - found
    change = np.linalg.solve(found.T @ found + _RIDGE * same, found.T @ errors)
    by_chance = np.sum((errors - found @ change) ** 2) * same.size / (found.size - same.size)
    return same + change * max(0, 1 - by_chance / (np.sum((found @ change) ** 2) + 1e-12))
