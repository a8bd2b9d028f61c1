"""Where the table is among a file's cells, and whether its samples are rows or columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from jaxspec.errors import InputError
from jaxspec.io.tables import headings
from jaxspec.io.tables.cells import Cells, cell, number
from jaxspec.io.tables.orientations import samples_in_columns, samples_in_rows
from jaxspec.io.tables.quantities import only_spectra
from jaxspec.io.tables.table import Table

_FEWEST = 3
"""Bands, or channels."""
# Instruments put their settings above the table, but not this many.
_MOST_TITLE_ROWS = 1000
_SURELY_VISIBLE_NM = (500, 600)


class _Run(NamedTuple):
    """Headings that go down a column."""

    column: int
    lines: list[int]
    headed: bool = False
    """Whether a word such as ``wavelength`` stands above them."""


def find_spectra(cells: Cells) -> Table | None:
    """Return the table of spectra, with any readings, if there is one."""
    cells = _without_row_numbers(cells)
    header = _first_line(cells, lambda row: _has_bands(row) or _has_camera(row))
    across = header is not None and _has_bands(cells.rows[header])
    run = _wavelength_run(cells)
    if run and header is not None and across and header < run.lines[0]:
        across = _is_across(cells, header, run)
    elif run:
        across = False
    if header is not None and across:
        return samples_in_rows(cells, header)
    if run is None:
        return None
    return only_spectra(samples_in_columns(cells, run.column, _finest(cells, run).lines))


def find_readings(cells: Cells) -> Table | None:
    """Return the table of readings, with any spectra, if there is one."""
    header = _first_line(cells, _has_camera)
    lines = [line for line, row in cells.rows.items() if headings.channel(row[0])]
    down = [cells.rows[line][0] for line in lines]
    # A chart's patches may be called red, green and blue, so plain letters count for more.
    if header is not None and (_has_letters(cells.rows[header]) or not _has_letters(down)):
        return samples_in_rows(cells, header)
    return samples_in_columns(cells, 0, lines) if _has_camera(down) else None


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


def _has_camera(row: list[str]) -> bool:
    return any(len(letters) >= _FEWEST for letters in headings.channels(row).values())


def _has_letters(row: list[str]) -> bool:
    return _has_camera(
        [heading for heading in row if not heading[-2:].isalpha() or not heading[1:]]
    )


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
        start = next((i for i in found if all(i + k in found for k in range(_FEWEST))), None)
        if start is None or (start > 0 and number(texts[start - 1]) is not None):
            continue
        run = _Run(
            column,
            [lines[index] for index in found if index >= start],
            any(map(headings.says_wavelength, texts[:start])),
        )
        has_values = any(len(cells.rows[line]) > 1 for line in run.lines)
        if has_values and (run.headed or _are_visible(texts[start : max(found) + 1])):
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
