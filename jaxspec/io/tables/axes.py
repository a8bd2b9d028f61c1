"""Spectra whose file says that their bands are in Angstroms, or are no wavelengths at all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import headings
from jaxspec.io.tables.cells import Cells, cell, digits, number

_FEWEST, _MOST_TITLE_ROWS, _LONGEST = 3, 1000, 80
_SHORTEST_ANGSTROMS = 1000
_X_UNITS = r"x[\W_]?(?:units?|axis(?: mode| units?)?)"
_WAVELENGTH = r"(?:wave\w*?|wl|lambda|\u03bb)"
_ANGSTROM = r"(?:[a\u00e5]ngstr\w+|\u00e5)"
_IN_ANGSTROMS = re.compile(
    rf"\W*(?:(?:{_WAVELENGTH}|{_X_UNITS})[\W_]*(?:units?\W+|in )?{_ANGSTROM}\b"
    rf"|{_WAVELENGTH} ?[\[(](?:aa?|ang\.?)[\])]|{_ANGSTROM}\W*$)",
    re.IGNORECASE,
)
_PHOTONS = r"wave[ _]?numbers?|raman shift|1/cm|cm\W{0,2}[-\u2212\u207b][1\u00b9]|[tg]hz|ev"
_OF_PHOTONS = re.compile(rf"(?<![a-z])(?:{_PHOTONS})\W*$", re.IGNORECASE)
_OTHER = rf"(?:{_PHOTONS}|frequency|pixels?(?:[ _](?:no|number|index))?|px)"
_OTHER_HEADING = re.compile(rf"\W*{_OTHER}\W*(?:[\[(].*)?|.*[\[(/_]{_OTHER}\W*", re.IGNORECASE)
_OTHER_TITLE = re.compile(rf"\W*{_X_UNITS}\W+{_OTHER}", re.IGNORECASE)
_NM = re.compile(r"(?<![a-z])nm\b", re.IGNORECASE)


def without_angstroms(cells: Cells) -> Cells:
    """Rewrite wavelengths in nm, if a heading or a title says that they are in Angstroms."""
    top = list(islice(cells.rows.items(), _MOST_TITLE_ROWS))
    for index, (line, row) in enumerate(top):
        if number(row[0]) is not None:
            continue
        own = [c for c, text in enumerate(row) if _IN_ANGSTROMS.match(text[:_LONGEST])]
        if not (own or _IN_ANGSTROMS.match(" ".join(row[:4])[:_LONGEST])):
            continue
        below = (one[:50] for _, one in top[index:])
        headed = [c for one in below for c, t in enumerate(one) if headings.says_wavelength(t)]
        is_heading = row[0] and len(row) > 1 and not re.match(_X_UNITS, row[0], re.IGNORECASE)
        for columns in (own if is_heading else [], headed[:1], [0]):
            if found := [c for c in columns if _are_angstroms(_under(cells, line, c))]:
                return _columns_in_nm(cells, line, found)
        for at, one in top[index:]:
            if _are_angstroms(one):
                return replace(cells, rows=cells.rows | {at: list(map(_nm, one))})
    return cells


def refuse_other_column(cells: Cells, column: int, first: int) -> None:
    """Refuse bands that go down from line ``first``, if they are pixels, wavenumbers or such."""
    before = [row for line, row in cells.rows.items() if line < first]
    # A heading may have a unit under it. A word with one number beside it is a setting.
    near = [cell(row, column) for row in before[-2:] if len(row) != 2 or number(row[1]) is None]
    if not any(map(_NM.search, near)):
        said = [text for text in near if _OTHER_HEADING.fullmatch(text[:_LONGEST])]
        _refuse(cells, said + list(filter(_OTHER_TITLE.match, map(" ".join, before))))


def refuse_other_row(cells: Cells, header: int) -> None:
    """Do the same for bands along a line. There, pixels are samples."""
    before = (" ".join(row) for line, row in cells.rows.items() if line < header)
    said = filter(_OF_PHOTONS.search, [cells.rows[header][0][:_LONGEST]])
    _refuse(cells, [*said, *filter(_OTHER_TITLE.match, before)])


def _refuse(cells: Cells, said: Sequence[str]) -> None:
    if said:
        raise InputError(
            f"{cells.place} has its bands in {said[0][:_LONGEST]!r}; export it with wavelengths "
            "in nm"
        )


def _under(cells: Cells, at: int, column: int) -> list[str]:
    return [cell(row, column) for line, row in cells.rows.items() if line > at and len(row) > 1]


def _are_angstroms(texts: Sequence[str]) -> bool:
    # In the long form, each wavelength recurs.
    values = np.array([value for text in dict.fromkeys(texts) if (value := number(text))])
    if len(values) < _FEWEST or np.median(values) < _SHORTEST_ANGSTROMS:
        return False
    return bool(abs(np.sign(np.diff(values)).mean()) > 0.5)


def _columns_in_nm(cells: Cells, at: int, columns: Sequence[int]) -> Cells:
    rows = {
        line: [_nm(text) if c in columns and line >= at else text for c, text in enumerate(row)]
        for line, row in cells.rows.items()
    }
    return replace(cells, rows=rows)


def _nm(text: str) -> str:
    return digits(value / 10) if (value := number(text)) else text
