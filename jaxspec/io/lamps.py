"""A lamp's measured spectrum."""

from pathlib import Path

from jaxspec.errors import InputError
from jaxspec.io.tables.reading import read_light
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.containers import Spectra

_NEEDED_NM = (420, 680)


def load_light(name: str | Path) -> Spectra:
    """Return a CIE illuminant by name, or the lamp in a table."""
    path = Path(name)
    if not path.is_file():
        return illuminant(str(name))
    lamp = read_light(path)
    if len(lamp.values) != 1:
        raise InputError(f"{path} holds {len(lamp.values)} spectra; a lamp file holds one")
    first, last = lamp.wavelengths[[0, -1]]
    if first > _NEEDED_NM[0] or last < _NEEDED_NM[1]:
        raise InputError(f"{path} covers {first:g}-{last:g} nm; a lamp needs at least 420-680 nm")
    if lamp.values.sum() <= 0:
        raise InputError(f"{path} gives no light")
    return lamp
