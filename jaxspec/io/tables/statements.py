"""What a file's titles and headings say that its spectra are, if they are no reflectances."""

import re

import numpy as np

from jaxspec.io.tables import conditions, quantities
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Spectra

_LONGEST = 200
_HIGHEST_ABSORBANCE = 10
# Among other headings these are samples' names. Au is gold, and a.u. are arbitrary units.
_SHORT_ABSORBANCE = re.compile(r"A|m?AU|K-?M|(?i:density)")
_POWER = re.compile(
    r"(?:(?:relative|rel\.|spectral|radiant)[ _]?)*(?:energy|power|flux|spd)"
    r"(?:[ _](?:distribution|density))?(?: ?[\[(].*)?",
    re.IGNORECASE,
)
# The last is StellarNet's mark of its radiometer mode.
_NO_WHITE = re.compile(
    r"absolute[ _]?irradiance|reference spectrum present\W+no\b"
    r"|not compared to a white reference|^\W*RAD->",
    re.IGNORECASE,
)
_METER_READING = re.compile(
    r"\W*(?:illuminance|lux|ppfd)(?: ?[\[(].*[\])])?(?:[\s:=]+[\d.,]+(?: ?(?:lx|lux))?)?",
    re.IGNORECASE,
)
_OF_THE_LAMP = re.compile(
    r"\b(?:illuminant|under)\b|^\W*(?:lamp|illumination|(?:light )?source|light)\b", re.IGNORECASE
)


def is_light(table: Table) -> bool:
    """Say whether the file gives a light's power or counts, which have no white."""
    labels, titles = _labels(table), _titles(table)
    if table.source.light:
        return True
    if any(map(quantities.SAYS_REFLECTANCE.search, labels[0])) or labels[0][-1:] == ["R"]:
        return False
    if all(any(map(_names_light, above)) for above in labels):
        return True
    if any(map(_NO_WHITE.search, titles)):
        return True
    # A meter lists what it computed from each spectrum. Over several, one value is a setting.
    of_each = (table.header[c] for c in table.labels if all(row[c] for row in table.rows))
    said = titles if len(table.rows) == 1 else of_each if table.turned else ()
    is_metered = any(_METER_READING.fullmatch(text[:_LONGEST]) for text in said)
    return is_metered and not any(re.search("(?i)reflect|transmi", text) for text in titles)


def refuse_absorbance(table: Table, spectra: Spectra) -> None:
    """Refuse what a title or a mode calls absorbance, or a heading that every column has."""
    for place, mode in zip(table.row_places, conditions.modes(table), strict=False):
        if quantities.SAYS_ABSORBANCE.search(mode):
            fault = f"it holds absorbance ({mode[:80]!r})"
            raise table.error(f"{fault}; export reflectance instead", place)
    labels, own_titles = _labels(table), set(_titles(table))
    of_all = [text for text in labels[0] if all(text in above for above in labels)]
    # Under a light's heading, AU stands for arbitrary units.
    is_lamp = is_light(table) or any("intensity" in text.lower() for text in of_all)
    short = [] if is_lamp else list(filter(_SHORT_ABSORBANCE.fullmatch, of_all))
    letter = ["A"] if "A" in own_titles and not is_lamp else []
    for texts, in_short in ((of_all, short), (table.titles, letter)):
        if any(map(quantities.SAYS_REFLECTANCE.search, texts)):
            return
        said = [*filter(quantities.SAYS_ABSORBANCE.search, texts), *in_short]
        if said and np.median(spectra.values) < _HIGHEST_ABSORBANCE:
            raise table.error(
                f"{said[0][:80]!r} says that it holds absorbance; export reflectance instead, or "
                "change those words if they are wrong"
            )


def _names_light(text: str) -> bool:
    return bool(quantities.LIGHT.search(text[:80]) or _POWER.fullmatch(text[:80]))


def _labels(table: Table) -> list[list[str]]:
    """Return what stands above each sample, but for a setting such as ``Illuminant,A``."""
    is_own = [not _OF_THE_LAMP.search(table.header[column]) for column in table.labels]
    return [
        [text for text, kept in zip(above, is_own, strict=False) if kept]
        for above in table.column_labels()
    ]


def _titles(table: Table) -> list[str]:
    """Return the titles, less what they say of the lamp that lit the samples."""
    found = [(text, _OF_THE_LAMP.search(text)) for text in table.titles]
    # Each of a line's cells is a title too.
    words = {word for text, at in found if at for word in text[at.start() :].split()}
    cut = (text[: at.start()] if at else text for text, at in found)
    return [text for text in cut if not set(text.split()) <= words]
