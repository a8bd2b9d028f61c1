"""The measured and standard curves that colour-science ships, as `Spectra`."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.spectra.containers import Spectra, Wavelengths

CAMERAS = ("nikon_5100", "sigma_sdmerill", "canon_5d_mark_ii")


@functools.cache
def observer_1931() -> Spectra:
    """Return the colour-matching functions of the CIE 1931 2 degree observer."""
    return _as_spectra(colour_science().MSDS_CMFS["CIE 1931 2 Degree Standard Observer"])


@functools.cache
def illuminant(name: str) -> Spectra:
    """Return the relative power of a CIE illuminant, such as A, D65, F2 (or FL2) or LED-B3."""
    known = {key.upper(): value for key, value in colour_science().SDS_ILLUMINANTS.items()}
    key = re.sub(r"^F(?=\d)", "FL", name.upper())
    if key not in known:
        raise InputError(
            f"{name} is neither a file nor a CIE illuminant, such as A, D50, D65, E, F2 or LED-B3"
        )
    return _as_spectra([known[key]])


def observer_1964() -> Spectra:
    """Return the colour-matching functions of the CIE 1964 10 degree observer."""
    return _as_spectra(colour_science().MSDS_CMFS["CIE 1964 10 Degree Standard Observer"])


def camera(name: str) -> Spectra:
    """Return the R, G and B sensitivities of one of `CAMERAS`."""
    match name:
        case "nikon_5100":
            return _as_spectra(colour_science().MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"])
        case "sigma_sdmerill":
            return _as_spectra(colour_science().MSDS_CAMERA_SENSITIVITIES["Sigma SDMerill (NPL)"])
        case "canon_5d_mark_ii":
            return _rawtoaces_table("CANON_EOS_5DMark_II_RGB_Sensitivities.csv")
    raise InputError(
        f"no camera is called {name!r}; give a .json or .csv file, or one of {', '.join(CAMERAS)}"
    )


def black_body(kelvin: float, wavelengths: Wavelengths) -> Float[np.ndarray, " bands"]:
    """Return Planck's spectral radiance, relative to its largest value at these wavelengths."""
    radiance = colour_science().colorimetry.planck_law(wavelengths * 1e-9, kelvin)
    return radiance / radiance.max()


def adobe_rgb_encode(linear: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Apply the gamma of Adobe RGB (1998) to values in 0..1."""
    return colour_science().RGB_COLOURSPACES["Adobe RGB (1998)"].cctf_encoding(linear)


def measured_reflectances(wavelengths: Wavelengths) -> Spectra:
    """Return the 190 rawtoaces training patches, the ColorChecker and the CIE 2017 test colours."""
    colour = colour_science()
    tables = [
        _rawtoaces_table("190_Patches.csv"),
        _as_spectra(colour.SDS_COLOURCHECKERS["ColorChecker N Ohta"]),
        _as_spectra(colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))),
    ]
    values = np.concatenate([table.resample(wavelengths).values for table in tables])
    return Spectra(values, wavelengths, tuple(name for table in tables for name in table.names))


@functools.cache
def colour_science() -> Any:
    """Return the ``colour`` package."""
    # The import takes seconds, and changes how NumPy prints.
    with np.printoptions():
        import colour
    return colour


def _rawtoaces_table(name: str) -> Spectra:
    path = Path(colour_science().characterisation.__file__).parent / "datasets" / "rawtoaces" / name
    return _as_spectra(colour_science().read_sds_from_csv_file(str(path)))


def _as_spectra(distributions: Any) -> Spectra:
    table = colour_science().MultiSpectralDistributions(distributions)
    return Spectra(table.values.T, table.wavelengths, tuple(table.labels))
