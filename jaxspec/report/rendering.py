"""A cube as an 8-bit image."""

import numpy as np
from jaxtyping import Float, UInt8

from jaxspec.errors import InputError
from jaxspec.io.cubes.reading import StoredCube
from jaxspec.spectra.colorimetry import shows_colour, srgb_encode, srgb_matrix
from jaxspec.spectra.containers import Spectra, describe_bands, interpolation

_LEVELS = 2**16 - 1


def relit(cube: StoredCube, light: Spectra, adapt: bool) -> UInt8[np.ndarray, "height width 3"]:
    """Return the cube's sRGB under a light."""
    if not shows_colour(cube.wavelengths):
        raise InputError(
            f"{cube.name} has {describe_bands(cube.wavelengths)}, too little of the visible range "
            "for a colour; use --wavelength"
        )
    return _project(cube, srgb_matrix(cube.wavelengths, light, adapt))


def one_wavelength(cube: StoredCube, wavelength: float) -> UInt8[np.ndarray, "height width"]:
    """Return the cube at one wavelength, between its bands if need be, with sRGB's encoding."""
    bands = cube.wavelengths
    if not bands[0] <= wavelength <= bands[-1]:
        raise InputError(f"{cube.name} has {describe_bands(bands)}, and so not {wavelength:g} nm")
    return _project(cube, interpolation(bands, np.array([float(wavelength)])))[..., 0]


def _project(
    cube: StoredCube, matrix: Float[np.ndarray, "bands channels"]
) -> UInt8[np.ndarray, "height width channels"]:
    height, width, _ = cube.values.shape
    encoded = np.round(255 * srgb_encode(np.arange(_LEVELS + 1) / _LEVELS)).astype(np.uint8)
    weights = (matrix * _LEVELS).astype(np.float32)
    image = np.empty((height, width, matrix.shape[1]), np.uint8)
    for part in cube.strips():
        linear = np.nan_to_num(cube.rows(part) @ weights).clip(0, _LEVELS)
        image[part] = encoded[np.round(linear).astype(np.uint16)]
    return image
