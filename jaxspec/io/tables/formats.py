"""Which reader a file needs, by its ending or its content."""

import re
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.tables import cgats, delimited, layout, qtx
from jaxspec.io.tables.cells import Cells
from jaxspec.io.tables.table import Table

_WORKBOOKS, _CXF = (".xlsx", ".xlsm"), (".cxf", ".mxf", ".xml")
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
_TEXTS = (".csv", ".tsv", ".txt", ".cgats", ".it8", ".ti3", ".cie", ".sp")
_EXCHANGED = (".qtx", ".jdx", ".dx", ".jcamp", ".jcm", ".sli", ".spdx")
_OF_INSTRUMENTS = (".sed", ".sig", ".ttt", ".trt", ".tit", ".tat", ".asc", ".jaz", ".jazirrad")
SUFFIXES = (*_TEXTS, *_EXCHANGED, *_OF_INSTRUMENTS, *_WORKBOOKS, *_CXF, *_OTHER_WORKBOOKS)
"""By which a command knows a table from an image. Text is read under any name."""

# Among all encodings, a degree sign passes for Japanese. Latin-1 takes a title in any other.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_JCAMP = re.compile(r"^##(?:JCAMP-?DX|XYDATA|XYPOINTS) *=", re.MULTILINE | re.IGNORECASE)
_SVC = re.compile("Spectra Vista|///GER")
_SVC_DATA = re.compile(r"^data= *$", re.MULTILINE)


def is_library(path: Path) -> bool:
    """Say whether a file is the header or the data of an ENVI spectral library."""
    if path.suffix.lower() != ".hdr" or not path.is_file():
        return path.suffix.lower() == ".sli"
    with path.open("rb") as file:
        header = file.read(limits.HEADER_BYTES)
    return bool(re.search(rb"(?i)file type *= *ENVI Spectral Library", header))


def tables_in(path: Path, search: Callable[[Cells], Table | None]) -> list[Table]:
    """Return what ``search`` finds in each of a file's sheets or parts."""
    limits.check(path, path.stat().st_size, limits.TABLE_BYTES, "bytes")
    suffix, of_spectra = path.suffix.lower(), search is layout.find_spectra
    # The libraries behind xlsx, cxf and exchange take a while to import.
    if suffix in _WORKBOOKS:
        from jaxspec.io.tables import xlsx

        return [table for sheet in xlsx.read(path) if (table := search(sheet))]
    if suffix in _CXF:
        from jaxspec.io.tables import cxf

        return [table for part in cxf.read(path) if (table := search(part))]
    if suffix == ".spdx" or is_library(path):
        from jaxspec.io.tables import exchange

        read = exchange.read_tm27 if suffix == ".spdx" else exchange.read_library
        return [read(path)] if of_spectra else []
    text = _read_text(path)
    if _JCAMP.search(text):
        from jaxspec.io.tables import exchange

        return [exchange.read_jcamp(path, text)] if of_spectra else []
    if qtx.START.search(text):
        return qtx.read(path, text) if of_spectra else []
    if cgats.START.search(text):
        return [table for part in cgats.read(path, text) if (table := search(part))]
    if _SVC.search(text[:100]) and (data := _SVC_DATA.search(text)):
        # SVC's columns have no headings, and the lists in its settings could pass for bands.
        blank = "\n" * text.count("\n", 0, data.start())
        text = f"{blank}Wavelength Reference Target Reflectance(%){text[data.end() :]}"
    if table := next(filter(None, map(search, delimited.splittings(path, text))), None):
        return [table]
    if "\0" in text and suffix in _OTHER_WORKBOOKS:
        raise InputError(f"{path} is a kind of workbook that is not read; save it as .xlsx or CSV")
    if "\0" in text:
        raise InputError(f"{path} is not a text table; export it as text, or as 'CSV UTF-8'")
    return []


def _read_text(path: Path) -> str:
    matches = charset_normalizer.from_path(
        path, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False
    )
    # A few short names are too little for the library's ranking, which may put Latin-1 over UTF-8.
    found = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    return re.sub(r"\r\n?", "\n", str(found))
