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
from jaxspec.capture.lighting import Patches, fit_lighting
from jaxspec.capture.profiles import colour_space
from jaxspec.capture.shading import Shading
from jaxspec.capture.tones import Tones, fit_tones
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.regression.response import Response
from jaxspec.spectra.containers import RGB, describe_channels

# In stops. Nominal settings are rounded by about this much.
_SAME_EXPOSURE = 0.1
# In linear sRGB. Makers' profiles of one space differ by less.
_SAME_SPACE = 0.003

_Values = Float[np.ndarray, "*pixels channels"]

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
    shading: Shading | None = None
    response: Response | None = None
    """From spectra at the model's bands to its readings."""
    chart_readings: Float[np.ndarray, "patches channels"] | None = None
    """Its readings of every patch of the calibration's charts."""
    balance: Float[np.ndarray, "channels channels"] | None = None
    """Brings one photograph's readings to those under the calibration's lamp."""

    @classmethod
    def of(cls, photo: Photograph, flat: FlatField | None) -> "Camera":
        """Describe the camera that took a photograph, from what its file says."""
        facts = photo.full_scale, photo.camera, photo.raw, photo.exposure, colour_space(photo)
        return cls(*facts, flat=flat, channels=photo.channels)

    @property
    def is_linear(self) -> bool:
        """Whether its files are known to hold values in proportion to the light."""
        return bool(self.raw or (self.tones and self.tones.are_linear))

    def check(self, photo: Photograph) -> None:
        """Refuse a photograph from another camera, or of another kind."""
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

    def by_exposure(self, photo: Photograph) -> "Camera":
        """Return the camera as it was for a photograph that shows no greys.

        The calibration's tones hold, which is refused unless the exposure is the same or the files
        are RAW.
        """
        if not photo.raw and abs(stops := self._stops(photo)) > _SAME_EXPOSURE:
            raise InputError(
                f"{photo.name} was exposed {stops:+.1f} stops from the calibration, "
                "which only RAW files or greys in the frame can correct; see --ramp"
            )
        return replace(self, gain=self.exposure_gain(photo), shading=self._shading_in(photo))

    def exposure_gain(self, photo: Photograph) -> float:
        """Return the factor that brings a RAW file to the calibration's exposure; else 1."""
        return 2 ** -self._stops(photo) if photo.raw else 1.0

    def by_charts(
        self, photo: Photograph, seen: Sequence[Detection], shapes: np.ndarray | None
    ) -> "Camera | None":
        """Return the camera with the tones of the charts in a photograph, if their greys will do.

        ``shapes`` are numbers for each patch, in which its readings should be linear. With them,
        all the patches show the light across the frame and, the first time, the saturation.
        """
        patches = Patches(
            np.vstack([self._evened(photo, one) for one in seen]),
            np.vstack([one.clipped_channels for one in seen]),
            np.vstack([one.chart.colours for one in seen]),
            np.vstack([one.centres for one in seen]),
        )
        sound = ~patches.clipped.any(1)
        readings, colours = patches.readings[sound], patches.colours[sound]
        if (plain := fit_tones(readings, colours)) is None:
            return None
        tones, shading = self._lighting(photo, patches, shapes, plain)
        # Light that falls smoothly over the chart is no shadow on its greys.
        lit = shading.light(patches.centres[sound])
        evened = fit_tones(readings, colours, light=lit, saturation=tones.saturation) or plain
        if plain.suit(readings, colours) or evened.suit(readings, colours, lit):
            return replace(self, tones=tones, shading=shading)
        other = "" if len(self.channels) == 3 else ", or are not grey to every channel"
        logger.warning(
            "%s: some greys seem shaded, covered or clipped%s, so none is used", photo.name, other
        )
        return None

    def readings(self, evened: _Values) -> _Values:
        """Return the model's input under even light, for values in 0..1 over the flat field."""
        exposed = self.gain * evened
        linear = exposed if self.tones is None else self.tones.linearize(exposed)
        return linear if self.balance is None else linear @ self.balance

    def patch_readings(
        self, photo: Photograph, seen: Detection
    ) -> Float[np.ndarray, "patches channels"]:
        """Return the model's input for each patch of a chart."""
        light = self.shading.light(seen.centres)[:, None] if self.shading else 1
        return self.readings(self._evened(photo, seen)) / light

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers."""
        fields = asdict(self) | {"channels": list(self.channels)}
        return jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), fields)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Camera":
        """Undo `to_json`."""

        def restored(key: str, value: Any) -> Any:
            if key in parts and value is not None:
                return parts[key](**{name: restored(name, one) for name, one in value.items()})
            if key in ("size", "channels"):
                return tuple(value)
            return np.array(value) if isinstance(value, list) and key != "space" else value

        parts = {"tones": Tones, "flat": FlatField, "shading": Shading, "response": Response}
        return cls(**{key: restored(key, value) for key, value in saved.items()})

    def _lighting(
        self, photo: Photograph, patches: Patches, shapes: np.ndarray | None, plain: Tones
    ) -> tuple[Tones, Shading]:
        saturation = self.tones.saturation if self.tones else 1.0
        if shapes is not None:
            is_open = self.tones is None and self.channels == RGB and not plain.are_linear
            # The chart is heard even against a flat field, which may be of another light.
            unknown = Shading.unknown(photo.size, flat=False)
            if found := fit_lighting(patches, shapes, unknown, None if is_open else saturation):
                tones, shading = found
                return tones, shading.confirming_flat_field() if self.flat else shading
        readings, clipped, colours, centres = patches
        shading = replace(self._shading_in(photo), centre=centres.mean(0))
        return fit_tones(
            readings, colours, clipped, shading.light(centres), saturation
        ) or plain, shading

    def _stops(self, photo: Photograph) -> float:
        if not (self.exposure and photo.exposure):
            return 0.0
        return math.log2(photo.exposure / self.exposure)

    def _evened(self, photo: Photograph, seen: Detection) -> Float[np.ndarray, "patches channels"]:
        return seen.readings / (self.flat.at(photo, seen.centres) if self.flat else 1)

    def _shading_in(self, photo: Photograph) -> Shading:
        """Return what the calibration says of the light in another photograph."""
        known = self.shading or Shading.unknown(photo.size, self.flat is not None)
        return known.carried_to(photo.size, self.flat is not None)
