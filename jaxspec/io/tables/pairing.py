"""Pairs of readings and spectra, from one file or from two."""

import re
from pathlib import Path
from typing import NamedTuple

from jaxspec.errors import InputError
from jaxspec.io.tables.reading import (
    TableHints,
    as_pairs,
    open_readings,
    open_spectra,
    pairs_of,
    readings_of,
)
from jaxspec.io.tables.table import Table
from jaxspec.spectra.containers import Pairs, Spectra


class TwoTables(NamedTuple):
    """Readings and spectra of the same samples in two files, to be paired by name or in order.

    Attributes:
        readings: A table of one or more cameras' readings.
        reference: A table of spectra. If both name their samples, it may hold others too.

    Example:
        >>> tables = api.TwoTables("readings.csv", "spectra.cxf")
        >>> tables.reference
        'spectra.cxf'
    """

    readings: str | Path
    reference: str | Path


def read_pairs(source: str | Path | TwoTables | Pairs, hints: TableHints) -> Pairs:
    """Return pairs from one table or from two. They must have readings."""
    if isinstance(source, TwoTables):
        return _read_paired(Path(source.readings), Path(source.reference), *hints)
    pairs = as_pairs(source, hints)
    if not pairs.readings:
        raise InputError(
            f"{'the table' if isinstance(source, Pairs) else source} has spectra but no readings "
            "(RGB_R and the like count as a printer's values); add columns R,G,B or C1,C2,..., or "
            "give the photograph or the readings first and this table as --reference"
        )
    return pairs


def _read_paired(
    readings: Path, reference: Path, white: float | None, condition: str | None
) -> Pairs:
    """Pair samples by name, or in order if either file has no names.

    The reference may hold more samples than were read. ``white`` and ``condition`` are its own.
    """
    seen, measured = open_readings(readings), open_spectra(reference, condition)
    spectra = pairs_of(measured, white)[0].spectra
    if seen.name_columns and measured.name_columns:
        order = _by_name(seen, measured)
    elif len(seen.rows) == len(measured.rows):
        order = list(range(len(seen.rows)))
    else:
        raise InputError(
            f"{readings} has {len(seen.rows)} samples and {reference} has {len(measured.rows)}; "
            "name the samples in both, or list the same ones in the same order"
        )
    names = seen.names() if seen.name_columns else spectra.names
    paired = Spectra(spectra.values[order], spectra.wavelengths, names)
    _, values, channels = readings_of(seen)
    return Pairs(paired, values, channels=channels)


def _key(name: str) -> str:
    """Make ``A1``, ``a01`` and ``A:1`` the same, and ``Dark skin`` and ``dark_skin``."""
    plain = re.sub(r"(?<=[^\W\d_])[\s_:-]+|[\s_:-]+(?=[^\W\d_])", "", name.casefold())
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", plain)


def _by_name(seen: Table, measured: Table) -> list[int]:
    ours, theirs = ([list(map(_key, t.texts(c))) for c in t.name_columns] for t in (seen, measured))
    # Both files may number their rows as well, which says nothing of which sample is which.
    attempts = [(ours[0], keys) for keys in theirs] + [(keys, theirs[0]) for keys in ours[1:]]
    for wanted, offered in attempts:
        places = {key: index for index, key in enumerate(offered)}
        if len(places) == len(offered) and all(key in places for key in wanted):
            return [places[key] for key in wanted]
    if len(set(theirs[0])) < len(theirs[0]):
        twice = next(i for i, key in enumerate(theirs[0]) if key in theirs[0][:i])
        name = measured.names()[twice]
        raise measured.error(f"a second sample is called {name!r}", measured.row_places[twice])
    lost = next(index for index, key in enumerate(ours[0]) if key not in theirs[0])
    raise seen.error(
        f"{measured.source.place} has no sample called {seen.names()[lost]!r} (its first is "
        f"{measured.names()[0]!r}); name them alike, or remove one file's names to pair in order",
        seen.row_places[lost],
    )
