"""Telling a table's spectra from the other quantities that instruments put beside them."""

import logging
import re
from collections.abc import Callable

from jaxspec.io.tables.table import Table

_UNIT = r"(?: ?[\[(].*[\])])?"
_NO_SPECTRUM = re.compile(
    r"(?:abs\.?|absorbance|k/s|f\(r\)|od|log ?\(?1/r\)?|uncertainty|error|band|index|pixel|ev"
    rf"|wavenumber){_UNIT}",
    re.IGNORECASE,
)
_REFLECTANCE = re.compile(rf"(?:reflectance|transmittance|%[rt]){_UNIT}", re.IGNORECASE)
# These are samples' names too, unless a column of reflectance shows that they are its sources.
_SOURCES = re.compile(rf"(?:sample|dark|reference|white|radiance|counts){_UNIT}", re.IGNORECASE)

logger = logging.getLogger(__name__)


def only_spectra(table: Table) -> Table:
    """Leave out the columns of a table with wavelengths down the side that hold something else."""

    def headed(matches: Callable[[str], object]) -> dict[int, str]:
        texts = ((i, row[c]) for i, row in enumerate(table.rows) for c in table.labels)
        return {index: text for index, text in texts if matches(text[:80])}

    results, others = headed(_REFLECTANCE.fullmatch), headed(_NO_SPECTRUM.fullmatch)
    sources = headed(_SOURCES.fullmatch) if results else {}
    others |= {index: text for index, text in sources.items() if index not in results}
    if len(others) == len(table.rows):
        raise table.error(f"it holds {others[0]!r}; export reflectance instead")
    for index, text in others.items():
        logger.info("%s, %s: %r is left out", table.source.place, table.row_places[index], text)
    return table.take([index for index in range(len(table.rows)) if index not in others])
