"""A lamp's measured spectrum."""

import re
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import read_table
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Spectra

_NUMBER = r"[-+]?\d*[.,]?\d+(?:e[-+]?\d+)?"
# A wavelength, perhaps labelled as in Sekonic's "Spectral Data 380[nm]", then the rest of its line.
_LINE = re.compile(
    r"\s*(?:spectral data |nm)?(\d{3,4}(?:\.\d+|,\d+(?=[;\t]))?|\d\.\d+e\+?0*[23])"
    r" ?(?:nm|\[nm\])?[,;\s]+(.*)",
    re.IGNORECASE,
)
_NEEDED_NM = (420, 680)


def load_light(name: str | Path) -> Spectra:
    """Return a CIE illuminant by name, or the lamp in a file."""
    path = Path(name)
    if not path.is_file():
        return illuminant(str(name))
    lamp = _read(path)
    first, last = lamp.wavelengths[[0, -1]]
    if first > _NEEDED_NM[0] or last < _NEEDED_NM[1]:
        raise InputError(f"{path} covers {first:g}-{last:g} nm; a lamp needs at least 420-680 nm")
    if lamp.values.sum() <= 0:
        raise InputError(f"{path} gives no light")
    return lamp


def _read(path: Path) -> Spectra:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.startswith("SPECT"):
        return _read_argyll(path, text)
    lines = enumerate(text.replace('"', "").splitlines(), 1)
    rows = {number: match for number, line in lines if (match := _LINE.fullmatch(line))}
    if len(rows) < 3:
        table = read_table(path, white=1.0).spectra
        if len(table.values) != 1:
            raise InputError(f"{path} holds {len(table.values)} spectra; a lamp file holds one")
        return table
    # Some meters list the spectrum again at a finer step. The later value counts.
    power = {}
    for number, match in rows.items():
        if not re.fullmatch(_NUMBER, value := match[2].strip(",; \t"), re.IGNORECASE):
            raise InputError(f"{path}, line {number}: {value!r} is not one number")
        power[float(match[1].replace(",", "."))] = float(value.replace(",", "."))
    wavelengths, values = np.array(sorted(power.items())).T
    return Spectra(values[None], wavelengths, (path.stem,))


def _read_argyll(path: Path, text: str) -> Spectra:
    # Its field names are rounded to whole nanometres, so the range is taken from the keywords.
    ends = [re.search(rf'SPECTRAL_{end}_NM\s+"?({_NUMBER})', text) for end in ("START", "END")]
    data = re.search(r"^BEGIN_DATA\s*\n(.*)", text, re.MULTILINE)
    if ends[0] is None or ends[1] is None or data is None:
        raise InputError(f"{path} lacks SPECTRAL_START_NM, SPECTRAL_END_NM or its data")
    values = np.array(re.findall(_NUMBER, data[1], re.IGNORECASE), float)
    wavelengths = np.linspace(float(ends[0][1]), float(ends[1][1]), len(values))
    return Spectra(values[None], wavelengths, (path.stem,))
