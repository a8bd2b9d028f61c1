"""What every kind of model takes, and what it gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.capture.frame import Crop, Frame, View
from jaxspec.capture.grid import Layout
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.models import tiling
from jaxspec.spectra.containers import Wavelengths

Strips = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]
"""Rows of the cube from the top, each with the same rows of its layers."""


@dataclass(frozen=True)
class Options:
    """How photographs are read. Each is a flag of ``reconstruct`` in docs/commands.md."""

    encoding: str | None = None
    """``native`` for an image of the model's own kind, or ``srgb`` for an ordinary one."""
    crop: Crop | None = None
    scale: float = 1.0
    tile: int = tiling.TILE
    flip: bool = False
    """For a network: the self-ensemble."""
    match: bool = True
    """Take a photograph's tones from the greys in its frame, if it shows any."""
    reference: str | Path | None = None
    """The spectra of a chart or a ramp that must be in the frame; by default one is looked for."""
    white: float | None = None
    condition: str | None = None
    layout: str | Layout | None = None
    corners: Sequence[float] | np.ndarray | None = None
    ramp: Sequence[float] | np.ndarray | None = None
    """X and Y at the centre of each end of a grey ramp."""
    greys: Sequence[float] | None = None
    """Its reflectances, in place of ``reference``."""
    flat: str | Path | None = None
    """A flat field to take the place of the calibration's."""
    aligned: bool = False
    """Several cameras' photographs need no registration."""


class Job(NamedTuple):
    """A reconstruction that has been checked, and will be computed as ``strips`` is read."""

    size: tuple[int, int]
    wavelengths: Wavelengths
    layers: tuple[str, ...]
    notes: dict[str, Any]
    strips: Strips


Recovery = Callable[[Mapping[str, Photograph]], Job]
"""Takes each camera's photograph of one object."""

Member = tuple[Recovery, Sequence[Path]]
"""A part of an ensemble, with the model folders that it stands for."""


def one_view(photos: Mapping[str, Photograph], options: Options) -> tuple[Photograph, Frame]:
    """Return the one ordinary image that an uncalibrated model takes, and its frame."""
    photo, *others = photos.values()
    if others or photo.raw:
        raise InputError("RAW files, and several cameras' views, need a --model from calibrate")
    if photo.pixels.dtype.kind == "f" and not 0 <= photo.pixels.min() <= photo.pixels.max() <= 1:
        raise InputError(f"{photo.name} must have values in 0..1")
    return photo, Frame([View(photo, np.eye(3))], photo, options.crop, options.scale)
