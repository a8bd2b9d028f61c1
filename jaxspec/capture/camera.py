"""How one camera's photographs become a calibrated model's readings."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxspec.capture.charts import Detection
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.profiles import colour_space
from jaxspec.capture.tones import Tones, fit_tones
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.containers import RGB, describe_channels

# In stops. Nominal settings are rounded by about this much.
_SAME_EXPOSURE = 0.1
# In linear sRGB. Makers' profiles of one space differ by less.
_SAME_SPACE = 0.003

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Camera:
    """What the calibration knew of a camera. Fields that it did not know are None."""

    full_scale: float
    """The reading in a table that stands for a photograph's largest value."""
    model: str | None = None
    raw: bool | None = None
    exposure: float | None = None
    space: list[float] | None = None
    """From `jaxspec.capture.profiles.colour_space`."""
    tones: Tones | None = None
    flat: FlatField | None = None
    gain: float = 1.0
    """Brings one photograph's exposure to the calibration's."""
    channels: tuple[str, ...] = RGB
    """The names of its channels."""

    @classmethod
    def of(cls, photo: Photograph, seen: Sequence[Detection], flat: FlatField | None) -> "Camera":
        """Describe the camera that took a photograph of charts."""
        space = colour_space(photo)
        camera = cls(photo.full_scale, photo.camera, photo.raw, photo.exposure, space, flat=flat)
        camera = replace(camera, channels=photo.channels)
        return replace(camera, tones=camera._tones_in(photo, seen))

    def for_photograph(self, photo: Photograph, seen: Sequence[Detection]) -> tuple["Camera", bool]:
        """Return the camera as it was for another photograph, and whether tones were matched.

        The greys of the charts ``seen`` there give its own curves. Without them the calibration's
        hold, which is refused unless the exposure is the same or the files are RAW.
        """
        if len(photo.channels) != len(self.channels):
            raise InputError(
                f"{photo.name} has {describe_channels(len(photo.channels))}, but the calibration "
                f"has {len(self.channels)} ({', '.join(self.channels)}); calibrate with the camera "
                "that took it"
            )
        if self.raw is not None and photo.raw != self.raw:
            kinds = {True: "RAW", False: "a processed image"}
            raise InputError(
                f"{photo.name} is {kinds[photo.raw]}, but the calibration's was {kinds[self.raw]}"
            )
        if self.model and photo.camera and photo.camera != self.model:
            raise InputError(
                f"{photo.name} is from a {photo.camera}, but the calibration is of a {self.model}; "
                "calibrate with the camera that took it"
            )
        if self.space and not np.allclose(self.space, colour_space(photo), atol=_SAME_SPACE):
            raise InputError(
                f"{photo.name} is in another colour space (ICC profile) than the calibration's "
                "photograph; export both in the same"
            )
        if self.tones is not None and (tones := self._tones_in(photo, seen)):
            return replace(self, tones=tones), True
        gain = self.exposure / photo.exposure if self.exposure and photo.exposure else 1.0
        if photo.raw:
            return replace(self, gain=gain), False
        if abs(math.log2(gain)) > _SAME_EXPOSURE:
            raise InputError(
                f"{photo.name} was exposed {-math.log2(gain):+.1f} stops from the calibration, "
                "which only RAW files or greys in the frame can correct; see --ramp"
            )
        return self, False

    def can_check(self, photo: Photograph) -> bool:
        """Say whether both files name their camera and their exposure."""
        return all((self.model, self.exposure, photo.camera, photo.exposure))

    def readings(
        self, evened: Float[np.ndarray, "*pixels channels"]
    ) -> Float[np.ndarray, "*pixels channels"]:
        """Return the model's input for values in 0..1, with the flat field divided out."""
        exposed = self.gain * evened
        return exposed if self.tones is None else self.tones.linearize(exposed)

    def evened(self, photo: Photograph, seen: Detection) -> Float[np.ndarray, "patches channels"]:
        """Return a chart's values with the flat field divided out."""
        return seen.readings / (self.flat.at(photo, seen.outlines.mean(1)) if self.flat else 1)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers."""
        fields = asdict(self) | {"channels": list(self.channels)}
        return jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), fields)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Camera":
        """Undo `to_json`."""
        tones, flat = saved["tones"], saved["flat"]
        parts = {
            "tones": tones and Tones(np.array(tones["readings"]), np.array(tones["levels"])),
            "flat": flat and FlatField(tuple(flat["size"]), np.array(flat["gain"])),
            "channels": tuple(saved.get("channels", RGB)),
        }
        return cls(**{**saved, **parts})

    def _tones_in(self, photo: Photograph, seen: Sequence[Detection]) -> Tones | None:
        if not seen:
            return None
        readings = np.vstack([self.evened(photo, one)[~one.clipped] for one in seen])
        colours = np.vstack([one.chart.colours[~one.clipped] for one in seen])
        tones = fit_tones(readings, colours)
        if tones and not tones.suit(readings, colours):
            other = "" if len(self.channels) == 3 else ", or are not grey to every channel"
            logger.info(
                "%s: some greys seem shaded or covered%s, so none is used", photo.name, other
            )
            return None
        return tones
