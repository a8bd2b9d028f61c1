"""A cube stored as a folder of numbered grey pictures, one a band, as CAVE's are."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.spectra.containers import Wavelengths

_NUMBERED = re.compile(r"(.*?)(\d+)\s*(?:nm)?", re.IGNORECASE)
# Series that start here or above are numbered in nm, not counted.
_SHORTEST_NM = 200
# Fewer pictures than this hold no more than RGB does.
_FEWEST_BANDS = 4


def band_files(folder: Path) -> dict[int, Path]:
    """Return the folder's series of numbered pictures in order, or nothing if it has none."""
    series: dict[tuple[str, str], dict[int, Path]] = defaultdict(dict)
    for path in folder.iterdir():
        match = _NUMBERED.fullmatch(path.stem)
        if match and path.suffix.lower() in images.SUFFIXES and not path.name.startswith("."):
            series[match[1], path.suffix.lower()][int(match[2])] = path
    found = [files for files in series.values() if len(files) >= _FEWEST_BANDS]
    if len(found) > 1:
        raise InputError(f"{folder} holds several series of band images; give each its own folder")
    return dict(sorted(found[0].items())) if found else {}


def shape(folder: Path) -> tuple[int, ...]:
    """Return (height, width, bands), decoding one band only."""
    files = list(band_files(folder).values())
    return (*_read_band(files[0]).shape, len(files))


def read(folder: Path) -> tuple[Shaped[np.ndarray, "height width bands"], Wavelengths | None]:
    """Return the stored values, and the wavelengths if the files are named by them."""
    files = band_files(folder)
    first, last = min(files), max(files)
    in_nm = first >= _SHORTEST_NM
    if not in_nm and (missing := set(range(min(first, 1), last)) - set(files)):
        raise InputError(f"{folder} has no picture for band {min(missing)}")
    bands = [_read_band(path) for path in files.values()]
    for path, band in zip(files.values(), bands, strict=True):
        if (band.shape, band.dtype) != (bands[0].shape, bands[0].dtype):
            raise InputError(f"{path} differs in size or bit depth from {files[first].name}")
    return np.stack(bands, -1), np.array(list(files), np.float64) if in_nm else None


def _read_band(path: Path) -> Shaped[np.ndarray, "height width"]:
    pixels = images.read_pixels(path)
    if pixels.ndim == 2:
        return pixels
    if np.any(pixels != pixels[..., :1]):
        raise InputError(f"{path} is in colour, so it is not a band of a cube; scenes need cubes")
    return pixels[..., 0]
