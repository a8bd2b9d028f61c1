"""What the heading of a column, or of a row, says that it holds."""

import re
from collections import defaultdict
from collections.abc import Sequence

from jaxspec.spectra.containers import RGB, UNNAMED_CAMERA

_LONGEST = 200
_BAND = re.compile(
    r"%?(?:spectral data|spectral|spectrum|spec|reflectance|refl|band|wl|lambda|[rx\u03bb])?"
    r"[ _]?(?:nm)?[ _]?(?:(?<=\w)\()?(\d{1,4}(?:[.,]\d+)?(?:e\+?0*[23])?)"
    r"(?:\.{1,2}nm\.?|[ _]?[\[(]?(?:nm)?[\])]?)(?: ?[\[(]%[\])]|(?<=nm) ?%)?",
    re.IGNORECASE,
)
_SHORTEST_NM, _LONGEST_NM, _BRIGHTNESS_NM = 100, 10_000, 457
_WAVELENGTH = re.compile(
    r"\W*(?:wave[ _]?l.*|wave|wvl|wl\b.*|lambda.*|\u03bb.*|(?:spectral_)?nm\W*|.*[\[(]nm[\])])",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"\W*(?:(?:sample|patch|data|colou?r|chip)[ _]?)?(?:id|name|loc|label|title|no\.?)?",
    re.IGNORECASE,
)
_BEYOND_RGB = {
    "NIR": r"nir|near[ _.-]?(?:ir|infra[ _.-]?red)",
    "IR": r"ir|infra[ _.-]?red",
    "SWIR": r"swir",
    "UV": r"uv|ultra[ _.-]?violet",
    "RED_EDGE": r"red[ _.-]?edge|re",
    "PAN": r"pan|panchromatic",
    "CLEAR": r"clear",
}
_NAMED = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _BEYOND_RGB.items())
# The camera's name is as short as it can be, so that "near IR" is no camera called "near".
_READING = re.compile(
    r"(?:(?P<camera>.+?)[_ .])??(?:(?P<colour>r|g|b|red|green|blue)"
    rf"|(?:{_NAMED})(?:[ _.-]?\(?(?P<tag>\d{{1,4}}) ?(?:nm)?\)?)?"
    r"|(?P<series>c|ch|chan|channel|band|f)[ _.-]?(?P<number>\d{1,3}))",
    re.IGNORECASE,
)
_PATCH = re.compile(r"[cf][ _.-]?\d{1,2}", re.IGNORECASE)
_OTHER_PATCH = re.compile(r"[abd][ _.-]?0?[1-9]", re.IGNORECASE)
_OTHER_QUANTITY = re.compile(
    r"(?:.*[\W_])?(?:(?:cie)?(?:l\W?a\W?b|xyz|xyy|lch|luv)|cmyk?|\dclr|hs[vlb]|s?rgb|d_\w+|de(?:\d+|ab|cmc)?"
    r"|delta\w*|density|hue|chroma|value|lightness|munsell|gloss|id|no|number|index|row|col|column"
    r"|page|pos|position|width|height|area|pixels|count|date|time|sd|std|stdev"
    r"|var|min|max|err|error)(?:[\W_\d].*)?",
    re.IGNORECASE,
)
# Alone, C could be a clear channel; and without K, C, M and Y could be filters.
_COORDINATES = ("lab", "lch", "luv", "xy", "uv", "xyz", "cmyk", "hsv", "hsl", "n")
_SPREAD = re.compile(r"sd|std|std?[ _.]?dev|sigma|var|variance|min|max|err|error", re.IGNORECASE)
_PERCENT = re.compile(
    r"(?:reflect\w{0,6}|remission|transmi\w{0,6}|units?|\b[rt])[\W_]{0,4}(?:in )?(?:%|percent|pct)"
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
    """Return the camera and the channel of a heading such as ``Green``, ``nikon_NIR`` or ``ch1``.

    The channel's name is the same for every spelling: here ``G``, ``NIR`` and ``C1``.
    """
    # Most cells that are tried are numbers, on which the pattern is slow to fail.
    is_text = len(heading) < _LONGEST and heading.strip("0123456789.,+-eE%")
    match = _READING.fullmatch(heading) if is_text else None
    if not match or wavelength(heading):
        return None
    if match["colour"]:
        name = match["colour"][0].upper()
    elif match["series"]:
        # F1 to F8 are the filters of a spectral sensor such as the AS7341.
        name = f"{'F' if match['series'].upper() == 'F' else 'C'}{int(match['number'])}"
    else:
        name = next(name for name in _BEYOND_RGB if match[name]) + (match["tag"] or "")
    return match["camera"] or UNNAMED_CAMERA, name


def channel_order(name: str) -> tuple[int, str, int]:
    """Sort R, G and B first, and then the other channels by name and number."""
    word, digits = _word_and_number(name)
    return RGB.index(name) if name in RGB else len(RGB), word, int(digits or -1)


def channels(header: Sequence[str]) -> dict[str, list[tuple[str, int]]]:
    """Return each camera's channels, with their columns. A lone letter or a spread is no camera."""
    found: dict[str, list[tuple[str, int]]] = defaultdict(list)
    spellings: dict[str, str] = {}
    # Beside A1 or B1, C1 is a chart's patch.
    names_patches = any(_OTHER_PATCH.fullmatch(heading) for heading in header)
    for column, heading in enumerate(header):
        if not (one := channel(heading)):
            continue
        camera, name = one
        of_cielab = column > 0 and header[column - 1].lower() == heading.lower()[:-1] + "a"
        is_patch = names_patches and _PATCH.fullmatch(heading)
        if not (of_cielab or is_patch or _SPREAD.fullmatch(camera)):
            found[spellings.setdefault(camera.lower(), camera)].append((name, column))
    for camera, columns in found.items():
        # Without F1, F2 and F11 are illuminants.
        if "F1" not in dict(columns):
            found[camera] = [one for one in columns if _word_and_number(one[0])[0] != "F"]
    cameras = {camera: one for camera, one in found.items() if _is_camera([n for n, _ in one])}
    # A bare NIR beside named cameras could belong to any of them.
    unnamed = cameras.get(UNNAMED_CAMERA, [])
    if len(cameras) > 1 and len(unnamed) == 1 and not _is_numbered(unnamed[0][0]):
        del cameras[UNNAMED_CAMERA]
    return cameras


def other_quantities(header: Sequence[str]) -> set[int]:
    """Return the columns that are known to be no channels, such as ids, positions and CIELAB."""
    # L*, a*(D65) and u' count as letters.
    bare = [re.sub(r"[*'\u00b0 ]|[\[(].*", "", heading[:_LONGEST]).lower() for heading in header]
    letters = {letter for group in _COORDINATES if set(group) <= set(bare) for letter in group}
    return {
        column
        for column, heading in enumerate(header)
        if bare[column] in letters
        or says_name(heading)
        or _OTHER_QUANTITY.fullmatch(heading[:_LONGEST])
    }


def _word_and_number(name: str) -> tuple[str, str]:
    word = name.rstrip("0123456789")
    return word, name[len(word) :]


def _is_numbered(name: str) -> bool:
    return _word_and_number(name)[0] in ("C", "F")


def _is_camera(names: Sequence[str]) -> bool:
    if all(map(_is_numbered, names)):
        return not {"C0", "C1", "F1"}.isdisjoint(names)
    # On its own, R is a reflectance and UV an instrument's setting.
    return len(names) > 1 or names[0] not in (*RGB, "UV")
