"""Excel workbooks, through openpyxl. Formulas give the values that were saved with them."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell

from jaxspec.errors import wrap_read_errors
from jaxspec.io import limits
from jaxspec.io.tables.cells import Cells, digits, gather


def read(path: Path) -> list[Cells]:
    """Return the sheets that are not hidden."""
    # openpyxl warns of each style or chart that it cannot keep.
    with wrap_read_errors(path, "an .xlsx workbook"), warnings.catch_warnings(action="ignore"):
        with ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        limits.check(path, size, limits.TABLE_BYTES, "bytes when unpacked")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [
                Cells(
                    f"{path}, sheet {s.title!r}", gather(path, _rows(path, s)), "row", name=s.title
                )
                for s in shown
            ]


def write(path: Path, header: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    """Write one sheet, in which every name is text and none a formula."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("spectra")

    def text(content: str) -> Any:
        (cell := WriteOnlyCell(sheet, content)).data_type = "s"
        return cell

    sheet.append(list(map(text, header)))
    for name, values in rows:
        sheet.append([text(name), *(float(digits(value)) for value in values)])
    book.save(path)


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    # Many programs state a sheet's size wrongly.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        limits.check(path, number, 2**20, "rows")
        yield number, list(map(_as_shown, row))


def _as_shown(cell: Any) -> str:
    if isinstance(cell.value, int | float) and cell.number_format.endswith("%"):
        return f"{100 * cell.value}%"
    return "" if cell.value is None else str(cell.value)
