"""Where the table is among a file's cells, and whether its samples are rows or columns."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from jaxspec.errors import InputError
from jaxspec.io.tables import axes, headings, reshaping
from jaxspec.io.tables.cells import Cells, cell, number
from jaxspec.io.tables.orientations import samples_in_columns, samples_in_rows
from jaxspec.io.tables.quantities import only_spectra
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import RGB

_FEWEST = 3
"""Bands, or a camera's colours."""
# Instruments put their settings above the table, but not this many.
_MOST_TITLE_ROWS = 1000
# A row of units, or a faulty sample, may come before the first numbers.
_ROWS_BELOW = 3
_SURELY_VISIBLE_NM = (500, 600)
# A field spectrometer's detectors meet in the infrared, and overlap by less than this.
_INFRARED_NM, _MOST_OVERLAP_NM = 700, 100

logger = logging.getLogger(__name__)


class _Run(NamedTuple):
    """Headings that go down a column."""

    column: int
    lines: list[int]
    headed: bool = False
    """Whether a word such as ``wavelength`` stands above them."""


def find_spectra(cells: Cells) -> Table | None:
    """Return the table of spectra, with any readings, if there is one."""
    cells = axes.without_angstroms(_without_row_numbers(cells))
    if table := _find_in_nm(cells):
        return table
    rewritten = reshaping.in_nanometres(cells)
    return _find_in_nm(rewritten) if rewritten else None


def find_readings(cells: Cells) -> Table | None:
    """Return the table of readings, with any spectra, if there is one."""
    header = _camera_line(cells)
    lines = [line for line, row in cells.rows.items() if headings.channel(row[0])]
    down = [cells.rows[line][0] for line in lines]
    # A chart's patches may be called red, green and blue, so plain letters count for more.
    if header is not None and (_has_letters(cells.rows[header]) or not _has_letters(down)):
        return samples_in_rows(cells, header)
    if _has_rgb(down) or (lines and _has_channels_down(cells, lines[0])):
        return samples_in_columns(cells, 0, lines)
    return None


def _find_in_nm(cells: Cells) -> Table | None:
    if table := reshaping.side_by_side(cells) or reshaping.long_form(cells):
        return table
    header = _first_line(cells, _has_bands)
    # Under a camera's headings, readings such as 400, 410 and 420 are no wavelengths.
    if (of_camera := _camera_line(cells, before=header)) is not None:
        header = of_camera
    across = header is not None and _has_bands(cells.rows[header])
    run = _wavelength_run(cells)
    if run and header is not None and across and header < run.lines[0]:
        across = _is_across(cells, header, run)
    elif run:
        across = False
    if header is not None and across:
        axes.refuse_other_row(cells, header)
        return samples_in_rows(cells, header)
    if run is None:
        return None
    axes.refuse_other_column(cells, run.column, run.lines[0])
    run = _without_overlaps(cells, _finest(cells, run))
    return only_spectra(samples_in_columns(cells, run.column, run.lines))


def _without_row_numbers(cells: Cells) -> Cells:
    """Drop the numbers that R puts before each wavelength, and gives no heading."""
    if not cells.rows:
        return cells
    (top, header), *body = cells.rows.items()
    numbered = (
        row[0] == str(n) and len(row) == len(header) + 1 for n, (_, row) in enumerate(body, 1)
    )
    if not (headings.says_wavelength(header[0]) and all(numbered)):
        return cells
    return replace(cells, rows={top: header} | {line: row[1:] for line, row in body})


def _first_line(cells: Cells, is_header: Callable[[list[str]], bool]) -> int | None:
    top = islice(cells.rows.items(), _MOST_TITLE_ROWS)
    return next((line for line, row in top if is_header(row)), None)


def _has_bands(row: list[str]) -> bool:
    return len(headings.bands(row)) >= _FEWEST


def _camera_line(cells: Cells, before: int | None = None) -> int | None:
    """Find a header of readings, above the line ``before`` if one is given."""
    top = list(islice(cells.rows.items(), _MOST_TITLE_ROWS))
    of_few = None
    for index, (line, row) in enumerate(top):
        if line == before:
            break
        for found in headings.channels(row).values():
            if len(found) >= _FEWEST:
                return line
            below = [row for _, row in top[index + 1 : index + 1 + _ROWS_BELOW]]
            if of_few is None and _heads_few_channels(row, dict(found), below):
                of_few = line
    # A title such as "Sample: C1" is narrower than the header under it.
    if of_few is not None and before is not None:
        return of_few if len(cells.rows[of_few]) >= len(cells.rows[before]) else None
    return of_few


