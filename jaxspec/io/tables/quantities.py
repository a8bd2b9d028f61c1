"""Telling a table's spectra from the other quantities that instruments put beside them."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from jaxspec.errors import InputError
from jaxspec.io.tables import headings
from jaxspec.io.tables.table import Table

_UNIT = r"(?: ?[\[(].*[\])])?"
_ABSORBANCE = r"absorban[cz]\w*|optical density|kubelka\W?munk|\bk/s\b"
# Within a longer title, these may be about something else.
_ABSORBANCE_ALONE = r"abs\.?|absorption|extin[ck]tion|log(?:10)? ?\(?1/[rt]\)?"
_NO_SPECTRUM = re.compile(
    rf"\[?(?:{_ABSORBANCE_ALONE}|{_ABSORBANCE}|f\(r\)|od|uncertainty|error|band|index|pixel|ev"
    rf"|.*[\[(]ev[\])]|-log.*|wavenumber|baseline(?: .*)?)\]?{_UNIT}",
    re.IGNORECASE,
)
# Over a table's only column, these are a title's words.
_BESIDE = re.compile(
    r"(?:wavelength|wvl|fwhm|bandwidth|chan\.#|sd|std|(?:std?|standard)\W?dev\w*"
    rf"|temperature|humidity){_UNIT}",
    re.IGNORECASE,
)
_RESULT = re.compile(
    r"(?:% ?)?(?:(?:absolute |relative )?(?:refl(?:ect(?:ance|ion|ivity)?)?|transmi\w+)\.?"
    r"|tgt\./ref\.|processed|scope corrected.*|absolute irradiance)"
    rf"(?:[ _]?(?:%|pct|percent))?{_UNIT}"
    rf"|(?:% ?[rt]|[rt] ?%|[rt] ?\(%\)){_UNIT}",
    re.IGNORECASE,
)
LIGHT = re.compile(r"(?<![a-z])(?:(?:ir)?radiance|(?:ir)?rad\.|counts|dn \()", re.IGNORECASE)
# These are samples' names too, unless the columns beside them show otherwise.
_SOURCE = re.compile(
    r"(?:(?:sample|target|dark|ref|reference|white|background|raw|scope|intensity|signal|spectrum"
    rf"|current|radiance|irradiance|(?:ir)?rad|norm|dn|counts)[ ._]*){{1,3}}{_UNIT}",
    re.IGNORECASE,
)
_NO_SAMPLE = re.compile(r"dark|background|white.+|ref\w* white", re.IGNORECASE)
_OCEAN = {"D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}
SAYS_ABSORBANCE = re.compile(
    rf"{_ABSORBANCE}|^(?:{_ABSORBANCE_ALONE}){_UNIT}$|[\[(: ]abs[\])]?$", re.IGNORECASE
)
SAYS_REFLECTANCE = re.compile(r"reflect|transmi|% ?[rt]\b", re.IGNORECASE)
_FILTER = re.compile(r".{0,2}|cyan|magenta|yellow|orange|emerald|violet|white|mono", re.IGNORECASE)
_ONLY_UNIT = re.compile(r"|%|-|percent|[\[(].*[\])]", re.IGNORECASE)

logger = logging.getLogger(__name__)


def select(
    place: str, labels: Sequence[Sequence[str]], columns: Sequence[str]
) -> tuple[list[int], tuple[str, ...]]:
    """Return the columns that may be spectra, and their `Table.choices` if the user must choose.

    Args:
        place: The file, for messages.
        labels: What stands above each column.
        columns: Where each is, for messages.
    """

    def headed(matches: Callable[[str], object]) -> dict[int, str]:
        texts = ((index, text) for index, above in enumerate(labels) for text in above)
        return {index: text for index, text in texts if matches(text[:80])}

    others, beside = headed(_NO_SPECTRUM.fullmatch), headed(_BESIDE.fullmatch)
    results, lights = headed(_RESULT.fullmatch), headed(LIGHT.search)
    # A column's name tells more than the unit under it.
    steps = headed(lambda text: _SOURCE.fullmatch(text) and text.lower() != "counts")
    sources = {index: text for index, text in (lights | steps).items() if index not in results}
    absorbances = [text for text in others.values() if SAYS_ABSORBANCE.search(text)]
    if len(others | sources if absorbances else others) == len(labels):
        held = f"absorbance ({absorbances[0]!r})" if absorbances else repr(others[0])
        raise InputError(f"{place}: it holds {held}; export reflectance instead")
    if len(others | beside) < len(labels):
        others |= beside
    if results.keys() - others.keys():
        others |= sources
    others = _beside_result(labels, set(others)) | others
    for index, text in sorted(others.items()):
        logger.info("%s, %s: %r is left out", place, columns[index], text)
    kept = [index for index in range(len(labels)) if index not in others]
    # Where no column is the one result, a step of the measurement may be meant, or be a sample.
    doubtful = {index: sources[index] for index in kept if index in sources}
    if results.keys() & set(kept):
        is_unclear = bool(sources)
    else:
        is_mixed = 0 < len(doubtful.keys() & lights.keys()) < len(kept)
        named = {text for index, text in steps.items() if index in doubtful}
        is_unclear = is_mixed or len(named) > 1 or any(map(_NO_SAMPLE.match, named))
    choices = tuple((doubtful | results).get(index, "samples") for index in kept)
    return kept, choices if is_unclear and len(set(choices)) > 1 else ()


def _beside_result(labels: Sequence[Sequence[str]], left_out: set[int]) -> dict[int, str]:
    """Return the columns with other headings, in a row that heads one as the reflectance."""
    kept = {index: above for index, above in enumerate(labels) if index not in left_out}
    for level in reversed(range(min(map(len, labels)))):
        row = {index: above[level][:80] for index, above in kept.items()}
        rest = {index: text for index, text in row.items() if text != "R"}
        # Beside G and B, or Q and S, a plain R is a channel or a sample.
        is_r = len(rest) < len(row) and not any(
            _FILTER.fullmatch(text) or headings.channel(text) for text in rest.values()
        )
        if is_r or any(map(_RESULT.fullmatch, row.values())):
            return {
                index: text
                for index, text in rest.items()
                if text and not any(map(_may_be_result, kept[index]))
            }
        # Above the samples' names, such a word is a title.
        if not all(map(_ONLY_UNIT.fullmatch, row.values())):
            break
    return {}


def _may_be_result(text: str) -> bool:
    return bool(_RESULT.fullmatch(text[:80]) or re.search(r"(?i)refl|transmi|%[rt]|[rt]%", text))


def only_spectra(table: Table) -> Table:
    """Leave out the columns of a table with wavelengths down the side that hold something else."""
    labels = table.column_labels()
    letters = [above[-1] for above in labels if above]
    if "W" in table.header and "P" in letters and set(letters) <= set(_OCEAN):
        labels = [[_OCEAN[letter]] for letter in letters]
    kept, choices = select(table.source.place, labels, table.row_places)
    return replace(table.take(kept), choices=choices)
