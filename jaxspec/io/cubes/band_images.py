"""A cube stored as a folder of numbered grey images, one a band, as CAVE's are."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io import images, limits
from jaxspec.io.cubes.stored import FEWEST_BANDS, Stored
from jaxspec.spectra.containers import wavelength_range

_NUMBERED = re.compile(r"(.*?)(\d{3,4}\.\d+|\d+)\s*(?:nm)?", re.IGNORECASE)
# Where the number is not last, or the band's count comes before it.
_IN_NM = re.compile(r"(\D*).*?(\d{3,4}(?:\.\d+)?)\s*nm.*", re.IGNORECASE)
# Series that start here or above are numbered in nm, not counted.
_SHORTEST_NM = 200
_CAVE_ENDING, _CAVE_BANDS = "_ms_01", wavelength_range(400, 700, 10)


def band_files(folder: Path) -> dict[float, Path]:
    """Return the folder's series of numbered images in order, or nothing if it has none."""
    series: dict[tuple[str, str], list[tuple[float, Path]]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        match = _IN_NM.fullmatch(path.stem) or _NUMBERED.fullmatch(path.stem)
        if match and path.suffix.lower() in images.SUFFIXES and not path.name.startswith("."):
            series[match[1].lower(), path.suffix.lower()].append((float(match[2]), path))
    found = [files for files in series.values() if len(files) >= FEWEST_BANDS]
    if len(found) > 1 or any(len(dict(files)) < len(files) for files in found):
        raise InputError(f"{folder} holds several series of band images; give each its own folder")
    return dict(sorted(found[0])) if found else {}


def innermost(folder: Path) -> Path:
    """Return the folder of the images, which an archive may have put inside another."""
    inner = folder / folder.resolve().name
    return inner if inner.is_dir() and not band_files(folder) else folder


def shape(folder: Path) -> tuple[int, ...]:
    """Return (height, width, bands), decoding one band only."""
    files = list(band_files(folder).values())
    return (*_read_band(files[0]).shape, len(files))


def read(folder: Path) -> Stored:
    """Read every band. There are wavelengths if the files are named by them, or are CAVE's."""
    files = band_files(folder)
    numbers, paths = list(files), list(files.values())
    # A camera's own count of its images goes up by one.
    is_count = set(np.diff(numbers)) == {1} and not _IN_NM.fullmatch(paths[0].stem)
    wavelengths = np.array(numbers) if numbers[0] >= _SHORTEST_NM and not is_count else None
    if numbers[0] < _SHORTEST_NM:
        expected = range(min(int(numbers[0]), 1), len(numbers) + 1)
        if missing := [n for n, found in zip(expected, numbers, strict=False) if n != found]:
            raise InputError(f"{folder} has no image for band {missing[0]}")
    first = _read_band(paths[0])
    limits.check_memory(folder, first.nbytes * len(paths))
    values = np.empty((len(paths), *first.shape), first.dtype)
    for index, path in enumerate(paths):
        band = _read_band(path) if index else first
        if (band.shape, band.dtype) != (first.shape, first.dtype):
            raise InputError(f"{path} differs in size or bit depth from {paths[0].name}")
        values[index] = band
    if paths[0].stem.endswith(_CAVE_ENDING) and len(paths) == len(_CAVE_BANDS):
        return Stored(np.moveaxis(values, 0, -1), _CAVE_BANDS, images.full_scale(values))
    return Stored(np.moveaxis(values, 0, -1), wavelengths)


def _read_band(path: Path) -> Shaped[np.ndarray, "height width"]:
    pixels = images.read_image(path).pixels
    if pixels.shape[2] > 1 and np.any(pixels != pixels[..., :1]):
        raise InputError(f"{path} is in colour, so it is not a band of a cube; scenes need cubes")
    return pixels[..., 0]