def _heads_few_channels(row: list[str], columns: dict[str, int], below: list[list[str]]) -> bool:
    """Tell the header of one or two channels from a title, and from a sample called C1."""
    has_values = any(number(text) is not None for text in row) and not _has_bands(row)
    if has_values or set(columns) <= set(RGB):
        return False
    return any(
        len(one) <= len(row) and all(number(cell(one, c)) is not None for c in columns.values())
        for one in below
    )


def _has_channels_down(cells: Cells, first: int) -> bool:
    """Say whether the first column heads readings, and does not name spectra C1, C2 and so on."""
    above = (row for line, row in cells.rows.items() if line < first)
    if any(_has_bands(row) and _are_visible(row) for row in above):
        return False
    cameras = headings.channels([row[0] for row in cells.rows.values()]).values()
    return any(name not in RGB for found in cameras for name, _ in found)


def _has_rgb(row: list[str]) -> bool:
    cameras = headings.channels(row).values()
    return any(sum(name in RGB for name, _ in found) >= _FEWEST for found in cameras)


def _has_letters(row: list[str]) -> bool:
    """Say whether R, G and B are there as letters, and not as words."""
    return _has_rgb([heading for heading in row if len(heading) == 1 or not heading[-2:].isalpha()])


def _are_visible(texts: Sequence[str]) -> bool:
    """Say whether these could be the wavelengths of colours, and so are no samples' numbers."""
    bands = headings.bands(texts).values()
    only_bands = sum(number(text) is not None for text in texts) <= len(bands)
    return only_bands and min(bands) <= _SURELY_VISIBLE_NM[0] < _SURELY_VISIBLE_NM[1] <= max(bands)


def _wavelength_run(cells: Cells) -> _Run | None:
    top = list(islice(cells.rows.values(), _MOST_TITLE_ROWS))
    headed = [c for row in top for c, text in enumerate(row[:50]) if headings.says_wavelength(text)]
    leftmost = min((next(c for c, text in enumerate(row) if text) for row in top[-3:]), default=0)
    lines = list(cells.rows)
    for column in dict.fromkeys([*headed, leftmost]):
        texts = [cell(row, column) for row in cells.rows.values()]
        found = headings.bands(texts)
        # Settings, one to a line, may be numbers such as these, but have no values beside them.
        valued = (i for i in found if len(cells.rows[lines[i]]) > 1)
        start = next((i for i in valued if all(i + k in found for k in range(_FEWEST))), None)
        while start is not None and start - 1 in found:
            start -= 1
        if start is None or (start > 0 and number(texts[start - 1]) is not None):
            continue
        run = _Run(
            column,
            [lines[index] for index in found if index >= start],
            any(map(headings.says_wavelength, texts[:start])),
        )
        if run.headed or _are_visible(texts[start : max(found) + 1]):
            return run
    return None


def _is_across(cells: Cells, header: int, run: _Run) -> bool:
    """Choose where both a row and a column could be the wavelengths."""
    row, column = cells.rows[header], [cells.rows[line][run.column] for line in run.lines]
    if _are_visible(row) != _are_visible(column):
        return _are_visible(row)
    if run.headed or headings.says_name(cell(row, run.column)):
        return not run.headed
    raise InputError(
        f"{cells.place}: both {cells.unit} {header} and column {run.column + 1} could be the "
        "wavelengths; head that column 'wavelength' if it is, or else 'id'"
    )


def _finest(cells: Cells, run: _Run) -> _Run:
    """Where a meter lists one spectrum at two steps, keep the finer."""
    bands = [headings.wavelength(cells.rows[line][run.column]) for line in run.lines]
    if bands.count(bands[0]) == 2:
        again = bands.index(bands[0], 1)
        parts = slice(again), slice(again, None)
        coarse, fine = parts if 2 * again < len(bands) else parts[::-1]
        if set(bands[coarse]) < set(bands[fine]) and bands[coarse][-1] == bands[fine][-1]:
            skipped = set(run.lines[coarse])
            return run._replace(lines=[line for line in run.lines if line not in skipped])
    return run


def _without_overlaps(cells: Cells, run: _Run) -> _Run:
    """Where a detector begins before the last one ended, keep the earlier one's bands."""
    lines, longest = [], 0.0
    for line in run.lines:
        nm = headings.wavelength(cells.rows[line][run.column]) or 0
        if nm > longest:
            lines.append(line)
            longest = nm
        elif nm <= _INFRARED_NM or longest - nm > _MOST_OVERLAP_NM:
            return run
    if lines == run.lines or lines[-1] != run.lines[-1]:
        return run
    count = len(run.lines) - len(lines)
    logger.warning("%s: %d bands where detectors overlap are left out", cells.place, count)
    return run._replace(lines=lines)
