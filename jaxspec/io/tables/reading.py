"""Spectra, pairs and readings from a table in any of the formats."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io import images, limits
from jaxspec.io.tables import cgats, conditions, delimited, layout, scales
from jaxspec.io.tables.cells import Cells
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Pairs, Spectra

_WORKBOOKS, _CXF = (".xlsx", ".xlsm"), (".cxf", ".mxf", ".xml")
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
_TEXTS = (".csv", ".tsv", ".txt", ".cgats", ".it8", ".ti3", ".cie", ".sp")
_JCAMP = (".jdx", ".dx", ".jcamp", ".jcm")
_OF_INSTRUMENTS = (".qtx", ".sed", ".sig", ".ttt", ".trt", ".tit", ".tat", ".asc", ".spdx", *_JCAMP)
SUFFIXES = (*_TEXTS, *_OF_INSTRUMENTS, ".sli", *_WORKBOOKS, *_CXF, *_OTHER_WORKBOOKS)
"""By which a command knows a table from an image. Text is read under any name."""

# Beside spectra, these are what a printer was sent, or are computed from the spectra.
_NO_CAMERAS = ("rgb", "srgb")


class Readings(NamedTuple):
    """What one or more cameras read from some samples."""

    names: tuple[str, ...]
    """Of the samples."""
    values: dict[str, Float[np.ndarray, "samples _"]]
    """By camera, as stored."""
    channels: dict[str, tuple[str, ...]]
    """The names of the columns of each camera's values."""


class TableHints(NamedTuple):
    """What the user says of a table, where its file does not; see `read_table`."""

    white: float | None = None
    condition: str | None = None


def is_table(path: Path) -> bool:
    """Say whether a path is a table, an ENVI spectral library, or a folder of tables."""
    if path.is_dir():
        # A folder of bands or of scenes may have a note or a list beside its images.
        files = [one for one in path.iterdir() if not one.name.startswith(".")]
        others = (*images.SUFFIXES, ".npy", ".npz", ".mat", ".hdr", ".h5", ".nc")
        suffixes = {one.suffix.lower() for one in files}
        has_folders = any(one.is_dir() for one in files)
        return not (has_folders or suffixes & set(others)) and bool(suffixes & set(SUFFIXES))
    return path.suffix.lower() in SUFFIXES or _is_library(path)


def _is_library(path: Path) -> bool:
    if path.suffix.lower() != ".hdr" or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(limits.HEADER_BYTES)
    return bool(re.search(rb"(?im)^\s*file type\s*=\s*ENVI Spectral Library", header))


def read_table(path: str | Path, white: float | None = None, condition: str | None = None) -> Pairs:
    """Read reflectances in about 0..1, with any readings that stand beside them.

    Args:
        path: Delimited text, an Excel workbook, CGATS or CxF3; see docs/formats.md.
        white: The stored value that stands for 1, where neither the file nor its values say.
        condition: Which of several measurement conditions or sheets.

    Returns:
        The spectra, and each camera's readings as stored, with the names of its channels.

    Example:
        >>> _ = Path("chart.csv").write_text("id,R,G,B,NIR,400,550,700\\nred,200,31,28,90,6,5,70")
        >>> pairs = api.read_table("chart.csv")
        >>> pairs.spectra.values.tolist(), pairs.channels
        ([[0.06, 0.05, 0.7]], {'camera': ('R', 'G', 'B', 'NIR')})
    """
    return pairs_of(open_spectra(Path(path), condition), white)[0]


def as_pairs(source: str | Path | Pairs, hints: TableHints) -> Pairs:
    """Read a table, or check a program's own pairs as a table's would be."""
    return source.checked(hints.white) if isinstance(source, Pairs) else read_table(source, *hints)


def read_curves(path: Path) -> Spectra:
    """Read spectra whose scale does not matter, such as a lamp's, as they are stored."""
    return open_spectra(path).spectra()


def read_readings(path: Path, condition: str | None = None) -> Readings:
    """Return the names in a table, and each camera's readings. It need hold no spectra."""
    return readings_of(open_readings(path, condition))


def readings_of(table: Table, ignored: Sequence[str] = ()) -> Readings:
    """Return a table's readings, but for the cameras whose lower-case names are ``ignored``."""
    values = {name: x for name, x in table.readings().items() if name.lower() not in ignored}
    channels = {name: tuple(table.cameras[name]) for name in values}
    if values:
        table.note_unread_columns(next(iter(values)))
    return Readings(table.names(), values, channels)


def pairs_of(table: Table, white: float | None, or_lamp: bool = False) -> tuple[Pairs, float]:
    """Return a table's reflectances and readings, and the white that it was divided by."""
    spectra = table.spectra()
    white = white or scales.find_white(table, spectra.values, or_lamp)
    values = spectra.values / white
    if not or_lamp:
        scales.refuse_markers(table, values)
    readings = readings_of(table, _NO_CAMERAS)
    return Pairs(
        replace(spectra, values=values), readings.values, channels=readings.channels
    ), white


def open_spectra(path: Path, condition: str | None = None) -> Table:
    """Find a file's spectra."""
    if tables := _find(path, layout.find_spectra):
        return conditions.choose(path, tables, condition)
    raise InputError(
        f"{path} holds no spectra; they need wavelengths in nm, such as 400,410,420, along a "
        "header or down a column, in CSV, xlsx, CGATS or CxF"
    )


def open_readings(path: Path, condition: str | None = None) -> Table:
    """Find a file's readings."""
    if tables := _find(path, layout.find_readings):
        return conditions.choose(path, tables, condition)
    raise InputError(f"{path} holds no readings; they need a header such as id,R,G,B or id,C1,C2")


def _find(path: Path, search: Callable[[Cells], Table | None]) -> list[Table]:
    limits.check(path, path.stat().st_size, limits.TABLE_BYTES, "bytes")
    suffix = path.suffix.lower()
    # These two libraries take a while to import.
    if suffix in _WORKBOOKS:
        from jaxspec.io.tables import xlsx

        return [table for sheet in xlsx.read(path) if (table := search(sheet))]
    if suffix in _CXF:
        from jaxspec.io.tables import cxf

        return [table for part in cxf.read(path) if (table := search(part))]
    # Instruments write a degree sign in any encoding. Only a name that is spoilt is refused.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if cgats.START.search(text):
        return [table for part in cgats.read(path, text) if (table := search(part))]
    if table := next(filter(None, map(search, delimited.splittings(path, text))), None):
        return [table]
    if "\0" in text and suffix in _OTHER_WORKBOOKS:
        raise InputError(f"{path} is a kind of workbook that is not read; save it as .xlsx or CSV")
    if "\0" in text:
        raise InputError(f"{path} is not a UTF-8 text table; save it as 'CSV UTF-8'")
    return []
