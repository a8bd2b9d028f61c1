"""The colour of spectra under a light, for the CIE 1931 2 degree observer."""

import numpy as np
from jaxtyping import Float

from jaxspec.spectra.colour_tables import colour_science, illuminant, observer_1931
from jaxspec.spectra.containers import Spectra, Wavelengths, interpolation, wavelength_range

_Triples = Float[np.ndarray, "*samples 3"]

# A lamp's lines fall between a cube's bands, so the sums are taken nanometre by nanometre.
_FINE = wavelength_range(380, 780, 1)
# Beyond these, colour-matching functions are small enough for the end values to stand in.
_NEEDED_NM = (450, 650)


def shows_colour(wavelengths: Wavelengths) -> bool:
    """Say whether bands span enough of the visible range to give a colour."""
    return bool(wavelengths[0] <= _NEEDED_NM[0] and wavelengths[-1] >= _NEEDED_NM[1])


def xyz_matrix(wavelengths: Wavelengths, light: Spectra) -> Float[np.ndarray, "bands 3"]:
    """Return the matrix from reflectances to XYZ, with Y = 1 for a perfect white.

    Reflectance is linear between the bands, and keeps its end values beyond them (CIE 15).
    """
    weights = observer_1931().resample(_FINE).values * light.resample(_FINE, outside=0.0).values
    return interpolation(wavelengths, _FINE, hold_ends=True) @ weights.T / weights[1].sum()


def srgb_matrix(
    wavelengths: Wavelengths, light: Spectra, adapt: bool = True
) -> Float[np.ndarray, "bands 3"]:
    """Return the matrix from reflectances to linear sRGB.

    With ``adapt`` the viewer is used to the light (Bradford), and white stays white. Without, the
    light's own colour shows, scaled so that white just fits the display.
    """
    xyz = xyz_matrix(wavelengths, light)
    rgb = xyz_to_srgb(xyz, xyz.sum(0) if adapt else None)
    return rgb / rgb.sum(0).max()


def xyz_to_srgb(xyz: _Triples, white: Float[np.ndarray, "3"] | None = None) -> _Triples:
    """Return linear sRGB, unclipped. Given the XYZ of the scene's ``white``, adapt from it."""
    colour = colour_science()
    xy = None if white is None else colour.XYZ_to_xy(white)
    return colour.XYZ_to_RGB(xyz, "sRGB", xy, "Bradford")


def srgb_encode(linear: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Clip to 0..1 and apply sRGB's transfer function."""
    return np.asarray(colour_science().models.eotf_inverse_sRGB(np.clip(linear, 0, 1)))


def srgb_decode(encoded: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Undo sRGB's transfer function."""
    return np.asarray(colour_science().models.eotf_sRGB(encoded))


def srgb_to_lab(linear: _Triples) -> _Triples:
    """Return the CIELAB of linear sRGB."""
    colour = colour_science()
    return colour.XYZ_to_Lab(colour.RGB_to_XYZ(linear, "sRGB"))


def daylight_srgb(spectra: Spectra) -> Float[np.ndarray, "samples 3"]:
    """Return linear sRGB under D65, unclipped."""
    return spectra.values @ srgb_matrix(spectra.wavelengths, illuminant("D65"))
