"""What a user says of the photographs that a model is to read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from jaxspec.capture.charts import Chart, Detection, locate
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.frame import Crop
from jaxspec.capture.greys import Ramp
from jaxspec.capture.grid import Layout
from jaxspec.capture.plan import parse_corners, parse_layout
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.io.tables.reading import read_table
from jaxspec.spectra.colorimetry import daylight_srgb
from jaxspec.spectra.containers import Spectra

Detector = Callable[[Photograph], Detection]

CALIBRATION_FLAGS = ("reference", "layout", "corners", "ramp", "greys", "flat")
"""The fields of `Options` that only a calibration uses."""


@dataclass(frozen=True)
class Options:
    """Each field is a flag of ``reconstruct`` in docs/commands.md."""

    crop: Crop | None = None
    scale: float = 1.0
    tile: int | None = None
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

    def flat_field(self, channels: int) -> FlatField | None:
        """Return the flat field that ``flat`` names. It is read once, for any number of objects."""
        if self.flat and channels not in self._flat_fields:
            self._flat_fields[channels] = FlatField.of(read_photograph(Path(self.flat)), channels)
        return self._flat_fields.get(channels)

    @cached_property
    def _flat_fields(self) -> dict[int, FlatField]:
        return {}

    @cached_property
    def detector(self) -> Detector | None:
        """What finds the chart or the ramp that is said to be in the frame, if one is."""
        reference = None
        if self.reference:
            reference = read_table(self.reference, self.white, self.condition).spectra
        if not self.match and (reference or self.ramp is not None):
            raise InputError("--reference and --ramp are for matching, which --no-match turns off")
        if self.ramp is not None:
            return self._ramp(reference).detect
        if self.greys is not None:
            raise InputError("--greys goes only with --ramp")
        corners = None if self.corners is None else parse_corners(self.corners)
        if reference:
            chart = Chart.of(str(self.reference), reference, parse_layout(self.layout))
            return partial(locate, chart=chart, corners=corners)
        if self.layout or corners is not None:
            raise InputError("--layout and --corners go only with --reference")
        return None

    def _ramp(self, reference: Spectra | None) -> Ramp:
        ends = np.array(self.ramp, float)
        if (self.greys is None) == (reference is None) or ends.size != 4:
            raise InputError("--ramp takes X,Y,X,Y, and needs either --greys or --reference")
        if reference:
            return Ramp(ends.reshape(2, 2), daylight_srgb(reference))
        greys = np.array(self.greys, float)
        if not 0 < greys.min() <= greys.max() <= 1.1:
            raise InputError("--greys are reflectances in 0..1")
        return Ramp(ends.reshape(2, 2), np.outer(greys, np.ones(3)))
