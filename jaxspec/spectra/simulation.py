"""Simulated camera readings of spectra."""

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Spectra, Wavelengths, describe_bands

# Of a channel's greatest sensitivity.
_TAIL = 0.05


def response(
    camera: Spectra, wavelengths: Wavelengths, light: Float[np.ndarray, " bands"] | float = 1.0
) -> Float[np.ndarray, "bands channels"]:
    """Return the matrix from spectra to linear readings, balanced so that white reads 1.

    The camera is taken to be blind outside its measured range.
    """
    widths = np.gradient(wavelengths)
    sensitivities = camera.resample(wavelengths, outside=0.0).values
    curves = sensitivities * light * widths
    white = curves.sum(1)
    # Balancing would magnify a channel's mere tail, and every spectrum would read as grey.
    peaks = sensitivities.max(1)
    if not np.all((white > 0) & (peaks > _TAIL * camera.values.max(1))):
        raise InputError(
            f"cannot simulate the camera: a channel is blind to {describe_bands(wavelengths)}, or "
            "nearly so; name a camera whose sensitivities lie there"
        )
    return curves.T / white


def studio_readings(
    spectra: Spectra, camera: Spectra, kelvin: float, noise: float, rng: np.random.Generator
) -> Float[np.ndarray, "samples channels"]:
    """Return 8-bit readings, as byte / 255, in the manner of the chip study's photographs.

    The samples are lit by a black body and white-balanced. Gaussian noise with standard deviation
    ``noise`` (white is 1) is added before Adobe RGB's gamma.
    """
    light = colour_tables.black_body(kelvin, spectra.wavelengths)
    linear = spectra.values @ response(camera, spectra.wavelengths, light)
    linear += rng.normal(0, noise, linear.shape)
    return np.round(255 * colour_tables.adobe_rgb_encode(np.clip(linear, 0, 1))) / 255
