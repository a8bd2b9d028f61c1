"""A cube written with its layers of uncertainty and masks, and its JSON notes: all or none."""

import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.cubes import envi, tiff
from jaxspec.io.cubes.formats import FORMATS, LAYERS, layer_file, read_notes, sidecar
from jaxspec.runs.atomic import atomic_files, check_replaceable, finish_interrupted, write_json
from jaxspec.spectra.containers import Wavelengths


@dataclass(frozen=True)
class Target:
    """Where a cube is to be written, and what it will hold."""

    path: Path
    size: tuple[int, int]
    wavelengths: Wavelengths
    layers: Sequence[str]
    alone: bool = False
    """Whether the notes and layers of this name are there already, for another format."""

    @property
    def bytes(self) -> int:
        """The space that all its files take."""
        layers = sum(np.dtype(LAYERS[name]).itemsize for name in self.layers)
        return math.prod(self.size) * (4 * len(self.wavelengths) + layers)

    def check_room(self, cure: str = "") -> None:
        """Refuse a cube for which the disk is too full."""
        folder = next(parent for parent in self.path.resolve().parents if parent.exists())
        if self.bytes > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"{self.path} needs {self.bytes / 1e6:,.1f} MB but its disk has "
                f"{free / 1e6:,.1f} MB free; make room{cure}"
            )


def value_files(path: Path) -> list[Path]:
    """List the files that a cube's values and header are written to."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"a cube is written as .hdr (ENVI), .tif, .mat, .npy or .npz; not {path}")
    return [path, *[path.with_suffix(envi.DATA_SUFFIXES[0])] * (path.suffix.lower() == ".hdr")]


def check_target(path: Path, overwrite: bool, alone: bool = False) -> None:
    """Refuse an unknown format, and the replacement of any file unless asked."""
    _, *others = value_files(path)
    finish_interrupted(path)
    others += [] if alone else [sidecar(path), *(layer_file(path, name) for name in LAYERS)]
    if not path.exists() and (taken := [other for other in others if other.exists()]):
        raise InputError(
            f"{taken[0]} belongs to something else, such as this cube in another format; "
            f"choose another name than {path.stem}"
        )
    check_replaceable(path, overwrite)


def is_foreign_file(path: Path) -> bool:
    """Say whether a file is there that jaxspec did not write."""
    return path.exists() and "label" not in read_notes(path)


@contextmanager
def write_cube(
    target: Target, notes: Mapping[str, Any]
) -> Iterator[Callable[[np.ndarray, Mapping[str, np.ndarray]], None]]:
    """Yield a function that takes the next rows of the cube and of each layer."""
    with atomic_files(target.path.parent, last=target.path.name) as folder, ExitStack() as stack:
        temporary, size = folder / target.path.name, target.size
        writer = FORMATS[temporary.suffix.lower()].writer
        write_values = stack.enter_context(
            writer(temporary, size, target.wavelengths, notes["label"])
        )
        layers = {
            name: stack.enter_context(
                tiff.array_writer(layer_file(temporary, name), size, LAYERS[name], {})
            )
            for name in target.layers
        }

        def write(spectra: np.ndarray, parts: Mapping[str, np.ndarray]) -> None:
            write_values(spectra)
            for name, write_layer in layers.items():
                part = parts[name]
                write_layer(part * np.uint8(255) if part.dtype == bool else part)

        yield write
        if not target.alone:
            write_json(sidecar(temporary), {**notes, "wavelengths": target.wavelengths.tolist()})
    # The layers of a cube that has been replaced would pass for the new one's.
    for name in () if target.alone else set(LAYERS) - set(target.layers):
        layer_file(target.path, name).unlink(missing_ok=True)
