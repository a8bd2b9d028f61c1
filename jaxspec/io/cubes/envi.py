"""A cube as an ENVI header and its data file. Spectral Python reads and writes the header."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from spectral.io import envi

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits
from jaxspec.io.cubes.stored import Stored, Write, appending, from_labels
from jaxspec.spectra.containers import Wavelengths

DATA_SUFFIXES = (".img", "", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".hyspex", ".cube")

_FLOAT32 = 4
# In each interleave, the order of lines (0), samples (1) and bands (2).
_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_NEEDED = ("lines", "samples", "bands", "data type", "interleave")


def data_files(header: Path) -> list[Path]:
    """List the files that could hold a header's values, the likeliest first."""
    names = (header.with_suffix(end) for one in DATA_SUFFIXES for end in (one, one.upper()))
    return [name for name in names if name.is_file()]


def data_file(header: Path) -> Path:
    """Return the file that holds a header's values."""
    if found := data_files(header):
        return found[0]
    raise InputError(f"{header} lacks its data, such as {header.stem}.img; put that beside it")


def header_of(data: Path) -> Path | None:
    """Return the header beside a file that may be ENVI's data."""
    stems = (data.name, data.stem) if data.suffix.lower() in DATA_SUFFIXES else ()
    names = (data.parent / f"{stem}{end}" for stem in stems for end in (".hdr", ".HDR"))
    return next((name for name in names if name.is_file()), None)


def shape(path: Path) -> tuple[int, ...]:
    """Return (height, width, bands) without reading the values."""
    return read(path).values.shape


def read(path: Path) -> Stored:
    """Map the values. Without a stated byte order they are little-endian, as cameras write them."""
    with wrap_read_errors(path, "an ENVI header"):
        header = {"byte order": 0, **_read_header(path)}
        if missing := [key for key in _NEEDED if key not in header]:
            raise InputError(f"{path} does not state its {missing[0]}; add that line")
        if "library" in header.get("file type", "").lower():
            raise InputError(
                f"{path} is a library of spectra, not a cube; give it where a table goes"
            )
        envi.check_compatibility(header)
        layout, axes = envi.gen_params(header), _AXES[header["interleave"].lower()]
        size, data = (layout.nrows, layout.ncols, layout.nbands), data_file(path)
        limits.check_shape(path, size)
        claimed = math.prod(size) * np.dtype(layout.dtype).itemsize
        # A little more may be padding, but room for another line, sample or band is a wrong size.
        if not 0 <= (held := data.stat().st_size - layout.offset) - claimed < claimed / max(size):
            raise InputError(
                f"{path} claims {claimed:,} bytes, but {data.name} holds {held:,}; "
                f"{'it is cut short, or ' if held < claimed else ''}the header is wrong"
            )
        values = np.memmap(data, layout.dtype, "r", layout.offset, tuple(size[a] for a in axes))
        white, ignored = (
            float(header[key]) if key in header else None
            for key in ("reflectance scale factor", "data ignore value")
        )
        white = white if white and 0 < white < math.inf else None
        stored = Stored(values.transpose(np.argsort(axes)), white=white, bands_last=True)
        kind = "data reflectance" if "data reflectance gain values" in header else "data"
        gain, offset = header.get(f"{kind} gain values", 1), header.get(f"{kind} offset values", 0)
        marks = [float(mark) for mark in np.ravel(header.get("bbl", [])) if mark != ""]
        good = np.array(marks, bool) if marks else None
        return stored.with_bands(*_listed_bands(header))._replace(
            ignored=() if ignored is None else (ignored,),
            gain=np.array(gain, float),
            offset=np.array(offset, float),
            good=good,
        )


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write float32 values, interleaved by pixel, in a ``.img`` file beside the header."""
    header = {
        "description": ascii(label)[1:-1].replace("}", ")"),
        "lines": size[0],
        "samples": size[1],
        "bands": len(wavelengths),
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": _FLOAT32,
        "interleave": "bip",
        "byte order": 0,
        "wavelength units": "Nanometers",
        "wavelength": wavelengths.tolist(),
    }
    envi.write_envi_header(str(path), header)
    with path.with_suffix(DATA_SUFFIXES[0]).open("wb") as file:
        yield appending(file, "<f4")


def _read_header(path: Path) -> dict[str, Any]:
    limits.check(path, path.stat().st_size, limits.HEADER_BYTES, "bytes")
    # SPy opens a header in the locale's encoding, and fails on a byte-order mark or a stray byte.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (plain := Path(folder, "plain")).write_text(path.read_text("ascii", "ignore"))
        return envi.read_envi_header(str(plain))


def _listed_bands(header: dict[str, Any]) -> tuple[list[Any], str]:
    def entries(pattern: str) -> list[str]:
        found: Any = next(
            (value for key, value in header.items() if re.fullmatch(pattern, key)), []
        )
        return [str(text) for text in np.ravel(found) if text]

    unit = "".join(entries("wavelengths?[ _]units?"))
    if listed := entries("wavelength") or entries("wavelengths"):
        return listed, unit
    return from_labels(entries("band names"), unit)
