"""How a user's arrays, tables and photographs become a model's input."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from jaxspec.capture.charts import Chart
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.options import Options
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.models.drift import Drift
from jaxspec.models.views import Landmarks

# A table's readings may pass a photograph's range by this factor, or stay this far below it.
_ABOVE_SCALE, _BELOW_SCALE = 1.5, 0.008

Pixels = Float[np.ndarray, "pixels _"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoder:
    """The preprocessing of one array, or of the photographs of one object."""

    encode: Callable[[Pixels], Pixels] = np.asarray
    """From stored values, divided by their full scale, to the model's input."""
    drift: Drift = field(default_factory=Drift)
    """What widens the model's interval for this source."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What is recorded with the result."""


class Preprocessing:
    """For a model that takes one camera's values in 0..1 as they are. Others override parts."""

    flags: tuple[str, ...] = ()
    """Those fields of `Options` that only some models use, and this one does."""
    encoding = "camera"
    """As in `ModelInfo`."""
    charts: Sequence[Chart] = ()
    """The charts that the model was fitted to."""
    camera_matrix: Float[np.ndarray, "bands channels"] | None = None
    """From a spectrum to its camera's values, if the camera is linear and known."""

    def __init__(self, channels: tuple[str, ...]) -> None:
        self.channels = channels

    @property
    def takes_srgb(self) -> bool:
        """Whether it reads an ordinary photograph by its colours, whatever camera took it."""
        return self.encoding == "srgb"

    def with_encoding(self, encoding: str) -> "Preprocessing":
        """Return the preprocessing for ``native`` or ``srgb`` input, where there is a choice."""
        return self

    def camera_facts(self) -> dict[str, Any]:
        """Return what is known of the camera. Where two models' facts differ, so do the cameras."""
        return {"number of channels": len(self.channels)}

    def camera_proofs(self) -> set[str]:
        """Return names and hashes, any one of which shows that two models share their camera."""
        return set()

    def for_array(self, stored: Shaped[np.ndarray, "... channels"]) -> Encoder:
        """Return the encoder of values that come with no file."""
        return Encoder()

    def for_photograph(self, photo: Photograph) -> Encoder:
        """Return the encoder of one photograph's values."""
        return self.for_array(photo.pixels)

    def open_photographs(
        self, photos: Mapping[str, Photograph], options: Options, landmarks: Landmarks
    ) -> tuple[Frame, Encoder]:
        """Return the pixels of an object's photographs, given by camera, and their encoder.

        ``landmarks``, which may be empty, align views in which too few details match.
        """
        photo = self._one_photograph(photos)
        frame = Frame([View(photo, np.eye(3))], photo, options.crop, options.scale)
        return frame, self.for_photograph(photo)

    def read_table(
        self, table: Readings, full_scale: float | None
    ) -> Shaped[np.ndarray, "samples channels"]:
        """Return a table's readings as the values that `Model.predict` takes."""
        camera, *others = table.values
        if others:
            raise InputError("readings from several cameras need a --model from calibrate")
        values = select_channels(table, camera, self.channels)
        return scaled(values, full_scale, guess_full_scale(values))

    def _one_photograph(self, photos: Mapping[str, Photograph]) -> Photograph:
        photo, *others = photos.values()
        if others or photo.raw:
            raise InputError("RAW files, and several cameras' views, need a --model from calibrate")
        photo = photo.with_channels(len(self.channels))
        pixels = photo.pixels
        if pixels.dtype.kind == "f" and not 0 <= pixels.min() <= pixels.max() <= 1:
            raise InputError(f"{photo.name} must have values in 0..1")
        return photo


def stored_values(
    values: ArrayLike, channels: tuple[str, ...]
) -> Shaped[np.ndarray, "... channels"]:
    """Check a program's array as a file's values would be checked."""
    array = np.asarray(values)
    if not array.size:
        raise InputError("there are no values to predict from")
    if array.shape[-1:] != (len(channels),):
        raise InputError(
            f"the model takes {len(channels)} channels ({', '.join(channels)}) on the last axis, "
            f"but the values have the shape {array.shape}"
        )
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return array
    if array.dtype.kind != "f":
        raise InputError(f"the values must be uint8, uint16 or floats, not {array.dtype}")
    if not np.isfinite(array).all() or not -0.05 <= array.mean(dtype=np.float64) <= _ABOVE_SCALE:
        span = f"{array.min():g}..{array.max():g}"
        raise InputError(f"floats must be finite and in about 0..1, not {span}")
    return array


def select_channels(table: Readings, camera: str, wanted: tuple[str, ...]) -> Pixels:
    """Return a camera's columns in the model's order: by name, or else by number."""
    values, given = table.values[camera], table.channels[camera]
    if set(wanted) <= set(given):
        if unused := [name for name in given if name not in wanted]:
            logger.warning("left out, as the model does not take it: %s", ", ".join(unused))
        return values[:, [given.index(name) for name in wanted]]
    names = enumerate(zip(given, wanted, strict=False), 1)
    if len(given) == len(wanted) and all(a == b or f"C{n}" in (a, b) for n, (a, b) in names):
        if not all(re.fullmatch(r"C\d+", name) for name in given):
            logger.warning("%s are taken for the model's %s", ", ".join(given), ", ".join(wanted))
        return values
    raise InputError(
        f"the model takes the channels {', '.join(wanted)}, but the table has {', '.join(given)}"
    )


def scaled(values: Pixels, given: float | None, expected: float) -> Pixels:
    """Return a table's readings in 0..1, by the full scale that was given or else is expected."""
    scale = given or expected
    too_dark = given is None and scale > 1 and values.max() < _BELOW_SCALE * scale
    if too_dark or values.max() > _ABOVE_SCALE * scale:
        raise InputError(
            f"the readings go up to {values.max():g}, but were expected in 0..{scale:g}; "
            "give their largest possible value as --full-scale"
        )
    return values / scale
