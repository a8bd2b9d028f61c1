"""Write spectra or a cube in another format."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError, prefix_errors
from jaxspec.io.cubes import formats, writing
from jaxspec.io.cubes.reading import Hints, exceeds_white, open_cube
from jaxspec.io.tables import reading as tables
from jaxspec.io.tables import writing as written_tables
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Bands, Wavelengths, as_wavelengths, interpolation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Converted:
    """What was written."""

    size: tuple[int, ...]
    """The number of spectra, or a cube's height and width."""
    wavelengths: Wavelengths
    white: float
    """What the stored values were divided by."""


def convert(
    source: str | Path,
    out: str | Path,
    white: float | None = None,
    condition: str | None = None,
    wavelengths: Bands | None = None,
    resample: Bands | None = None,
    overwrite: bool = False,
    variable: str | None = None,
) -> Converted:
    """Read a table or a cube, and write it in the format that the ending of ``out`` gives.

    Args:
        source: A table of spectra, pairs, a lamp or a camera; or a cube.
        out: The file to write.
        white: The stored value that stands for 1. By default a table's is found, and a cube's
            values are divided only by a white that its file states.
        condition: Which of a table's measurement conditions or sheets.
        wavelengths: The bands, in nm, of a cube that states none.
        resample: Bands, in nm and within the file's range, to interpolate to.
        overwrite: Replace ``out``.
        variable: The cube's name, in a MATLAB, NumPy, HDF5 or NetCDF file that holds several.

    Returns:
        The size and the bands of what was written, and the white that it was divided by.

    Example:
        >>> _ = Path("percent.csv").write_text("id,400,550,700\\nred,6,5,70")
        >>> api.convert("percent.csv", "spectra.xlsx").white
        100.0
    """
    source, out, wanted = Path(source), Path(out), as_wavelengths(resample)
    if formats.names_cube(source) and not tables.is_table(source):
        if condition:
            raise InputError("--condition goes only with a table")
        hints = Hints(as_wavelengths(wavelengths), white, variable=variable)
        return _cube(source, out, hints, wanted, overwrite)
    if variable:
        raise InputError("--variable goes only with a cube")
    if wavelengths is not None:
        raise InputError("a table states its own wavelengths; for other bands use --resample")
    written_tables.check_out(out, source, overwrite)
    table = tables.open_spectra(source, condition)
    pairs, white = tables.pairs_of(table, white, or_lamp=True)
    if wanted is not None:
        with prefix_errors(source):
            pairs = replace(pairs, spectra=pairs.spectra.resample(wanted))
    if pairs.readings and out.suffix.lower() not in written_tables.WITH_READINGS:
        logger.info("the readings are left out, as %s has no place for them", out.suffix)
    written_tables.write_pairs(out, pairs)
    return Converted((len(pairs.spectra.names),), pairs.spectra.wavelengths, white)


def _cube(
    source: Path, out: Path, hints: Hints, resample: Wavelengths | None, overwrite: bool
) -> Converted:
    inputs = {path.resolve() for path in formats.source_files(source)}
    if inputs & {path.resolve() for path in writing.value_files(out)}:
        raise InputError(f"{out} would replace the input itself; write to another file")
    cube = open_cube(source, hints, counts=True)
    bands = cube.wavelengths if resample is None else resample
    with prefix_errors(source):
        weights = None if resample is None else interpolation(cube.wavelengths, resample)
    # Under the same name, the two formats share one set of notes and layers.
    shared = formats.sidecar(out).resolve() in inputs
    if shared and cube.notes.get("wavelengths") != bands.tolist():
        raise InputError(f"{formats.sidecar(out)} is the input's own; choose another name")
    writing.check_target(out, overwrite, alone=shared)
    size, layers = cube.values.shape[:2], () if shared else tuple(cube.layers)
    target = writing.Target(out, size, bands, layers, alone=shared)
    target.check_room()
    notes = {**cube.notes, "label": str(cube.notes.get("label", "converted by jaxspec"))}
    if weights is not None and "interval_profile" in notes:
        notes["interval_profile"] = (np.array(notes["interval_profile"]) @ weights).tolist()
    with writing.write_cube(target, notes) as write, progress("rows", size[0]) as report:
        for part in cube.strips():
            rows = cube.rows(part) if weights is None else cube.rows(part) @ weights
            write(rows, {name: layer[part] for name, layer in cube.layers.items()})
            report(min(part.stop, size[0]))
    if not hints.white and exceeds_white(cube.sample(), guessed=cube.white == 1):
        logger.warning(
            "the values of %s are not in 0..1; for reflectances, set --white to the stored value "
            "that stands for 1",
            source,
        )
    return Converted(size, bands, cube.white)
