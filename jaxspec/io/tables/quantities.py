"""Telling a table's spectra from the other quantities that instruments put beside them."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Spectra

_UNIT = r"(?: ?[\[(].*[\])])?"
_ABSORBANCE = r"absorban[cz]\w*|optical density|kubelka\W?munk|\bk/s\b"
_NO_SPECTRUM = re.compile(
    rf"\[?(?:abs\.?|{_ABSORBANCE}|f\(r\)|od|log ?\(?1/r\)?|uncertainty|error|band|index|pixel|ev"
    rf"|-log.*|wavenumber|baseline(?: .*)?)\]?{_UNIT}",
    re.IGNORECASE,
)
# Over a table's only column, these are a title's words.
_BESIDE = re.compile(
    rf"(?:wavelength|wvl|fwhm|bandwidth|chan\.#|sd|std|(?:std?|standard)\W?dev\w*){_UNIT}",
    re.IGNORECASE,
)
_RESULT = re.compile(
    r"(?:% ?)?(?:(?:absolute |relative )?(?:refl(?:ect(?:ance|ion|ivity)?)?|transmi\w+)\.?"
    r"|tgt\./ref\.|processed|scope corrected.*|absolute irradiance)"
    rf"(?:[ _]?(?:%|pct|percent))?{_UNIT}"
    rf"|(?:% ?[rt]|[rt] ?%|[rt] ?\(%\)){_UNIT}",
    re.IGNORECASE,
)
_LIGHT = re.compile(r"(?<![a-z])(?:(?:ir)?radiance|(?:ir)?rad\.|counts|dn \()", re.IGNORECASE)
# These are samples' names too, unless the columns beside them show otherwise.
_SOURCE = re.compile(
    r"(?:(?:sample|target|dark|ref|reference|white|background|raw|scope|intensity|signal|spectrum"
    rf"|current|radiance|irradiance|(?:ir)?rad|norm|dn|counts)[ ._]*){{1,3}}{_UNIT}",
    re.IGNORECASE,
)
_NO_SAMPLE = re.compile(r"dark|background|white.+|ref\w* white", re.IGNORECASE)
_OCEAN = {"D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}
_SAYS_ABSORBANCE = re.compile(rf"{_ABSORBANCE}|^(?:a|abs\.?)$|[\[(: ]abs[\])]?$", re.IGNORECASE)
_SAYS_REFLECTANCE = re.compile(r"reflect|transmi|% ?[rt]\b", re.IGNORECASE)
_HIGHEST_ABSORBANCE = 10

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
    results, lights = headed(_RESULT.fullmatch), headed(_LIGHT.search)
    # A column's name tells more than the unit under it.
    steps = headed(lambda text: _SOURCE.fullmatch(text) and text.lower() != "counts")
    sources = {index: text for index, text in (lights | steps).items() if index not in results}
    absorbances = [text for text in others.values() if _SAYS_ABSORBANCE.search(text)]
    if len(others | sources if absorbances else others) == len(labels):
        held = f"absorbance ({absorbances[0]!r})" if absorbances else repr(others[0])
        raise InputError(f"{place}: it holds {held}; export reflectance instead")
    if len(others | beside) < len(labels):
        others |= beside
    if results.keys() - others.keys():
        others |= sources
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


def only_spectra(table: Table) -> Table:
    """Leave out the columns of a table with wavelengths down the side that hold something else."""
    labels = table.column_labels()
    letters = [above[-1] for above in labels if above]
    if "W" in table.header and "P" in letters and set(letters) <= set(_OCEAN):
        labels = [[_OCEAN[letter]] for letter in letters]
    kept, choices = select(table.source.place, labels, table.row_places)
    return replace(table.take(kept), choices=choices)


def is_light(table: Table) -> bool:
    """Say whether the file gives radiance or counts, which have no white."""
    labels = table.column_labels()
    if table.source.light or any("absolute irradiance" in text.lower() for text in table.titles):
        return True
    is_named = (any(_LIGHT.search(text[:80]) for text in above) for above in labels)
    return all(is_named) and not any(map(_SAYS_REFLECTANCE.search, labels[0]))


def refuse_absorbance(table: Table, spectra: Spectra) -> None:
    """Refuse what a title calls absorbance, or a heading ``A`` that every column has."""
    labels = table.column_labels()
    of_all = [text for text in labels[0] if all(text in above for above in labels)]
    for texts in (of_all, table.titles):
        if any(map(_SAYS_REFLECTANCE.search, texts)):
            return
        said = [text for text in texts if _SAYS_ABSORBANCE.search(text) and text != "a"]
        if said and np.median(spectra.values) < _HIGHEST_ABSORBANCE:
            raise table.error(
                f"{said[0][:80]!r} says that it holds absorbance; export reflectance instead, or "
                "change those words if they are wrong"
            )
