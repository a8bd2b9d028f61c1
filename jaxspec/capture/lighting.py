"""One fit, to all of a chart's patches, of a photograph's tones and of the light across it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import least_squares

from jaxspec.capture.shading import Shading
from jaxspec.capture.tones import Tones, fit_tones
from jaxspec.regression.response import noise_scale, smooth_curves
from jaxspec.spectra.containers import Spectra

_FEWEST_PATCHES = 14
_LIKELY_SATURATION = 0.5
# Where the search starts. One must be exactly 1: from a mere rounding error it takes no step.
_SATURATIONS = np.arange(4, 13) / 10
# A patch's channels err together, so its three errors are counted as one.
_ERRORS_PER_PATCH = 3
# In standard errors. An effect this small is half believed: a slope extends far beyond its chart.
_HALF_BELIEVED = 2.0
_LEAST_MISFIT = 0.002
_MOST_SHAPES, _PATCHES_PER_SHAPE, _SMOOTHNESS = 9, 4, 30.0


class Patches(NamedTuple):
    """The patches of all the charts in one photograph."""

    readings: Float[np.ndarray, "patches channels"]
    """As stored, in 0..1, with any flat field divided out."""
    clipped: Bool[np.ndarray, "patches channels"]
    colours: Float[np.ndarray, "patches 3"]
    """Linear sRGB under D65."""
    centres: Float[np.ndarray, "patches 2"]


def fit_lighting(
    patches: Patches,
    shapes: Float[np.ndarray, "patches shapes"],
    unknown: Shading,
    saturation: float | None,
) -> tuple[Tones, Shading] | None:
    """Return the tones and shading under which the readings are most nearly linear in ``shapes``.

    ``unknown`` says how likely each shading is beforehand. A ``saturation`` of None is fitted too.
    The result is None if the patches have too few greys, or are too few to show a slope.
    """
    sound = ~patches.clipped.any(1)
    if sound.sum() < max(_FEWEST_PATCHES, 2 * shapes.shape[1]):
        return None
    scale = noise_scale(patches.colours)[sound]
    span, colours = np.linalg.qr(shapes[sound] / scale).Q, patches.colours[sound] / scale
    unknown = replace(unknown, centre=patches.centres.mean(0))

    def lighting(parameters: np.ndarray) -> tuple[Tones | None, Shading]:
        shading = replace(unknown, coefficients=parameters[:-1])
        light = shading.light(patches.centres)
        chroma = saturation or 1 + float(parameters[-1])
        return fit_tones(patches.readings, patches.colours, patches.clipped, light, chroma), shading

    def misfit(parameters: np.ndarray) -> np.ndarray:
        tones, shading = lighting(parameters)
        if tones is None:
            return np.ones(colours.size)
        linear = (tones.linearize(patches.readings) / shading.light(patches.centres)[:, None])[
            sound
        ]
        linear /= scale
        # Measured in colours, or taking all the saturation away would seem to fit best.
        return ((linear - span @ (span.T @ linear)) @ np.linalg.lstsq(linear, colours)[0]).ravel()

    starts = [np.array([0, 0, 0, chroma - 1]) for chroma in ([1.0] if saturation else _SATURATIONS)]
    parameters = min(starts, key=lambda start: np.sum(misfit(start) ** 2))
    likely = np.append(np.sqrt(unknown.covariance.diagonal()), _LIKELY_SATURATION)
    freedom = colours.size - 3 * (shapes.shape[1] + 2) - len(likely)
    for _ in range(2):  # The first pass finds how large the errors are.
        variance = np.sum(misfit(parameters) ** 2) / freedom + _LEAST_MISFIT**2
        error = np.sqrt(_ERRORS_PER_PATCH * variance)
        fit = least_squares(
            lambda p, error=error: np.append(misfit(p) / error, p / likely), parameters, xtol=1e-4
        )
        parameters = fit.x
    covariance = np.linalg.inv(fit.jac.T @ fit.jac)
    of_shading, of_saturation = covariance[:-1, :-1], covariance[-1:, -1:]
    believed = _believed(parameters[:-1], of_shading)
    tones, shading = lighting(np.append(believed, _believed(parameters[-1:], of_saturation)))
    if tones is None:
        return None
    left = parameters[:-1] - believed
    shading = replace(shading, covariance=of_shading + np.outer(left, left))
    return replace(tones, ceiling=shading.extremes()[1]), shading


def spectral_shapes(spectra: Spectra) -> Float[np.ndarray, "patches shapes"]:
    """Return a few numbers for each spectrum, in which any camera's readings are nearly linear."""
    smooth = spectra.values @ smooth_curves(spectra.wavelengths, _SMOOTHNESS)
    count = min(_MOST_SHAPES, len(smooth) // _PATCHES_PER_SHAPE)
    return np.linalg.svd(smooth, full_matrices=False).U[:, :count]


def _believed(estimate: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Shrink an estimate towards 0, along each axis on which it is not clearly more than noise."""
    variances, axes = np.linalg.eigh(covariance)
    along = estimate @ axes
    return axes @ (along * along**4 / (along**4 + _HALF_BELIEVED**4 * variances**2))
