"""CGATS text (ISO 28178), as i1Profiler, ArgyllCMS and many instruments write it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import headings
from jaxspec.io.tables.cells import Cells, Rows, digits, escape, gather, number, unescape

START = re.compile(r"^[ \t]*BEGIN_DATA_FORMAT\b", re.MULTILINE | re.IGNORECASE)
"""What tells CGATS from other text. Its first line does not, being often absent."""

_WORD = re.compile(r'"(?:[^"]|"")*"|\S+')
_CONDITION = re.compile(r"\bM[0-3]\b")
_DEVICE = ("RGB_R", "RGB_G", "RGB_B")
_PERCENT, _FRACTION = "SPECTRAL_PCT", "SPECTRAL_DEC"
_ROUNDING_NM = 0.51


@dataclass
class _Block:
    keywords: dict[str, str]
    fields: list[str] = field(default_factory=list)
    lines: dict[int, str] = field(default_factory=dict)


def read(path: Path, text: str) -> list[Cells]:
    """Return each of the file's tables."""
    single_spectra = text.lstrip().upper().startswith("SPECT")
    tables = []
    for index, block in enumerate(_blocks(path, text), 1):
        header, rows = _bands_across(path, block, _records(path, block))
        _mark_readings(header, rows, block.keywords)
        said = " ".join(v for k, v in block.keywords.items() if "MEASUREMENT" in k or "FILTER" in k)
        condition = found[0] if (found := _CONDITION.search(said)) else ""
        cells = gather(path, {0: header, **rows}.items())
        light, name = _is_light(block, single_spectra), f"{condition} table {index}".strip()
        white = 1.0 if light else _white(block)
        tables.append(
            Cells(str(path), cells, name=name, condition=condition, white=white, light=light)
        )
    return tables


def write(
    path: Path, identifier: str, keywords: Mapping[str, str], columns: Mapping[str, Sequence[str]]
) -> None:
    """Write one table, whose cells are already `quoted` or `digits`."""
    rows = list(zip(*columns.values(), strict=True))
    lines = [identifier, "", 'ORIGINATOR "jaxspec"']
    for key, value in keywords.items():
        lines += [f'KEYWORD "{key}"', f"{key} {quoted(value)}"]
    lines += ["", f"NUMBER_OF_FIELDS {len(columns)}", "BEGIN_DATA_FORMAT", "\t".join(columns)]
    lines += ["END_DATA_FORMAT", "", f"NUMBER_OF_SETS {len(rows)}", "BEGIN_DATA"]
    lines += [*map("\t".join, rows), "END_DATA", ""]
    path.write_text("\n".join(lines), encoding="utf-8")


def quoted(text: str) -> str:
    """Return text as one cell."""
    return '"' + escape(" ".join(text.splitlines())).replace('"', '""') + '"'


def _unquoted(word: str) -> str:
    is_quoted = len(word) > 1 and word[0] == word[-1] == '"'
    return unescape(word[1:-1].replace('""', '"')) if is_quoted else word


def _words(line: str) -> list[str]:
    words = takewhile(lambda word: not word.startswith("#"), _WORD.findall(line))
    return list(map(_unquoted, words))


def _blocks(path: Path, text: str) -> Iterator[_Block]:
    block, section = _Block({}), ""
    for count, line in enumerate(text.split("\n"), 1):
        if not (start := line.split(None, 1)) or start[0].startswith("#"):
            continue
        word = start[0].upper()
        if word in ("BEGIN_DATA_FORMAT", "END_DATA_FORMAT", "BEGIN_DATA"):
            section = word
            if word == "BEGIN_DATA_FORMAT":
                block.fields = _words(line)[1:]
        elif word == "END_DATA":
            yield block
            # Later tables inherit all that they do not restate, but for their length.
            kept = {key: value for key, value in block.keywords.items() if key != "NUMBER_OF_SETS"}
            block, section = _Block(kept, block.fields), ""
        elif section == "BEGIN_DATA_FORMAT":
            block.fields += _words(line)
        elif section == "BEGIN_DATA":
            block.lines[count] = line
        else:
            block.keywords[word] = " ".join(_words(line)[1:])
    if section:
        raise InputError(f"{path} is cut short: it ends before END_DATA")


