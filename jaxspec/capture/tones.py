"""A photograph's tone curves, from the greys that it shows."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import isotonic_regression

from jaxspec.spectra.colorimetry import srgb_to_lab

_GAMMA = 2.2
_LARGEST_CHROMA = 4.0
# Greys closer than this in CIELAB lightness are one step of the ramp.
_SAME_LIGHTNESS = 3.0
_FEWEST_STEPS = 3
_LEAST_RANGE = 30.0
# In photographs of evenly lit charts, JPEG and RAW, these stayed under 0.07 and 1.11.
_LARGEST_CAST, _LARGEST_GAIN = 0.12, 1.3
_FEWEST_COLOURS = 8
_GREEN = 1


@dataclass(frozen=True)
class Tones:
    """For each channel, the readings of some greys in rising order, and their reflectances."""

    readings: Float[np.ndarray, "steps channels"]
    levels: Float[np.ndarray, "steps channels"]

    def linearize(
        self, readings: Float[np.ndarray, "*pixels channels"]
    ) -> Float[np.ndarray, "*pixels channels"]:
        """Return for each reading the reflectance, up to 1, of the grey that would give it."""
        channels = []
        for channel in range(self.readings.shape[1]):
            # Straight lines between powers of both, in which any camera's curve bends little.
            x, y = self.readings[:, channel], self.levels[:, channel] ** (1 / _GAMMA)
            power = np.clip(np.log(y[-1] / y[0]) / np.log(x[-1] / x[0]), 1 / _GAMMA, 1)
            x, value = x**power, readings[..., channel].clip(0) ** power
            slope = (y[-1] - y[-2]) / (x[-1] - x[-2])
            inside = np.interp(value, np.append(0, x), np.append(0, y))
            # A shoulder's slope would soon pass what any surface reflects.
            channels.append(np.minimum(inside + slope * (value - x[-1]).clip(0), max(1, y[-1])))
        return np.stack(channels, -1) ** _GAMMA

    def suit(
        self,
        readings: Float[np.ndarray, "patches channels"],
        colours: Float[np.ndarray, "patches 3"],
    ) -> bool:
        """Say whether the greys agree with each other and with their chart's coloured patches.

        One that is covered has another hue, as has one that is not grey in the infrared. Some in
        shade make the colours seem too bright.
        """
        greys = self.readings / self.readings.max()
        balanced = greys / np.median(greys / greys.mean(1, keepdims=True), 0)
        if np.ptp(balanced, axis=1).max() > _LARGEST_CAST:
            return False
        coloured = ~_is_grey(srgb_to_lab(colours))
        if coloured.sum() < _FEWEST_COLOURS:
            return True
        linear = self.linearize(readings[coloured])
        weights = np.linalg.lstsq(colours[coloured], linear)[0]
        errors = np.linalg.norm(colours[coloured] @ weights - linear, axis=0)
        # Rendering changes green least. Of other channels, some may not follow colour at all.
        channel = _GREEN if linear.shape[1] == 3 else errors.argmin()
        # What the colours say that a white would read.
        gain = weights[:, channel].sum()
        return bool(1 / _LARGEST_GAIN < gain < _LARGEST_GAIN)


def fit_tones(
    readings: Float[np.ndarray, "patches channels"], colours: Float[np.ndarray, "patches 3"]
) -> Tones | None:
    """Fit to the greys among unclipped patches of known linear sRGB, if they span enough."""
    lab = srgb_to_lab(colours)
    greys = np.flatnonzero(_is_grey(lab) & (readings > 0).all(1))
    greys = greys[np.argsort(lab[greys, 0])]
    steps = np.split(greys, np.flatnonzero(np.diff(lab[greys, 0]) > _SAME_LIGHTNESS) + 1)
    if len(steps) < _FEWEST_STEPS or np.ptp(lab[greys, 0]) < _LEAST_RANGE:
        return None
    x, y = (np.array([np.median(part[step], 0) for step in steps]) for part in (readings, colours))
    if np.any(x[-1] < 1.2 * x[0]):
        return None
    if x.shape[1] != 3:
        # What each channel sees is unknown, so the greys are taken as flat; `suit` checks that.
        y = np.repeat(y[:, [_GREEN]], x.shape[1], 1)
    # Glare or uneven light can put neighbouring steps out of order.
    x = np.stack([isotonic_regression(channel).x for channel in x.T], 1)
    return Tones(x + 1e-6 * np.arange(len(x))[:, None], np.maximum.accumulate(y.clip(1e-4)))


def _is_grey(lab: Float[np.ndarray, "patches 3"]) -> Bool[np.ndarray, " patches"]:
    return np.hypot(*lab[:, 1:].T) < _LARGEST_CHROMA
