"""A `Table` from cells whose headings have been found, along a row or down a column."""

import logging
from collections import Counter
from itertools import takewhile

from jaxspec.errors import InputError
from jaxspec.io.tables import headings
from jaxspec.io.tables.cells import Cells, Rows, cell, is_decimal, number, title_texts
from jaxspec.io.tables.table import Table

_UNITS = ("%", "-", "nm", "dn", "a.u.")

logger = logging.getLogger(__name__)


def samples_in_rows(cells: Cells, at: int) -> Table:
    """Take the rows below the header in line ``at``."""
    place, titles = f"{cells.place}, {cells.unit}", [r for n, r in cells.rows.items() if n < at]
    body = {line: row for line, row in cells.rows.items() if line > at and row != cells.rows[at]}
    header = _uncommented(cells.rows[at], cells)
    # R leaves out the heading of the names.
    if all(len(row) == len(header) + 1 and not is_decimal(row[0]) for row in body.values()):
        header = ["id", *header] if not headings.says_name(header[0]) and header[0] else header
    values = list(headings.bands(header)) or [
        c for c, h in enumerate(header) if headings.channel(h)
    ]
    if body and _are_units([cell(next(iter(body.values())), column) for column in values]):
        titles.append(body.pop(next(iter(body))))
    notes = [line for line, row in body.items() if not any(cell(row, c) for c in values)]
    last = max(set(body) - set(notes), default=None)
    if last is None:
        raise InputError(f"{cells.place} has a header but no samples")
    for line in notes:
        if line > last or body[line][0].startswith("#"):
            logger.info("%s %d has no values, and is left out", place, line)
            del body[line]
    for line, row in body.items():
        if len(row) > len(header) and (cells.delimiter in (",", " ") or is_decimal(row[-1])):
            raise InputError(f"{place} {line}: {len(row)} cells under {len(header)} headings")
    rows = [[cell(row, column) for column in range(len(header))] for row in body.values()]
    columns = [f"column {heading or index}" for index, heading in enumerate(header, 1)]
    places = [f"{cells.unit} {line}" for line in body]
    units = [text for text in title_texts([cells.rows[at]]) if headings.says_percent(text)]
    return Table(cells, header, rows, places, columns, (*title_texts(titles), *units))


def samples_in_columns(cells: Cells, column: int, lines: list[int]) -> Table:
    """Turn the table whose headings go down ``column``, in these lines."""
    body = {line: cells.rows[line] for line in lines}
    width = Counter(map(len, body.values())).most_common(1)[0][0]
    for line in (line for line, row in body.items() if len(row) > width):
        raise _wrong_width(cells, line, width)
    samples = _sample_columns(cells, body, column, width)
    others = {
        line: row
        for line, row in cells.rows.items()
        if line not in body and headings.wavelength(cell(row, column)) is None
    }
    before = {line: row for line, row in others.items() if line < lines[0]}
    within = {line: row for line, row in others.items() if lines[0] < line < lines[-1]}
    after = takewhile(lambda n: len(others[n]) == width, (n for n in others if n > lines[-1]))
    above = _above(cells, before, column, samples)
    titles = [[cell(row, column)] if n in above else row for n, row in before.items()]
    rows = above | body | within | {n: others[n] for n in after}
    rows = dict(sorted(rows.items()))
    header = [cell(row, column) for row in rows.values()]
    return Table(
        cells,
        ["id" if headings.says_wavelength(heading) else heading for heading in header],
        [[cell(row, sample) for row in rows.values()] for sample in samples],
        [f"column {sample + 1}" for sample in samples],
        [f"{cells.unit} {line}" for line in rows],
        title_texts(titles),
        turned=True,
    )


def _sample_columns(cells: Cells, body: Rows, of_headings: int, width: int) -> list[int]:
    samples, columns = [], [[cell(row, c) for row in body.values()] for c in range(width)]
    for column, texts in enumerate(columns):
        if texts == columns[of_headings]:
            continue
        # To the left of the wavelengths there may be a count of the bands.
        if any(is_decimal(t) if column < of_headings else number(t) is not None for t in texts):
            samples.append(column)
        elif column > of_headings:
            logger.info("%s, column %d has no values, and is left out", cells.place, column + 1)
    if not samples:
        raise InputError(f"{cells.place} has a header but no samples")
    return samples


def _above(cells: Cells, before: Rows, column: int, samples: list[int]) -> Rows:
    """Return the rows just above the values that say something of each sample."""
    width = samples[-1] + 1
    above: Rows = {}
    for line, given in reversed(before.items()):
        row = _uncommented(given, cells)
        corner = cell(row, column)
        if given[0].startswith("#"):
            below = [cell(one, s) for one in list(above.values())[-1:] for s in samples]
            if _is_remark(row, corner, cells, below):
                break
        # R leaves out the corner, and some meters name each sample above its own wavelengths.
        is_first = all(headings.channel(cell(one, column)) for one in above.values())
        is_bare = (
            is_first
            and corner
            and not (headings.says_wavelength(corner) or headings.says_name(corner))
        )
        in_pairs = len(samples) > 1 and all(cell(row, s - 1) and not cell(row, s) for s in samples)
        if len(row) == width - 1 > 1 and (is_bare or in_pairs):
            row = ["name", *row]
        # A row of units, such as [nm], may lack the last.
        if len(row) < width and not above and headings.says_wavelength(corner) and corner[0] != "[":
            raise _wrong_width(cells, line, width)
        # Between spaces, a name of two words would shift all that follow it.
        fits = len(row) == width or cells.delimiter != " "
        if not (fits and any(cell(row, sample) for sample in samples)):
            break
        above[line] = row
    return above


def _is_remark(row: list[str], corner: str, cells: Cells, below: list[str]) -> bool:
    """Tell a comment from a header that is written as one, given any headings below it."""
    has_commas = cells.delimiter == " " and any(text.endswith(",") for text in row)
    if has_commas or len(set(below)) > 1:
        return True
    if headings.says_wavelength(corner) or headings.says_name(corner) or not corner.strip("#"):
        return False
    return bool(below) or (cells.delimiter == "," and " " in corner)


def _uncommented(row: list[str], cells: Cells) -> list[str]:
    """Take off the mark with which NumPy begins a header."""
    if row[0] == "#" and cells.delimiter == " " and row[1:]:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]]


def _wrong_width(cells: Cells, line: int, width: int) -> InputError:
    count = len(cells.rows[line])
    return InputError(f"{cells.place}, {cells.unit} {line}: {count} cells where most have {width}")


def _are_units(texts: list[str]) -> bool:
    return len(set(texts)) == 1 and texts[0].lower().strip("[]()") in _UNITS
