"""Tables without one row or column of nm: the long form, spectra side by side, and micrometres."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import curves, headings, quantities
from jaxspec.io.tables.cells import Cells, Rows, cell, digits, is_decimal, number, title_texts
from jaxspec.io.tables.curves import Curve
from jaxspec.io.tables.table import Table

_FEWEST, _MOST_TITLE_ROWS = 3, 1000
_MICROMETRES = re.compile(r"micromet|micron|(?<![a-z])[u\u00b5\u03bc]m\b", re.IGNORECASE)


def side_by_side(cells: Cells) -> Table | None:
    """Read spectra that each have a column of wavelengths, as a Cary's do."""
    at, starts = _wavelength_columns(cells)
    if len(starts) < 2:
        return None
    header = cells.rows[at]
    above = [row for line, row in cells.rows.items() if line < at]
    names = above[-1] if above and len(above[-1]) > starts[-1] else []
    body = [row for line, row in cells.rows.items() if line > at]
    found = []
    for start, end in zip(starts, [*starts[1:], len(header)], strict=True):
        rows = [row for row in body if headings.wavelength(cell(row, start))]
        wavelengths = np.array([headings.wavelength(row[start]) for row in rows])
        for column in range(start + 1, end):
            if any(values := [cell(row, column) for row in rows]):
                name = cell(names, column) or cell(names, start) or header[column]
                found.append(
                    Curve(f"column {column + 1}", [name, header[column]], wavelengths, values)
                )
    if not found:
        return None
    table = curves.of_columns(cells, found)
    return replace(table, titles=title_texts(above[:-1] if names else above))


def long_form(cells: Cells) -> Table | None:
    """Read a table with one row for each value: a sample, a wavelength and the value."""
    at, columns = _wavelength_columns(cells)
    if not columns and not _is_bare_long_form(cells):
        return None
    if not columns and not headings.wavelength(next(iter(cells.rows.values()))[1]):
        at = next(iter(cells.rows))
    header, column = cells.rows.get(at, ["name", "", ""]), columns[0] if columns else 1
    body = {n: r for n, r in cells.rows.items() if n > at and headings.wavelength(cell(r, column))}
    others = {c: [cell(row, c) for row in body.values()] for c in range(len(header)) if c != column}
    if not (keys := [c for c, texts in others.items() if _are_keys(header[c], texts, c < column)]):
        return None
    measured = [c for c, texts in others.items() if c not in keys and _are_values(texts)]
    groups: dict[tuple[str, ...], Rows] = defaultdict(dict)
    for line, row in body.items():
        groups[tuple(unicodedata.normalize("NFC", cell(row, key)) for key in keys)][line] = row
    steps = np.diff(np.array([headings.wavelength(row[column]) for row in body.values()]))
    starts_again = len(groups) > 1 and steps.min() <= 0 <= steps.max()
    is_named = len(groups) == len(measured) == 1 and headings.says_name(header[keys[0]])
    if not (measured and (starts_again or is_named)):
        return None
    for key, rows in groups.items():
        if len(rows) < _FEWEST:
            raise InputError(
                f"{cells.place}, {cells.unit} {next(iter(rows))}: {' '.join(key)!r} has under "
                "three values; spell each sample's name alike in all its rows, or remove it"
            )
    places = [f"column {c + 1}" for c in measured]
    kept, _ = quantities.select(cells.place, [[header[c]] for c in measured], places)
    found = [
        Curve(
            f"the sample at {cells.unit} {next(iter(rows))}",
            [*key, header[measured[index]] or places[index]],
            np.array([headings.wavelength(row[column]) for row in rows.values()]),
            [cell(row, measured[index]) for row in rows.values()],
        )
        for key, rows in groups.items()
        for index in kept
    ]
    table = curves.as_table(cells, found, [*(header[key] for key in keys), "quantity"])
    first = next(iter(body))
    titles = title_texts(row for line, row in cells.rows.items() if line < first and line != at)
    choices = tuple(table.texts(len(keys))) if len(kept) > 1 else ()
    return replace(table, titles=titles, turned=True, choices=choices)


