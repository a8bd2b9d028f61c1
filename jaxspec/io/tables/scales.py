"""The ranges that a table's reflectances and readings are in, and the bands that are sound."""

import logging
import re

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.io.tables import headings, statements
from jaxspec.io.tables.cells import number
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Spectra, Wavelengths

# Every instrument is sound here. Beyond, a lamp is weak, a detector blind or the air opaque.
_JUDGED_NM, _VISIBLE_NM = (420, 680), (400, 700)
# Fluorescent samples pass 1 at some bands, though not by this much, nor at most of them.
_LARGEST, _LARGEST_MEDIAN = 2.0, 1.1
# Brighteners take a white above 1 only in the blue, and other dyes absorb where they do not glow.
_BRIGHTENERS_END_NM, _BRIGHTEST_WHITE, _ABSORBED = 500, 1.05, 0.15
_MOST_BLACKS = 5
# A black is flat. A colour's brightest part passes its darkest by this factor, and by this much.
_COLOUR_RATIO, _COLOUR_SPREAD, _PARTS = 1.5, 0.05, 6
# Noise takes dark samples below 0, though not this far.
_LOWEST = -0.5
_BANDS_TO_A_SPIKE = 10
_FRACTION = re.compile(r"[\[(](?:1\.0|0 ?(?:-|\.\.) ?1|fraction)[\])]", re.IGNORECASE)
_NEITHER = "is a reflectance neither in 0..1 nor in percent like the rest"
_CURE = "give --white, the value that stands for 1 (for grid, --config.data.white)"

logger = logging.getLogger(__name__)


def reflectances(table: Table, white: float | None, or_lamp: bool) -> tuple[Spectra, float]:
    """Return the spectra in about 0..1 over their sound range, and what they were divided by.

    With ``or_lamp``, a light's power is returned as it is stored.
    """
    spectra = without_empty_ends(table).spectra()
    statements.refuse_absorbance(table, spectra)
    is_light, is_given = statements.is_light(table), bool(white)
    if or_lamp and (white == 1 or (is_light and not white)):
        return spectra, 1.0
    if is_light and not (white or table.source.white):
        raise table.error(f"it holds radiance or counts; export reflectance instead, or {_CURE}")
    judged = _within(spectra.wavelengths, _JUDGED_NM)
    cure = _CURE + "; for a lamp or a camera that is 1" * or_lamp
    white = white or _find_white(table, spectra, judged, cure)
    values = spectra.values / white
    peaks, lows = values[:, judged].max(1), values[:, judged].min(1)
    if peaks.max() > _LARGEST and not is_given:
        largest = peaks.max() * white
        fault = f"{largest:g} {_NEITHER}; correct it, or"
        if stated_white(table):
            said = f"where the file says that white is {white:g}"
            fault = f"{largest:g} is no reflectance {said}; if it is no lamp,"
        raise table.error(f"{fault} {cure}", table.row_places[peaks.argmax()])
    if lows.min() < _LOWEST and not or_lamp:
        fault = "a value far below 0 seems to mark a gap; fill it, or remove that sample or band"
        raise table.error(fault, table.row_places[lows.argmin()])
    # Where the user's white lets the judged bands pass 2, the others may too.
    unsound = (values < _LOWEST) | (values > (_LARGEST if peaks.max() <= _LARGEST else np.inf))
    kept = _sound_range(table, spectra.wavelengths, unsound & ~judged, judged, "far outside 0..1")
    return Spectra(values[:, kept], spectra.wavelengths[kept], spectra.names), white


def without_empty_ends(table: Table) -> Table:
    """Leave out the ends, beyond the visible, from the first band at which a value is missing."""
    columns = np.array(sorted(table.bands, key=table.bands.__getitem__))
    wavelengths = np.array([table.bands[column] for column in columns])
    visible = _within(wavelengths, _VISIBLE_NM)
    missing = np.zeros((len(table.rows), len(columns)), bool)
    for band in np.flatnonzero(~visible):
        missing[:, band] = [number(row[columns[band]]) is None for row in table.rows]
    kept = _sound_range(table, wavelengths, missing, visible, "missing")
    return table if kept.all() else table.without(*columns[~kept].tolist())


def guess_full_scale(readings: Float[np.ndarray, "samples channels"]) -> float:
    """Return the range of readings that are floats, bytes or 16-bit counts."""
    return 1.0 if readings.max() <= 1.5 else 255.0 if readings.max() <= 256 else 65535.0


