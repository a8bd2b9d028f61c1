"""A file's content as rows of text, before anything is known of their meaning."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxspec.io import limits

Rows = dict[int, list[str]]
"""By line number. None is empty, or ends in an empty cell."""

# In many countries a spreadsheet starts a new cell at a semicolon, whatever the file's delimiter.
_FORMULA = re.compile(r"""(^|;)(['" \t\r\n]{0,99}[-+=@])""")


@dataclass(frozen=True)
class Cells:
    """A text file, a sheet, or one of the tables in a CGATS or CxF file."""

    place: str
    """The file and any sheet, for messages."""
    rows: Rows
    unit: str = "line"
    """What the rows' numbers count."""
    delimiter: str = ""
    name: str = ""
    """What tells it from others in its file."""
    condition: str = ""
    """The measurement condition, such as M0, if the file states it."""
    white: float | None = None
    """The value that stands for 1, if the format states it."""
    light: bool = False
    """Whether the format states that the values are a light's power."""


def gather(place: object, numbered: Iterable[tuple[int, Sequence[str]]]) -> Rows:
    """Keep the rows that hold anything, within the limits on a table's size."""
    rows, count = {}, 0
    for number, cells in numbered:
        row = [cell.replace("\xa0", " ").replace("\u202f", " ").strip() for cell in cells]
        count += len(cells)
        while row and not row[-1]:
            row.pop()
        if row:
            rows[number] = row
        limits.check(place, len(rows), limits.ROWS, "rows")
        limits.check(place, count, limits.CELLS, "cells")
    return rows


def cell(row: Sequence[str], column: int) -> str:
    """Return a cell, which is empty beyond the row's end."""
    return row[column] if column < len(row) else ""


def title_texts(rows: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Return the cells of some title lines, and each line as a whole."""
    return tuple(text for row in rows for text in [*row, " ".join(row)])


def number(text: str) -> float | None:
    """Read a finite number, with a decimal point or comma, and perhaps a percent sign."""
    try:
        value = float(text.removesuffix("%").replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def is_decimal(text: str) -> bool:
    """Say whether a cell is a measured value, and so no name or count."""
    return number(text) is not None and not text.isdigit()


def digits(value: float) -> str:
    """Write a number, without the noise that a change of scale leaves in its last digits."""
    return f"{value:.10g}"


def escape(name: str) -> str:
    """Put an apostrophe wherever a spreadsheet could find the start of a formula in a name."""
    return _FORMULA.sub(r"\1'\2", name)


def unescape(text: str) -> str:
    """Undo `escape`."""
    if "'" not in text:
        return text
    return _FORMULA.sub(lambda found: found[1] + found[2].removeprefix("'"), text)
