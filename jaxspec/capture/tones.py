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
# JPEG's luma, about which cameras turn the saturation up.
_LUMA = np.array([0.299, 0.587, 0.114])
# Of the last slope over the one before it. A curve that steepens so has a shoulder.
_SHOULDER = 1.15
# Of the power between two greys. Any rendering's is near 1 / 2.2.
_LINEAR_FROM, _MID_GREY = 0.8, 0.2


@dataclass(frozen=True)
class Tones:
    """For each channel, the readings of some greys in rising order, and their reflectances."""

    readings: Float[np.ndarray, "steps channels"]
    levels: Float[np.ndarray, "steps channels"]
    """A channel that clipped at the last steps repeats the one before them."""
    saturation: float = 1.0
    """The factor on chroma that undoes the camera's own, before the curves are undone."""
    ceiling: float = 1.0
    """The level of a perfect white where the light is strongest."""

    @property
    def mid_grey(self) -> int:
        """The index of the step that is nearest to a mid-grey."""
        return int(np.abs(self.levels.mean(1) / self.levels[-1].mean() - _MID_GREY).argmin())

    @property
    def are_linear(self) -> bool:
        """Whether the readings are in proportion to the light, as a RAW file's are."""
        # From mid-grey up, since flare and gloss bend the darkest steps either way.
        middle = self.mid_grey
        spans = [np.log(part[-1] / part[middle]).mean() for part in (self.readings, self.levels)]
        return bool(spans[0] > _LINEAR_FROM * spans[1])

    def linearize(
        self, readings: Float[np.ndarray, "*pixels channels"]
    ) -> Float[np.ndarray, "*pixels channels"]:
        """Return for each reading the reflectance of the grey that would give it."""
        readings, channels = _desaturated(readings, self.saturation), []
        for channel in range(self.readings.shape[1]):
            x, y, power = _knots(self.readings[:, channel], self.levels[:, channel])
            value = readings[..., channel].clip(0) ** power
            slope = (y[-1] - y[-2]) / (x[-1] - x[-2])
            inside = np.interp(value, np.append(0, x), np.append(0, y))
            # A shoulder's slope would soon pass what any surface reflects.
            most = max(self.ceiling ** (1 / _GAMMA), y[-1])
            channels.append(np.minimum(inside + slope * (value - x[-1]).clip(0), most))
        return np.stack(channels, -1) ** _GAMMA

    def suit(
        self,
        readings: Float[np.ndarray, "patches channels"],
        colours: Float[np.ndarray, "patches 3"],
        light: Float[np.ndarray, " patches"] | None = None,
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
        linear = self.linearize(readings[coloured]) / (
            1 if light is None else light[coloured, None]
        )
        weights = np.linalg.lstsq(colours[coloured], linear)[0]
        errors = np.linalg.norm(colours[coloured] @ weights - linear, axis=0)
        # Rendering changes green least. Of other channels, some may not follow colour at all.
        channel = _GREEN if linear.shape[1] == 3 else errors.argmin()
        # What the colours say that a white would read.
        gain = weights[:, channel].sum()
        return bool(1 / _LARGEST_GAIN < gain < _LARGEST_GAIN)


def fit_tones(
    readings: Float[np.ndarray, "patches channels"],
    colours: Float[np.ndarray, "patches 3"],
    clipped: Bool[np.ndarray, "patches channels"] | None = None,
    light: Float[np.ndarray, " patches"] | None = None,
    saturation: float = 1.0,
) -> Tones | None:
    """Fit to the greys among patches of known linear sRGB, if their unclipped ones span enough.

    ``light`` is the relative light on each patch, which the levels then include.
    """
    clipped = np.zeros(readings.shape, bool) if clipped is None else clipped
    lab, readings = srgb_to_lab(colours), _desaturated(readings, saturation)
    greys = np.flatnonzero(_is_grey(lab) & (readings > 0).all(1))
    greys = greys[np.argsort(lab[greys, 0])]
    steps = np.split(greys, np.flatnonzero(np.diff(lab[greys, 0]) > _SAME_LIGHTNESS) + 1)
    sound = [step for step in steps if not clipped[step].any(1).all()]
    if len(sound) < _FEWEST_STEPS or np.ptp(lab[np.concatenate(sound), 0]) < _LEAST_RANGE:
        return None
    if readings.shape[1] != 3:
        # What each channel sees is unknown, so the greys are taken as flat; `suit` checks that.
        colours = np.repeat(colours[:, [_GREEN]], readings.shape[1], 1)
    levels = (colours if light is None else light[:, None] * colours).clip(1e-4)
    curves = [_curve(steps, *one) for one in zip(readings.T, levels.T, clipped.T, strict=True)]
    x, y = np.stack(curves, -1)
    return None if np.any(x[-1] < 1.2 * x[0]) else Tones(x, y, saturation)


def _curve(
    steps: list[np.ndarray], readings: np.ndarray, levels: np.ndarray, clipped: np.ndarray
) -> Float[np.ndarray, "2 steps"]:
    """Return one channel's reading and level at each step."""

    def rising(steps: list[np.ndarray]) -> np.ndarray:
        x, y = np.array([[np.median(part[step]) for step in steps] for part in (readings, levels)])
        # Glare or uneven light can put neighbouring steps out of order.
        x = isotonic_regression(x).x + 1e-6 * np.arange(len(x))
        return np.array([x, np.maximum.accumulate(y)])

    sound = [step[~clipped[step]] for step in steps if not clipped[step].all()]
    curve = rising(sound)
    if len(sound) < len(steps) and clipped[steps[len(sound)]].all():
        x, y, _ = _knots(*curve)
        before, last = (np.diff(y) / np.diff(x))[-2:]
        # A shoulder nears full scale slowly, so the first grey to reach it has only just done so.
        if last > _SHOULDER * before:
            curve = rising([*sound, steps[len(sound)]])
    return np.pad(curve, ((0, 0), (0, len(steps) - curve.shape[1])), "edge")


def _knots(readings: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return powers of both, between which any camera's curve bends little, and the readings'."""
    x, first = np.unique(readings, return_index=True)
    y = levels[first] ** (1 / _GAMMA)
    power = float(np.clip(np.log(y[-1] / y[0]) / np.log(x[-1] / x[0]), 1 / _GAMMA, 1))
    return x**power, y, power


def _desaturated(readings: np.ndarray, saturation: float) -> np.ndarray:
    if saturation == 1:
        return readings
    matrix = saturation * np.eye(3) + (1 - saturation) * _LUMA[:, None]
    return readings @ matrix.astype(readings.dtype)


def _is_grey(lab: Float[np.ndarray, "patches 3"]) -> Bool[np.ndarray, " patches"]:
    return np.hypot(*lab[:, 1:].T) < _LARGEST_CHROMA
