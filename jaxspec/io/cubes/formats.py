"""Which module reads or writes a cube, and which files belong to one."""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxspec.errors import InputError
from jaxspec.io.cubes import band_images, envi, hdf5, mat, npy, npz, tiff, variables
from jaxspec.io.cubes.stored import Stored

FORMATS = {".hdr": envi, ".tif": tiff, ".tiff": tiff, ".mat": mat, ".npy": npy, ".npz": npz}
"""Those that are written too."""
READERS = FORMATS | dict.fromkeys((".h5", ".hdf5", ".he5", ".hdf", ".nc", ".nc4"), hdf5)
KINDS = "a .hdr, .tif, .mat, .npy, .npz, .h5 or .nc file, or band images"
_WITH_VARIABLES = (mat, npz, hdf5)
LAYERS = {"uncertainty": "<f4", "clipped": "u1", "outside_gamut": "u1"}
"""Each layer's type on disk. A mask is 255 where it holds."""


def names_cube(path: Path) -> bool:
    """Say whether a user's input is to be read as a cube."""
    return path.is_dir() or path.suffix.lower() in READERS or envi.header_of(path) is not None


def holds_cube(path: Path) -> bool:
    """Say whether a file that lies among images is a cube."""
    reader = READERS.get(path.suffix.lower())
    return tiff.holds_cube(path) if reader is tiff else reader is not None


def reader_of(given: Path) -> tuple[ModuleType, Path]:
    """Return the module for a cube, with the file or folder that it takes."""
    given.stat()
    if given.is_dir():
        if band_images.band_files(folder := band_images.innermost(given)):
            return band_images, folder
    elif (path := envi.header_of(given) or given).suffix.lower() in READERS:
        if path != given and (other := envi.data_file(path)) != given:
            raise InputError(f"{path} could describe {other.name} or {given.name}; move one away")
        return READERS[path.suffix.lower()], path
    raise InputError(f"{given} is no cube; give {KINDS}")


def has_variables(path: Path) -> bool:
    """Say whether a file is of a format that holds arrays by name."""
    return READERS.get(path.suffix.lower()) in _WITH_VARIABLES


def shape(reader: ModuleType, path: Path, variable: str | None = None) -> tuple[int, ...]:
    """Return the size of an array's axes, reading as little as the format allows."""
    if reader not in _WITH_VARIABLES:
        return reader.shape(path)
    with reader.open_variables(path) as found:
        return found[variables.cube_name(path, found, variable, "the variable")].size


def read(reader: ModuleType, path: Path, variable: str | None, flag: str) -> Stored:
    """Return a cube as its file has it. ``flag`` is how the user chooses the ``variable``."""
    if reader not in _WITH_VARIABLES:
        if variable:
            raise InputError(f"{path} holds no arrays by name; omit {flag}")
        return reader.read(path)
    with reader.open_variables(path) as found:
        stored = variables.read(path, found, variables.cube_name(path, found, variable, flag))
    maybe_reversed = reader is mat and mat.lacks_header(path)
    return stored._replace(either_order=reader is hdf5, maybe_reversed=maybe_reversed)


def source_files(given: Path) -> list[Path]:
    """List the files that hold a cube's values and wavelengths."""
    reader, path = reader_of(given)
    if reader is band_images:
        return list(band_images.band_files(path).values())
    notes = [sidecar(path)] if sidecar(path).is_file() else []
    return [path, *notes, *(envi.data_files(path) if reader is envi else [])]


def sidecar(path: Path) -> Path:
    """Return the JSON file that belongs to a cube."""
    return path.with_suffix(".json")


def layer_file(path: Path, name: str) -> Path:
    """Return the file of one of `LAYERS`."""
    return path.with_name(f"{path.stem}.{name}.tif")


def read_notes(path: Path) -> dict[str, Any]:
    """Return what the `sidecar` holds, or nothing if there is none."""
    if path.is_dir() or not sidecar(path).is_file():
        return {}
    try:
        return {**json.loads(sidecar(path).read_bytes())}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{sidecar(path)} is not a JSON object; mend it or remove it") from error
