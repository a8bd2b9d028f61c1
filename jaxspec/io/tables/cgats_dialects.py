"""Spectra in the CGATS dialects that other programs expect."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import cgats
from jaxspec.io.tables.cells import digits
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.spectra.colorimetry import xyz_matrix
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import RGB, Pairs, Spectra, even_step

_Columns = dict[str, list[str]]


def write_plain(path: Path, pairs: Pairs) -> None:
    """Write CGATS.17 with reflectances in 0..1, as i1Profiler does."""
    spectra, columns = pairs.spectra, _names(pairs.spectra, "SAMPLE_NAME")
    for camera, values in pairs.readings.items():
        name = re.sub(r"\W", "_", camera)
        columns |= _columns((f"{name}_{channel}" for channel in pairs.channels_of(camera)), values)
    columns |= _columns((f"SPECTRAL_NM_{digits(nm)}" for nm in spectra.wavelengths), spectra.values)
    cgats.write(path, "CGATS.17", {}, columns)


def write_chart(path: Path, pairs: Pairs) -> None:
    """Write ArgyllCMS's ``.ti3`` or ``.cie``: RGB, XYZ under D50, and spectra, all in percent."""
    if len(pairs.readings) > 1:
        raise InputError("an ArgyllCMS file holds one camera's readings; write a .csv or .txt file")
    for camera in pairs.readings:
        if (channels := pairs.channels_of(camera)) != RGB:
            raise InputError(
                f"an ArgyllCMS file holds R, G and B, not {', '.join(channels)}; write a .csv or "
                ".txt file"
            )
    spectra = pairs.spectra
    rgb = next(iter(pairs.readings.values()), np.zeros((len(spectra.names), 3)))
    keywords, bands = _argyll_bands(spectra, 100)
    xyz = spectra.values @ xyz_matrix(spectra.wavelengths, illuminant("D50"))
    columns = _names(spectra, "SAMPLE_LOC")
    columns |= _columns(("RGB_R", "RGB_G", "RGB_B"), 100 * rgb / guess_full_scale(rgb))
    columns |= _columns(("XYZ_X", "XYZ_Y", "XYZ_Z"), 100 * xyz) | bands
    kind = {"DEVICE_CLASS": "INPUT", "COLOR_REP": "XYZ_RGB"}
    cgats.write(path, "CTI3   ", kind | keywords, columns)


def write_spectra(path: Path, pairs: Pairs) -> None:
    """Write ArgyllCMS's ``.sp``: one spectrum as it is, for a lamp, or else reflectances."""
    several = len(pairs.spectra.names) > 1
    keywords, bands = _argyll_bands(pairs.spectra, 100 if several else 1)
    keywords |= {"MEAS_TYPE": "REFLECTIVE"} if several else {}
    cgats.write(path, "SPECT  ", keywords, bands | _names(pairs.spectra, "SAMPLE_NAME"))


def _names(spectra: Spectra, field: str) -> _Columns:
    numbers = [str(number) for number in range(1, len(spectra.names) + 1)]
    return {"SAMPLE_ID": numbers, field: [cgats.quoted(name) for name in spectra.names]}


def _columns(fields: Iterable[str], values: np.ndarray) -> _Columns:
    # ArgyllCMS takes a column without decimal points for integers, and refuses it.
    texts = ([repr(float(digits(value))) for value in column] for column in values.T)
    return dict(zip(fields, texts, strict=True))


def _argyll_bands(spectra: Spectra, white: float) -> tuple[dict[str, str], _Columns]:
    bands = spectra.wavelengths
    if (even_step(bands) or 0) < 1:
        raise InputError(
            "ArgyllCMS needs bands at even steps of 1 nm or more; give --resample FIRST,LAST,STEP"
        )
    keywords = {
        "SPECTRAL_BANDS": str(len(bands)),
        "SPECTRAL_START_NM": digits(bands[0]),
        "SPECTRAL_END_NM": digits(bands[-1]),
        "SPECTRAL_NORM": digits(white),
    }
    return keywords, _columns((f"SPEC_{int(nm + 0.5)}" for nm in bands), white * spectra.values)
