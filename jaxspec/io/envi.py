"""A cube as an ENVI header and its data file, through Spectral Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import Shaped
from spectral import SpyException
from spectral.io import envi

from jaxspec.errors import InputError
from jaxspec.io.strips import Write, appending
from jaxspec.runs.atomic import atomic_path
from jaxspec.spectra.containers import Wavelengths

_FLOAT32 = 4
# Wavelengths below this are in micrometres.
_SHORTEST_NM = 100


def data_file(header: Path) -> Path:
    """Return where `writer` puts the values."""
    return header.with_suffix(".img")


def data_files(path: Path) -> list[Path]:
    """Return every name under which SPy looks for a header's data."""
    endings = [f".{ending}" for ending in (*envi.KNOWN_EXTS, "bsq", "bil", "bip")]
    return [path.with_suffix(ending) for ending in ("", *endings, *map(str.upper, endings))]


def shape(path: Path) -> tuple[int, ...]:
    """Return (height, width, bands) without reading the values."""
    return read(path)[0].shape


def read(path: Path) -> tuple[Shaped[np.ndarray, "height width bands"], Wavelengths | None]:
    """Return the stored values, memory-mapped, and the wavelengths in nm if the header has them."""
    try:
        image = envi.open(str(path))
        values = image.open_memmap(interleave="bip")
    except (SpyException, ValueError, KeyError) as error:
        raise InputError(f"{path} cannot be read as ENVI, or lacks its data: {error}") from error
    if not image.bands.centers:
        return values, None
    centres = np.array(image.bands.centers)
    return values, centres * (1000 if centres.max() < _SHORTEST_NM else 1)


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write float32 values, interleaved by pixel."""
    header = {
        "description": label,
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
    with atomic_path(path) as header_draft, atomic_path(data_file(path)) as draft:
        envi.write_envi_header(str(header_draft), header)
        draft.touch()
        with appending(draft, 0, "<f4") as write:
            yield write
