"""Text whose cells are parted by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jaxspec.io.tables.cells import Cells, digits, escape, gather, unescape

# Commas and spaces come after these, since both also stand inside cells.
_DELIMITERS = "\t;|"
_SPACED_DECIMALS, _SEARCHED = re.compile(r"\d,\d{1,20} +-?\d{1,9},\d"), 100_000


def splittings(path: Path, text: str) -> Iterator[Cells]:
    """Yield the cells that each possible delimiter gives."""
    last = " ," if len(_SPACED_DECIMALS.findall(text[:_SEARCHED])) > 2 else ", "
    for delimiter in filter(text.__contains__, _DELIMITERS + last):
        lines = io.StringIO(text.replace("\t", " ") if delimiter == " " else text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = gather(path, ((reader.line_num, [*map(unescape, row)]) for row in reader))
        except csv.Error:  # By the wrong delimiter, a whole line is one overlong cell.
            continue
        yield Cells(str(path), rows, delimiter=delimiter)


def write(path: Path, header: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    """Write UTF-8, with tabs if the name ends in ``.tsv`` and otherwise with commas."""
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(escape, header))
        writer.writerows([escape(name), *map(digits, values)] for name, values in rows)