def in_nanometres(cells: Cells) -> Cells | None:
    """Rewrite wavelengths in micrometres, if a title or a heading shows that they are some."""
    is_stated = False
    for line, row in islice(cells.rows.items(), _MOST_TITLE_ROWS):
        is_stated = is_stated or any(map(_MICROMETRES.search, row))
        is_header = headings.says_name(row[0]) or headings.says_wavelength(row[0])
        if (is_stated or is_header) and _are_micrometres(row):
            return replace(cells, rows=cells.rows | {line: list(map(_nm, row))})
    top = list(islice(cells.rows.values(), _MOST_TITLE_ROWS))
    headed = [c for row in top for c, text in enumerate(row[:50]) if headings.says_wavelength(text)]
    for column in dict.fromkeys([*headed, *[0] * is_stated]):
        body = {n: r for n, r in cells.rows.items() if len(r) > 1 and number(cell(r, column))}
        if _are_micrometres(list(dict.fromkeys(row[column] for row in body.values()))):
            rows = cells.rows | {
                line: [*row[:column], _nm(row[column]), *row[column + 1 :]]
                for line, row in body.items()
            }
            # A library's spectra go on into the thermal infrared.
            beyond = {line for line in body if not headings.wavelength(rows[line][column])}
            return replace(cells, rows={n: row for n, row in rows.items() if n not in beyond})
    return None


def _micrometres(text: str) -> float | None:
    return number(_MICROMETRES.sub("", text[:80]).strip())


def _nm(text: str) -> str:
    return digits(1000 * value) if (value := _micrometres(text)) else text


def _are_micrometres(texts: Sequence[str]) -> bool:
    values = np.array([value for text in texts if (value := _micrometres(text))])
    if len(values) < _FEWEST or not 0.1 <= values.min() <= 0.5 < 0.6 <= values.max():
        return False
    # Where detectors overlap, a step goes back.
    return bool(abs(np.sign(np.diff(values)).mean()) > 0.9)


def _wavelength_columns(cells: Cells) -> tuple[int, list[int]]:
    """Return the first line with headings that have wavelengths under them, and their columns."""
    top = list(islice(cells.rows.items(), _MOST_TITLE_ROWS))
    for index, (line, row) in enumerate(top):
        if len(headings.bands(row)) >= _FEWEST:
            break
        below = [one for _, one in top[index + 1 : index + 2 + _FEWEST]]
        is_units = below and not any(number(t) or headings.says_wavelength(t) for t in below[0])
        below = below[1:] if is_units and len(row) >= _FEWEST else below[:_FEWEST]
        if len(below) == _FEWEST and (
            columns := [
                column
                for column, text in enumerate(row)
                if headings.says_wavelength(text)
                and all(headings.wavelength(cell(one, column)) for one in below)
            ]
        ):
            return line, columns
    return 0, []


def _is_bare_long_form(cells: Cells) -> bool:
    """Say whether there are three columns, with visible wavelengths in the middle."""
    if len(cells.rows) < _FEWEST or any(len(row) != 3 for row in cells.rows.values()):
        return False
    top, *bands = (headings.wavelength(row[1]) or 0 for row in cells.rows.values())
    return all(bands) and min(top or bands[0], *bands) <= 500 < 600 <= max(top, *bands)


def _are_values(texts: list[str]) -> bool:
    """Say whether a column holds numbers that do not merely count the rows."""
    counts = any(texts == [str(n + start) for n in range(len(texts))] for start in (0, 1))
    return not counts and any(number(text) is not None for text in texts)


def _are_keys(heading: str, texts: list[str], is_before: bool) -> bool:
    """Say whether a column tells which sample a value is of."""
    is_text = all(number(text) is None for text in texts)
    is_count = (is_before or headings.says_name(heading)) and not any(map(is_decimal, texts))
    recurring = sum(count for text, count in Counter(texts).items() if text and count >= _FEWEST)
    return (is_text or is_count) and 2 * recurring >= len(texts) > 0
