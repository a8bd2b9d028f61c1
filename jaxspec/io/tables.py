"""Spectra tables and pairs tables, as delimited text with one sample a row."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.spectra.containers import Pairs, Spectra

UNNAMED_CAMERA = "camera"

_WAVELENGTH = re.compile(
    r"(?:nm)?[ _]?(\d{3,4}(?:[.,]\d+)?|\d(?:[.,]\d+)?e\+?0*[23])[ _]?(?:nm)?", re.IGNORECASE
)
_READING = re.compile(r"(?:(.+)[_ ])?([RGB])", re.IGNORECASE)
# What a spreadsheet leaves of a number, or a wavelength with words around it.
_DAMAGED = re.compile(r"|nan|inf|n/a|#.*|.*\b[3-9]\d\d\b.*", re.IGNORECASE)
_FEWEST_BANDS = 3
# Fluorescent samples pass 1, though not by this much.
_LARGEST_FRACTION = 2.0


@dataclass(frozen=True)
class _Table:
    """A header and the rows below it, by line number."""

    path: Path
    delimiter: str
    header: list[str]
    rows: dict[int, list[str]]

    def numbers(self, columns: list[int]) -> Float[np.ndarray, "rows columns"]:
        return np.array([[self._number(line, column) for column in columns] for line in self.rows])

    def names(self, labels: list[int]) -> tuple[str, ...]:
        """Return the first of the columns that hold no values, or else the rows' numbers."""
        return tuple(
            row[labels[0]] if labels and labels[0] < len(row) else str(index + 1)
            for index, row in enumerate(self.rows.values())
        )

    def _number(self, line: int, column: int) -> float:
        row = self.rows[line]
        cell = row[column] if column < len(row) else ""
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            value = math.nan
        where = f"{self.path}, line {line}, column {self.header[column]}"
        if not math.isfinite(value):
            raise InputError(f"{where}: {repr(cell) if cell else 'an empty cell'} is not a number")
        if self.delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            raise InputError(f"{where}: the comma in {cell!r} is ambiguous; write 1.234 or 1234")
        return value


def read_table(path: Path, white: float | None = None) -> Pairs:
    """Read a pairs table, or a spectra table, which gives pairs without readings.

    The header names wavelengths in nm, and readings as ``R,G,B`` or ``NAME_R,NAME_G,NAME_B``.
    ``white`` is the stored reflectance that stands for 1; by default 1, or 100 where the values can
    only be percentages.
    """
    table = _split(path, _names_bands, "wavelengths; it needs one such as id,R,G,B,400,410,...")
    bands = _wavelength_columns(table.header)
    cameras = _reading_columns(table)
    ordered = sorted(bands, key=bands.__getitem__)
    if repeated := [nm for nm, count in Counter(bands.values()).items() if count > 1]:
        raise InputError(f"{path} has two columns for {repeated[0]:g} nm")

    values = table.numbers(ordered)
    values /= white or _full_scale(table, values)
    numeric = {*bands, *(column for columns in cameras.values() for column in columns)}
    labels = [column for column in range(len(table.header)) if column not in numeric]
    _check_headings(table, labels[1:], list(bands))
    spectra = Spectra(values, np.array([bands[column] for column in ordered]), table.names(labels))
    return Pairs(spectra, {name: table.numbers(columns) for name, columns in cameras.items()})


def read_readings(
    path: Path, first: str = "id"
) -> tuple[tuple[str, ...], dict[str, Float[np.ndarray, "samples 3"]]]:
    """Return the names in a table, and each camera's readings. It need hold no spectra.

    ``first`` is what an error calls the column of names.
    """
    table = _split(path, _names_readings, f"readings; it needs one such as {first},R,G,B")
    cameras = _reading_columns(table)
    numeric = {*_wavelength_columns(table.header), *(c for one in cameras.values() for c in one)}
    names = table.names([column for column in range(len(table.header)) if column not in numeric])
    return names, {name: table.numbers(columns) for name, columns in cameras.items()}


def guess_full_scale(readings: Float[np.ndarray, "samples 3"]) -> float:
    """Return the range of readings that are floats, bytes or 16-bit counts."""
    return 1.0 if readings.max() <= 1.5 else 255.0 if readings.max() <= 256 else 65535.0


def _names_bands(header: list[str]) -> bool:
    return len(_wavelength_columns(header)) >= _FEWEST_BANDS


def _names_readings(header: list[str]) -> bool:
    return sum(bool(_READING.fullmatch(name)) for name in header) >= 3


def _split(path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> _Table:
    """Find the first line that is a header, and its delimiter."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        for start, line in enumerate(lines):
            for delimiter in "\t;,":
                header = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])
                ]
                if is_header(header):
                    return _Table(path, delimiter, header, _rows(path, lines, start, delimiter))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a UTF-8 text table; save it as 'CSV UTF-8'") from error
    raise InputError(f"{path} has no header of {wanted} and one sample a row")


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> dict[int, list[str]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    (_, header), *body = [(start + reader.line_num, [c.strip() for c in row]) for row in reader]
    rows = {line: row for line, row in body if any(row) and row != header}
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise InputError(f"{path}, line {line}: {len(row)} cells under {len(header)} headings")
    if not rows:
        raise InputError(f"{path} has a header but no samples")
    return rows


def _wavelength_columns(header: list[str]) -> dict[int, float]:
    matches = {column: _WAVELENGTH.fullmatch(name) for column, name in enumerate(header)}
    return {column: float(found[1].replace(",", ".")) for column, found in matches.items() if found}


def _reading_columns(table: _Table) -> dict[str, list[int]]:
    channels: dict[str, list[tuple[str, int]]] = {}
    for column, name in enumerate(table.header):
        if match := _READING.fullmatch(name):
            channels.setdefault(match[1] or UNNAMED_CAMERA, []).append((match[2].upper(), column))
    for camera, found in channels.items():
        if sorted(letter for letter, _ in found) != sorted("RGB"):
            names = ", ".join(table.header[column] for _, column in found)
            raise InputError(f"{table.path}: {camera} needs R, G and B once each, but has {names}")
    return {camera: [dict(found)[c] for c in "RGB"] for camera, found in channels.items()}


def _check_headings(table: _Table, unused: list[int], bands: list[int]) -> None:
    """Refuse a column of values that is likely to be a band whose heading was lost or mistyped."""
    first_row = next(iter(table.rows.values()))
    for column in unused:
        heading, cell = table.header[column], "".join(first_row[column : column + 1])
        suspect = _DAMAGED.fullmatch(heading) or min(bands) < column < max(bands)
        if suspect and re.fullmatch(r"-?\d*[.,]\d+(?:e[+-]?\d+)?", cell, re.IGNORECASE):
            raise InputError(
                f"{table.path}: column {column + 1} holds numbers, but its heading {heading!r} is "
                "not a wavelength; correct the heading or remove the column"
            )


def _full_scale(table: _Table, values: Float[np.ndarray, "rows bands"]) -> float:
    peaks = values.max(1)
    if peaks.max() <= _LARGEST_FRACTION:
        return 1.0
    if np.mean(peaks > _LARGEST_FRACTION) >= 0.75 and peaks.max() <= 100 * _LARGEST_FRACTION:
        return 100.0
    raise InputError(
        f"{table.path}, line {list(table.rows)[peaks.argmax()]}: {peaks.max():g} is a reflectance "
        "neither in 0..1 nor in percent like the rest; correct it, or set --white (for grid, "
        "--config.data.white)"
    )
