"""Spectra in JCAMP-DX, ENVI libraries and IES TM-27, each through the library that reads it."""

import io
import re
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import jcamp
import numpy as np
from defusedxml import ElementTree
from jaxtyping import Float
from spectral.io import envi

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits
from jaxspec.io.tables.cells import Cells
from jaxspec.io.tables.curves import Curve, as_table, of_columns, texts
from jaxspec.io.tables.table import Table
from jaxspec.spectra.colour_tables import colour_science

_NM_IN = {"nanom|nm": 1, "microm|micron|um": 1000, "angstrom": 0.1}
_OCEAN_BLOCKS = ("processed", "dark", "reference")


def read_jcamp(path: Path, text: str) -> Table:
    """Return each block's spectrum, or the ratio that Ocean's three blocks of counts stand for."""
    # Elsewhere a comma parts two values, so only the header can show that it is a decimal mark.
    if re.search(r"^##(?:FIRST|LAST)[XY] *= *-?\d+,\d", text, re.MULTILINE):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    # The library prints the checks that fail.
    with wrap_read_errors(path, "JCAMP-DX"), redirect_stdout(io.StringIO()) as printed:
        content = jcamp.read(text.splitlines())
    blocks = [block for block in content.get("children", [content]) if len(block["y"])]
    is_whole = all(len(b["x"]) == len(b["y"]) == b.get("npoints", len(b["y"])) for b in blocks)
    if not (blocks and is_whole) or "Y-Check" in printed.getvalue():
        raise InputError(
            f"{path} is JCAMP-DX whose values are missing or damaged; export it as CSV"
        )
    curves = [
        Curve(
            f"block {count}",
            [str(block.get("title", "")), str(block.get("yunits", ""))],
            _in_nm(path, block["x"], str(block.get("xunits", ""))),
            texts(block["y"]),
        )
        for count, block in enumerate(blocks, 1)
    ]
    kinds = {
        kind: block["y"]
        for kind in _OCEAN_BLOCKS
        for block in blocks
        if f"{kind} spectrum" in str(block.get("title")).lower()
    }
    if len(kinds) == len(blocks) == len(_OCEAN_BLOCKS) and len(set(map(len, kinds.values()))) == 1:
        sample, dark, reference = kinds.values()
        with np.errstate(all="ignore"):
            ratio = texts((sample - dark) / (reference - dark))
        curve = curves[0]._replace(labels=[path.stem], values=ratio)
        return as_table(Cells(str(path), {}, white=1.0), [curve])
    return of_columns(Cells(str(path), {}), curves)


def read_library(path: Path) -> Table:
    """Return the spectra of an ENVI spectral library, given its header or its data."""
    is_header = path.suffix.lower() == ".hdr"
    ends = (".sli", ".SLI", "", ".lib", ".dat", ".img") if is_header else (".hdr", ".HDR")
    names = [path.with_suffix(end) for end in ends] + [Path(f"{path}.hdr")] * (not is_header)
    if not (other := next(filter(Path.is_file, names), None)):
        raise InputError(f"{path} needs {names[0].name}; put that beside it")
    header_file, data = (path, other) if is_header else (other, path)
    limits.check(header_file, header_file.stat().st_size, limits.HEADER_BYTES, "bytes")
    with wrap_read_errors(path, "an ENVI library"), warnings.catch_warnings(action="ignore"):
        header: dict[str, Any] = {"byte order": 0, **envi.read_envi_header(str(header_file))}
        layout = envi.gen_params(header)
        limits.check(path, layout.nrows * layout.ncols, limits.CELLS, "cells")
        stored = np.memmap(data, layout.dtype, "r", layout.offset, (layout.nrows, layout.ncols))
        library = envi.SpectralLibrary(stored, header)
        if library.bands.centers is None:
            raise InputError(f"{header_file} does not state its wavelength; add that line")
        good = np.array(header.get("bbl", [1] * layout.ncols), float) != 0
        is_missing = stored == float(header.get("data ignore value", "nan"))
        values = np.where(is_missing, np.nan, stored)[:, good]
        white = float(header.get("reflectance scale factor", 0))
    wavelengths = _in_nm(path, np.array(library.bands.centers)[good], library.bands.band_unit)
    curves = [
        Curve(f"spectrum {count}", [name], wavelengths, texts(row))
        for count, (name, row) in enumerate(zip(library.names, values, strict=True), 1)
    ]
    # ENVI writes a factor of 1 whatever the scale is.
    return as_table(Cells(str(path), {}, white=white if white > 1 else None), curves)


def read_tm27(path: Path) -> Table:
    """Return the spectrum in an IES TM-27-14 file."""
    with wrap_read_errors(path, "IES TM-27-14"), warnings.catch_warnings(action="ignore"):
        ElementTree.parse(path)  # It refuses entities, which colour-science would expand.
        found = colour_science().SpectralDistribution_IESTM2714(str(path)).read()
    quantity = found.spectral_quantity or ""
    is_light = not re.search("reflect|transmi|factor", quantity, re.IGNORECASE)
    curve = Curve("its spectrum", [path.stem], found.wavelengths, texts(found.values))
    return replace(as_table(Cells(str(path), {}, light=is_light), [curve]), titles=(quantity,))


def _in_nm(
    path: Path, positions: Float[np.ndarray, " bands"], unit: str
) -> Float[np.ndarray, " bands"]:
    for names, factor in _NM_IN.items():
        if re.search(rf"\b(?:{names})", unit, re.IGNORECASE):
            return positions * factor
    if re.search("1/cm|cm-1|wavenumber", unit, re.IGNORECASE):
        return 1e7 / positions.clip(1)
    if unit.lower() in ("", "unknown", "<unspecified>"):
        return positions * (1000 if positions.max() < 100 else 1)
    raise InputError(f"{path} has its bands in {unit!r}; export it with wavelengths in nm")
