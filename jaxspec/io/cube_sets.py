"""A reconstruction on disk: the cube, its layers of uncertainty and masks, and its JSON notes."""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io import band_images, envi, mat, npy, tiff
from jaxspec.io.cubes import stored_white
from jaxspec.runs.atomic import check_replaceable, write_json
from jaxspec.spectra.containers import Wavelengths, describe_bands

FORMATS = {".hdr": envi, ".tif": tiff, ".tiff": tiff, ".mat": mat, ".npy": npy}
LAYERS = {"uncertainty": "<f4", "clipped": "u1", "outside_gamut": "u1"}
"""Each layer's type on disk. A mask is 255 where it holds."""


@dataclass(frozen=True)
class Target:
    """Where a cube is to be written, and what it will hold."""

    path: Path
    size: tuple[int, int]
    wavelengths: Wavelengths
    layers: Sequence[str]

    @property
    def bytes(self) -> int:
        """The space that all its files take."""
        layers = sum(np.dtype(LAYERS[name]).itemsize for name in self.layers)
        return math.prod(self.size) * (4 * len(self.wavelengths) + layers)

    def check_room(self) -> None:
        """Refuse a cube for which the disk is too full."""
        folder = next(parent for parent in self.path.resolve().parents if parent.exists())
        if self.bytes > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"{self.path} needs {self.bytes / 1e6:,.0f} MB but its disk has "
                f"{free / 1e6:,.0f} MB free; make room, or use --crop or --scale"
            )


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse an unknown format, and the replacement of any file unless asked."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--out must end in .hdr (ENVI), .tif, .mat or .npy, but is {path}")
    others = [_layer_file(path, name) for name in LAYERS] + [npy.sidecar(path)]
    others += [envi.data_file(path)] if FORMATS[path.suffix.lower()] is envi else []
    if not path.exists() and (taken := [other for other in others if other.exists()]):
        raise InputError(
            f"{taken[0]} belongs to something else, such as this cube in another format; "
            f"give --out another name than {path.stem}"
        )
    check_replaceable(path, overwrite)


def is_stranger(path: Path) -> bool:
    """Say whether a file is there that was not written as a reconstruction."""
    return path.exists() and "label" not in _notes(path)


@contextmanager
def write_cube_set(
    target: Target, notes: Mapping[str, Any]
) -> Iterator[Callable[[np.ndarray, Mapping[str, np.ndarray]], None]]:
    """Yield a function that takes the next rows of the cube and of each layer."""
    path, label = target.path, notes["label"]
    with ExitStack() as stack:
        writer = FORMATS[path.suffix.lower()].writer
        write_cube = stack.enter_context(writer(path, target.size, target.wavelengths, label))
        layers = {
            name: stack.enter_context(
                tiff.array_writer(_layer_file(path, name), target.size, LAYERS[name], {})
            )
            for name in target.layers
        }

        def write(spectra: np.ndarray, parts: Mapping[str, np.ndarray]) -> None:
            write_cube(spectra)
            for name, write_layer in layers.items():
                write_layer(
                    parts[name] * np.uint8(255) if parts[name].dtype == bool else parts[name]
                )

        yield write
        write_json(npy.sidecar(path), {"wavelengths": target.wavelengths.tolist(), **notes})
    # The layers of a cube that has been replaced would pass for the new one's.
    for name in set(LAYERS) - set(target.layers):
        _layer_file(path, name).unlink(missing_ok=True)


@dataclass(frozen=True)
class StoredCube:
    """A cube that may be larger than memory. ``values / white`` is in about 0..1."""

    name: str
    values: Shaped[np.ndarray, "height width bands"]
    wavelengths: Wavelengths
    white: float
    layers: Mapping[str, Shaped[np.ndarray, "height width"]]
    notes: Mapping[str, Any]


def open_cube_set(
    path: Path, white: float | None = None, wavelengths: Wavelengths | None = None
) -> StoredCube:
    """Open any supported cube, with what lies beside it. ``wavelengths`` is for one without."""
    path.stat()
    reader = band_images if path.is_dir() else FORMATS.get(path.suffix.lower())
    if reader is None or (path.is_dir() and not band_images.band_files(path)):
        raise InputError(f"{path} is no cube; give a .hdr, .tif, .mat or .npy file, or band images")
    values, stated = reader.read(path)
    bands = wavelengths if stated is None else stated
    if bands is None:
        raise InputError(f"{path} states no wavelengths; give --wavelengths FIRST,LAST,STEP")
    if values.ndim != 3 or values.shape[2] != len(bands) or np.any(np.diff(bands) <= 0):
        raise InputError(
            f"{path} has shape {values.shape}, not height x width x {describe_bands(bands)}"
            + ("; give its own as --wavelengths FIRST,LAST,STEP" if stated is None else "")
        )
    sample = values[:: max(1, len(values) // 64)]
    files = {name: _layer_file(path, name) for name in LAYERS}
    layers = {name: tiff.read(file)[0] for name, file in files.items() if file.is_file()}
    for name, layer in layers.items():
        if layer.shape != values.shape[:2]:
            raise InputError(f"{files[name]} is not the size of its cube; remove it")
    white = stored_white(path, sample, white, "--white")
    return StoredCube(path.name, values, bands, white, layers, _notes(path))


def _notes(path: Path) -> dict[str, Any]:
    sidecar = npy.sidecar(path)
    try:
        return dict(json.loads(sidecar.read_bytes())) if sidecar.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{sidecar} is not a JSON object; mend it or remove it") from error


def _layer_file(path: Path, name: str) -> Path:
    return path.with_name(f"{path.stem}.{name}.tif")
