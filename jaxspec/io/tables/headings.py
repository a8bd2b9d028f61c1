"""What the heading of a column, or of a row, says that it holds."""

import re
from collections import defaultdict
from collections.abc import Sequence

from jaxspec.spectra.containers import UNNAMED_CAMERA

_LONGEST = 200
_BAND = re.compile(
    r"%?(?:spectral data|spectral|spectrum|spec|reflectance|refl|band|wl|lambda|[rx\u03bb])?"
    r"[ _]?(?:nm)?[ _]?(?:(?<=\w)\()?(\d{1,4}(?:[.,]\d+)?(?:e\+?0*[23])?)"
    r"(?:\.{1,2}nm\.?|[ _]?[\[(]?(?:nm)?[\])]?)(?: ?[\[(]%[\])]|(?<=nm) ?%)?",
    re.IGNORECASE,
)
_SHORTEST_NM, _LONGEST_NM, _BRIGHTNESS_NM = 100, 10_000, 457
_WAVELENGTH = re.compile(
    r"\W*(?:wave[ _]?l.*|wl\b.*|lambda.*|\u03bb.*|(?:spectral_)?nm\W*|.*[\[(]nm[\])])",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"\W*(?:(?:sample|patch|data|colou?r|chip)[ _]?)?(?:id|name|loc|label|title|no\.?)?",
    re.IGNORECASE,
)
_READING = re.compile(r"(?:(.+)[_ .])?(r|g|b|red|green|blue)", re.IGNORECASE)
_SPREAD = re.compile(r"sd|std|std?[ _.]?dev|sigma|var|variance|min|max|err|error", re.IGNORECASE)
_PERCENT = re.compile(
    r"(?:reflect\w{0,6}|remission|transmi\w{0,6}|units?|\b[rt])\W{0,4}(?:in )?(?:%|percent)"
    r"|(?:^|[^\d ] ?)(?:%|percent) ?(?:[rt]\b|reflect|transmi)|^[\[(]?%[\])]?$|^spectral_pct$",
    re.IGNORECASE,
)


def wavelength(heading: str) -> float | None:
    """Return the nm of a heading such as ``400``, ``400 nm``, ``nm400`` or ``SPECTRAL_NM_400``."""
    match = _BAND.fullmatch(heading) if len(heading) < _LONGEST else None
    value = float(match[1].replace(",", ".")) if match else 0
    return value if _SHORTEST_NM <= value < _LONGEST_NM else None


def bands(header: Sequence[str]) -> dict[int, float]:
    """Return the wavelength of each column that has one."""
    found = {column: nm for column, heading in enumerate(header) if (nm := wavelength(heading))}
    # On its own, R457 is a paper's brightness.
    lettered = [column for column in found if header[column][0] in "Rr"]
    return {c: nm for c, nm in found.items() if lettered != [c] or nm != _BRIGHTNESS_NM}


def says_wavelength(heading: str) -> bool:
    """Say whether wavelengths stand under a heading."""
    return bool(_WAVELENGTH.fullmatch(heading[:_LONGEST])) and wavelength(heading) is None


def says_name(heading: str) -> bool:
    """Say whether samples' names or numbers stand under a heading."""
    return heading[-1:].isalpha() | heading.endswith(".") and bool(_NAME.fullmatch(heading))


def says_percent(text: str) -> bool:
    """Say whether a title or a heading gives the spectra's unit as percent."""
    return bool(_PERCENT.search(text[:_LONGEST])) or ("%" in text and wavelength(text) is not None)


def channel(heading: str) -> tuple[str, str] | None:
    """Return the camera and the letter of a heading such as ``R``, ``Green`` or ``nikon_B``."""
    match = _READING.fullmatch(heading) if len(heading) < _LONGEST else None
    return (match[1] or UNNAMED_CAMERA, match[2][0].upper()) if match else None


def channels(header: Sequence[str]) -> dict[str, list[tuple[str, int]]]:
    """Return each camera's letters, with their columns. A lone letter or a spread is no camera."""
    found: dict[str, list[tuple[str, int]]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for column, heading in enumerate(header):
        of_cielab = column > 0 and header[column - 1].lower() == heading.lower()[:-1] + "a"
        if not of_cielab and (one := channel(heading)) and not _SPREAD.fullmatch(one[0]):
            found[spellings.setdefault(one[0].lower(), one[0])].append((one[1], column))
    return {camera: letters for camera, letters in found.items() if len(letters) > 1}