def _records(path: Path, block: _Block) -> Rows:
    """Part the data into samples, of which each has a cell for every field."""
    width = len(block.fields)
    rows: Rows = {}
    row: list[str] = []
    for count, words in _cells_by_line(block).items():
        # A long record may go on over several lines.
        row += words
        if len(row) > width:
            start = count if row == words else _after(block, rows)
            raise InputError(
                f"{path}, line {start}: it has not one cell for each of {width} fields"
            )
        if len(row) == width:
            rows[count], row = row, []
    if row:
        raise InputError(f"{path}, line {_after(block, rows)}: {len(row)} cells for {width} fields")
    if (stated := number(block.keywords.get("NUMBER_OF_SETS", ""))) not in (None, len(rows)):
        raise InputError(f"{path} has {len(rows)} samples, but its NUMBER_OF_SETS is {stated:g}")
    return rows


def _cells_by_line(block: _Block) -> Rows:
    """Part lines at spaces, but for those inside names that lack their quotes."""
    width, lines = len(block.fields), {}
    for count, line in block.lines.items():
        words, tabbed = _words(line), line.strip(" ").rstrip().split("\t")
        by_tabs = len(tabbed) == width != len(words)
        lines[count] = [_unquoted(cell.strip()) for cell in tabbed] if by_tabs else words
    at = next((c for c, name in enumerate(block.fields) if name.upper() == "SAMPLE_NAME"), width)
    names = {n: slice(at, at + len(w) - width + 1) for n, w in lines.items() if len(w) > width > at}
    # Where each such name would end in a number, the lines have a value too many.
    if any(number(lines[count][name][-1]) is None for count, name in names.items()):
        for count, name in names.items():
            lines[count][name] = [" ".join(lines[count][name])]
    return lines


def _after(block: _Block, rows: Rows) -> int:
    last = max(rows, default=0)
    return next(count for count in block.lines if count > last)


def _bands_across(path: Path, block: _Block, rows: Rows) -> tuple[list[str], Rows]:
    """Head each band's column by its exact wavelength."""
    header, upper = list(block.fields), [name.upper() for name in block.fields]
    if upper.count("SPECTRAL_NM") > 1 and rows:
        # Each value follows its wavelength.
        places = [column for column, name in enumerate(upper[:-1]) if name == "SPECTRAL_NM"]
        first = next(iter(rows.values()))
        if any(row[column] != first[column] for row in rows.values() for column in places):
            raise InputError(f"{path}: its samples differ in their wavelengths")
        for column in places:
            header[column + 1] = first[column]
        kept = sorted(set(range(len(header))) - set(places))
        return [header[c] for c in kept], {n: [row[c] for c in kept] for n, row in rows.items()}
    bands = headings.bands(header)
    first_nm, last_nm = (
        number(block.keywords.get(f"SPECTRAL_{e}_NM", "")) for e in ("START", "END")
    )
    if first_nm and last_nm and max(abs(first_nm), abs(last_nm)) < 1e6:
        # ArgyllCMS rounds its fields' names to whole nanometres.
        exact = np.linspace(first_nm, last_nm, len(bands))
        if np.allclose(exact, list(bands.values()), rtol=0, atol=_ROUNDING_NM):
            for column, nm in zip(bands, exact, strict=True):
                header[column] = digits(nm)
    return header, rows


def _mark_readings(header: list[str], rows: Rows, keywords: Mapping[str, str]) -> None:
    """Rename an input device's RGB, which ArgyllCMS gives in percent, as a camera's in 0..1."""
    columns = [column for column, name in enumerate(header) if name.upper() in _DEVICE]
    if keywords.get("DEVICE_CLASS", "").upper() != "INPUT":
        return
    # A reference file fills them with zeros.
    if any(number(row[column]) != 0 for row in rows.values() for column in columns):
        for column in columns:
            header[column] = header[column][-1]
            for row in rows.values():
                if (value := number(row[column])) is not None:
                    row[column] = digits(value / 100)


def _is_light(block: _Block, single_spectra: bool) -> bool:
    kind, device = (block.keywords.get(key, "").upper() for key in ("MEAS_TYPE", "DEVICE_CLASS"))
    return device == "DISPLAY" or (single_spectra and kind not in ("REFLECTIVE", "TRANSMISSIVE"))


def _white(block: _Block) -> float | None:
    fields, device = [name.upper() for name in block.fields], block.keywords.get("DEVICE_CLASS")
    if (norm := number(block.keywords.get("SPECTRAL_NORM", ""))) and norm > 1e-30:
        return norm
    of_argyll = "SPECTRAL_BANDS" in block.keywords or device
    if _PERCENT in fields or (of_argyll and any(name.startswith("SPEC_") for name in fields)):
        return 100.0
    return 1.0 if _FRACTION in fields else None
