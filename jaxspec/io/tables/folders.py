"""A folder with one file for each sample, as most spectrometers' programs leave it."""

import logging
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path

from jaxspec.errors import InputError
from jaxspec.io.tables import scales, statements
from jaxspec.io.tables.cells import Cells
from jaxspec.io.tables.curves import Curve, as_table, texts
from jaxspec.io.tables.table import Table

logger = logging.getLogger(__name__)


def in_order(files: Iterable[Path]) -> list[Path]:
    """Sort files by name, with 2 before 10."""
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(20), f.stem), f.name))


@contextmanager
def notices_once() -> Iterator[None]:
    """Give a notice that several of a folder's files cause for the first, with their count."""
    readers, held = logging.getLogger(__package__), BufferingHandler(sys.maxsize)
    propagates, readers.propagate = readers.propagate, False
    readers.addHandler(held)
    try:
        yield
    finally:
        readers.removeHandler(held)
        readers.propagate = propagates
        alike = defaultdict(list)
        for record in held.buffer:
            # A notice's first value is its file. Files that are left out are each named.
            values = tuple(record.args or ())
            alike[record.msg, repr(values[1:] or values)].append(record)
        for first, *others in alike.values():
            more = f" (and so in {len(others)} more of the folder's files)" if others else ""
            logger.log(first.levelno, "%s%s", first.getMessage(), more)


def joined(folder: Path, tables: Iterable[tuple[Path, Table | None]]) -> list[Table]:
    """Return one table of each file's spectra, named after the file."""
    curves, kinds = [], {}
    for file, table in tables:
        if table is None:
            logger.warning("%s holds no spectra, and is left out", file)
            continue
        spectra = scales.without_empty_ends(table).spectra()
        statements.refuse_absorbance(table, spectra)
        kinds[scales.stated_white(table), statements.is_light(table)] = file.name
        for name, values in zip(spectra.names, spectra.values, strict=True):
            label = file.stem if len(spectra.names) == 1 else f"{file.stem} {name}"
            curves.append(Curve(file.name, [label], spectra.wavelengths, texts(values)))
    if len(kinds) > 1:
        raise InputError(
            f"{folder}: {' and '.join(kinds.values())} do not state the same unit; convert each "
            "file to CSV first"
        )
    return [
        as_table(Cells(str(folder), {}, "file", white=white, light=light), curves)
        for white, light in kinds
    ]
