"""Spectra, pairs and readings from a table in any of the formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.tables import conditions, folders, formats, layout, scales, statements
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Pairs, Spectra

SUFFIXES = formats.SUFFIXES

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
    return path.suffix.lower() in SUFFIXES or formats.is_library(path)


def read_table(path: str | Path, white: float | None = None, condition: str | None = None) -> Pairs:
    """Read reflectances in about 0..1, with any readings that stand beside them.

    Args:
        path: A table in any format, or a folder with one for each sample; see docs/formats.md.
        white: The stored value that stands for 1, where neither the file nor its values say.
        condition: Which of several measurement conditions, sheets or columns.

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
    """Read spectra whose scale does not matter, such as a camera's, as they are stored."""
    return open_spectra(path).spectra()


def read_light(path: Path) -> Spectra:
    """Read a lamp's spectra as they are stored, unless the file calls them absorbance."""
    table = open_spectra(path)
    spectra = table.spectra()
    statements.refuse_absorbance(table, spectra)
    return spectra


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
    spectra, white = scales.reflectances(table, white, or_lamp)
    readings = readings_of(table, _NO_CAMERAS)
    return Pairs(spectra, readings.values, channels=readings.channels), white


def open_spectra(path: Path, condition: str | None = None) -> Table:
    """Find the spectra in a file, or in a folder's files."""
    if path.is_dir():
        files = (
            f for f in path.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] not in ".~"
        )
        parts = ((file, _spectra_in(file, condition)) for file in folders.in_order(files))
        with folders.notices_once():
            table = next(iter(folders.joined(path, parts)), None)
    else:
        table = _spectra_in(path, condition)
    if table:
        return table
    raise InputError(
        f"{path} holds no spectra; they need wavelengths along a header or down a column, in nm, "
        "such as 400,410,420, or in micrometres under the heading 'wavelength'"
    )


def open_readings(path: Path, condition: str | None = None) -> Table:
    """Find a file's readings."""
    if tables := formats.tables_in(path, layout.find_readings):
        return conditions.choose(path, tables, condition)
    raise InputError(f"{path} holds no readings; they need a header such as id,R,G,B or id,C1,C2")


def _spectra_in(path: Path, condition: str | None) -> Table | None:
    tables = formats.tables_in(path, layout.find_spectra)
    return conditions.choose(path, tables, condition) if tables else None