def stated_white(table: Table) -> float | None:
    """Return the value that stands for 1, if the values, the format or some words say it."""
    signs = {row[column].endswith("%") for row in table.rows for column in table.bands}
    if len(signs) > 1:
        raise table.error("only some of its values end in %; write them all alike")
    if signs == {True} or table.source.white:
        return 100.0 if signs == {True} else table.source.white
    labels = table.column_labels()
    if all(any(map(_FRACTION.search, above)) for above in labels):
        return 1.0
    said = [text for above in labels for text in above]
    # A title of two cells, such as "Unit,percent", stands above one column as a label does.
    said += [f"{table.header[c]} {text}" for c, text in zip(table.labels, labels[0], strict=False)]
    return 100.0 if any(map(headings.says_percent, [*table.titles, *said])) else None


def _find_white(
    table: Table, spectra: Spectra, judged: Bool[np.ndarray, " bands"], cure: str
) -> float:
    """Return the value that stands for 1: as stated, or 1 or 100 if that is beyond doubt."""
    values = spectra.values[:, judged]
    # The few highest values of a sample may be spikes.
    spikes = -(-values.shape[1] // 50) if values.shape[1] >= _BANDS_TO_A_SPIKE else 0
    peaks, median = np.sort(values)[:, -1 - spikes], np.median(values)
    if white := stated_white(table):
        if white > _LARGEST and peaks.max() <= _LARGEST_MEDIAN and len(peaks) > _MOST_BLACKS:
            fault = f"every sample is black where the file says that white is {white:g}"
            raise table.error(f"{fault}; {cure}")
        marked = [any(map(headings.says_percent, above)) for above in table.column_labels()]
        if any(marked) and not table.source.white:
            _refuse_fractions(table, values, np.where(marked, np.inf, peaks), cure)
        return white
    doubt = table.error(f"values around {median:.2g} could be in percent or not; {cure}")
    if peaks.max() <= _LARGEST:
        beyond_blue = values[:, spectra.wavelengths[judged] >= _BRIGHTENERS_END_NM]
        too_bright = np.sum(beyond_blue > _BRIGHTEST_WHITE, 1).max() > spikes
        if median > _LARGEST_MEDIAN or (too_bright and values.min() > _ABSORBED):
            raise doubt
        return 1.0
    if peaks.max() <= 2 * _LARGEST and median <= _LARGEST_MEDIAN:
        raise doubt
    # Each of a folder's files may have a scale of its own.
    needed = 1 if table.source.unit == "file" else 0.75
    if median <= 100 * _LARGEST_MEDIAN and np.mean(peaks > _LARGEST) >= needed:
        _refuse_fractions(table, values, peaks, cure)
        return 100.0
    fault = f"{peaks.max():g} {_NEITHER}"
    raise table.error(f"{fault}; correct it, or {cure}", table.row_places[peaks.argmax()])


def _refuse_fractions(
    table: Table,
    values: Float[np.ndarray, "samples bands"],
    peaks: Float[np.ndarray, " samples"],
    cure: str,
) -> None:
    """Ask about a sample among percentages that has the size and the shape of a colour in 0..1."""
    # Medians over parts of the range, so that a black's noise is no shape.
    parts = np.array_split(values, min(_PARTS, values.shape[1]), axis=1)
    levels = np.array([np.median(part, axis=1) for part in parts])
    low, high = levels.min(0), levels.max(0)
    is_coloured = (high > _COLOUR_RATIO * low) & (high - low > _COLOUR_SPREAD)
    for sample in np.flatnonzero(is_coloured & (peaks <= _BRIGHTEST_WHITE))[:1]:
        fault = f"values up to {peaks[sample]:.2g} could be in 0..1, though the rest are in percent"
        raise table.error(f"{fault}; correct them, or {cure}", table.row_places[sample])


def _within(wavelengths: Wavelengths, span: tuple[int, int]) -> Bool[np.ndarray, " bands"]:
    """Mark the bands in a span, or all of them if it has too few to judge by."""
    inside = (span[0] <= wavelengths) & (wavelengths <= span[1])
    return inside if inside.sum() >= 3 else np.ones_like(inside)


def _sound_range(
    table: Table,
    wavelengths: Wavelengths,
    unsound: Bool[np.ndarray, "samples bands"],
    middle: Bool[np.ndarray, " bands"],
    fault: str,
) -> Bool[np.ndarray, " bands"]:
    """Mark the unbroken run of sound bands around the middle.

    Noise that happens to look like a reflectance lies among the noise that does not.
    """
    runs = np.cumsum(bad := unsound.any(0))
    kept = ~bad & (runs == runs[middle.argmax()])
    if not kept.all():
        logger.warning(
            "%s: only %g-%g nm is read, since values beyond are %s (as in %s)",
            table.source.place,
            *wavelengths[kept][[0, -1]],
            fault,
            table.row_places[unsound.any(1).argmax()],
        )
    return np.asarray(kept)
