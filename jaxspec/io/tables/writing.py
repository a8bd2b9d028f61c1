"""Tables that jaxspec writes, in the format that their names' endings give."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import cgats_dialects, delimited, headings
from jaxspec.io.tables.cells import digits
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.spectra.containers import RGB, UNNAMED_CAMERA, Pairs, Spectra

WITH_READINGS = (".csv", ".tsv", ".xlsx", ".txt", ".cgats", ".ti3", ".cie")
SUFFIXES = (*WITH_READINGS, ".sp", ".cxf")

_CGATS = {
    **dict.fromkeys((".txt", ".cgats"), cgats_dialects.write_plain),
    **dict.fromkeys((".ti3", ".cie"), cgats_dialects.write_chart),
    ".sp": cgats_dialects.write_spectra,
}


def check_out(out: Path, source: Path, overwrite: bool, suffixes: Sequence[str] = SUFFIXES) -> None:
    """Refuse an unknown format, the input itself, and the replacement of a file unless asked."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"a table is written as {', '.join(suffixes)}; not as {out}")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out} is the input itself; write to another file")
    check_replaceable(out, overwrite)


def write_pairs(path: Path, pairs: Pairs) -> None:
    """Write spectra, and their readings where the format is among `WITH_READINGS`."""
    suffix = path.suffix.lower()
    if suffix in WITH_READINGS:
        _check_channels(pairs)
    if suffix in _CGATS:
        with atomic_path(path) as temporary:
            _CGATS[suffix](temporary, pairs)
    elif suffix == ".cxf":
        from jaxspec.io.tables import cxf

        with atomic_path(path) as temporary:
            cxf.write(temporary, pairs)
    else:
        readings = {
            name if camera == UNNAMED_CAMERA else f"{camera}_{name}": column
            for camera, values in pairs.readings.items()
            for name, column in zip(pairs.channels_of(camera), values.T, strict=True)
        }
        write_sheet(path, pairs.spectra, readings)


def _check_channels(pairs: Pairs) -> None:
    """Refuse readings whose headings would not be read back as their camera's channels."""
    names = {camera: pairs.channels_of(camera) for camera in pairs.readings}
    header = [f"{camera}_{name}" for camera, channels in names.items() for name in channels]
    found = headings.channels(header)
    for camera, channels in names.items():
        read_back = {name for name, _ in found.get(camera, [])}
        lacks_a_colour = read_back < set(RGB)
        if len(read_back) != pairs.readings[camera].shape[1] or lacks_a_colour:
            raise InputError(
                f"a table cannot hold the channels {', '.join(channels)} of a camera called "
                f"{camera!r}; name them such as R, G, B and NIR, or C1, C2 and so on"
            )


def write_sheet(path: Path, spectra: Spectra, columns: Mapping[str, np.ndarray]) -> None:
    """Write CSV, TSV or xlsx with a row a sample: its name, ``columns``, and then its spectrum."""
    write = delimited.write
    if path.suffix.lower() == ".xlsx":
        from jaxspec.io.tables.xlsx import write
    header = ["id", *columns, *map(digits, spectra.wavelengths)]
    values = np.column_stack([*columns.values(), spectra.values])
    with atomic_path(path) as temporary:
        write(temporary, header, zip(spectra.names, map(np.ndarray.tolist, values), strict=True))
