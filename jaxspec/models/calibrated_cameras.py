"""A calibration's preprocessing: each camera's exposure, tone curves, flat field and view."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, Detection
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.greys import find_known_chart
from jaxspec.capture.matching import Matcher
from jaxspec.capture.options import CALIBRATION_FLAGS, Options
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.models.captures import as_taken, usual_capture
from jaxspec.models.drift import (
    NO_GREYS,
    Capture,
    Drift,
)
from jaxspec.models.preprocessing import Encoder, Pixels, Preprocessing, scaled, select_channels
from jaxspec.models.views import Landmarks, align, refuse_swapped, shared_patches
from jaxspec.spectra.containers import UNNAMED_CAMERA, Wavelengths, default_channels

MATCHED, UNMATCHED = "greys_matched", "greys_not_matched"
"""The two ways in which a second chart is scored."""

_Item = TypeVar("_Item")

logger = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """What the preprocessing needs to know of its calibration."""

    wavelengths: Wavelengths
    profile: Float[np.ndarray, " bands"]
    strangeness: Callable[[np.ndarray], np.ndarray]
    """Says how unlike the calibration's some readings are."""
    linear: bool
    """Whether the readings were found to be linear."""
    widening: Mapping[str, float]
    """The factors on the interval that a second chart set, by `MATCHED` or `UNMATCHED`."""
    data_hashes: Collection[str]


class CalibratedCameras(Preprocessing):
    """Brings each camera's values to what they would have been in the calibration's photograph.

    Args:
        cameras: In the order of the model's channels.
        charts: Those that the model was fitted to, which are looked for in other photographs.
        fitted: The rest of the calibration.
    """

    flags = CALIBRATION_FLAGS

    def __init__(
        self, cameras: Mapping[str, Camera], charts: Sequence[Chart], fitted: Fitted
    ) -> None:
        channels = [
            f"{name}_{channel}" if len(cameras) > 1 else channel
            for name, camera in cameras.items()
            for channel in camera.channels
        ]
        super().__init__(tuple(channels))
        self.cameras, self.charts, self._fitted = cameras, charts, fitted
        colours = np.vstack([np.zeros((0, 3)), *(chart.colours for chart in charts)])
        self._matcher = Matcher(fitted.wavelengths, colours)

    def camera_facts(self) -> dict[str, Any]:
        facts = super().camera_facts()
        if UNNAMED_CAMERA not in self.cameras:
            facts["names of the cameras"] = "+".join(self.cameras)
        for name, camera in self.cameras.items():
            whose = f" of {name}" if len(self.cameras) > 1 else ""
            if camera.model:
                facts[f"make{whose}"] = camera.model
            if camera.raw is not None:
                facts[f"kind of file{whose}"] = "RAW" if camera.raw else "processed"
        return facts

    def camera_proofs(self) -> set[str]:
        makes = {camera.model for camera in self.cameras.values() if camera.model}
        return {*makes, *self.cameras, *self._fitted.data_hashes} - {UNNAMED_CAMERA}

    def for_array(self, stored: Shaped[np.ndarray, "... channels"]) -> Encoder:
        return self._encoder(list(self.cameras.values()), self._usual_captures(greys=False))

    def usual_drifts(self) -> dict[str, Drift]:
        """Return the drift of an object that is taken as the calibration was.

        It is `UNMATCHED` and, if greys in its frame could set its tones, `MATCHED`.
        """
        can_match = all(camera.tones for camera in self.cameras.values())
        ways = {UNMATCHED: False} | ({MATCHED: True} if can_match else {})
        return {way: self._drift(self._usual_captures(greys)) for way, greys in ways.items()}

    def open_photographs(
        self, photos: Mapping[str, Photograph], options: Options, landmarks: Landmarks
    ) -> tuple[Frame, Encoder]:
        in_pixels = options.flat, options.corners, options.ramp
        if len(self.cameras) > 1 and any(given is not None for given in in_pixels):
            raise InputError("--flat, --corners and --ramp are for one camera only")
        first, named = next(iter(photos.values())), self._by_camera(photos)
        first_name = next(name for name, photo in named.items() if photo is first)
        for name, camera in self.cameras.items():
            named[name] = named[name].with_channels(len(camera.channels))
            camera.check(named[name])
        seen = {name: self._find_chart(name, photo, options) for name, photo in named.items()}
        alignments = align(named, first_name, options, landmarks or shared_patches(seen))
        views = [View(named[n], alignments[n].matrix) for n in self.cameras]
        if len(views) > 1:
            refuse_swapped(self.cameras, views, first, self._fitted.strangeness)
        taken = [self._as_taken(name, photo, seen[name], options) for name, photo in named.items()]
        cameras, captures = zip(*taken, strict=True)
        views = [
            view._replace(flat=camera.flat, shading=camera.shading)
            for view, camera in zip(views, cameras, strict=True)
        ]
        encoder = self._encoder(cameras, captures)
        if errors := {n: one.error for n, one in alignments.items() if one.error is not None}:
            encoder.notes["registration_error"] = errors
        return Frame(views, first, options.crop, options.scale), encoder

    def read_table(self, table: Readings, full_scale: float | None) -> Pixels:
        if len(self.cameras) > 1 and list(table.values) == [UNNAMED_CAMERA]:
            table = self._split_among_cameras(table)
        names = {name: name for name in table.values}
        if set(self.cameras) < set(names):
            names = {name: name for name in self.cameras}
        parts = []
        for name, given in self._by_camera(names).items():
            camera = self.cameras[name]
            values = select_channels(table, given, camera.channels)
            parts.append(scaled(values, full_scale, camera.full_scale))
        return np.hstack(parts)

    def _split_among_cameras(self, table: Readings) -> Readings:
        """Take the table that ``simulate`` writes for ``a+b``, which has all channels in turn."""
        channels = {name: camera.channels for name, camera in self.cameras.items()}
        joined = tuple(channel for names in channels.values() for channel in names)
        if len(table.channels[UNNAMED_CAMERA]) != len(joined):
            return table
        wanted = joined if len(set(joined)) == len(joined) else default_channels(len(joined))
        starts = np.cumsum([len(names) for names in channels.values()])[:-1]
        parts = np.split(select_channels(table, UNNAMED_CAMERA, wanted), starts, axis=1)
        logger.warning("the table's channels are taken as those of %s", " and then ".join(channels))
        return Readings(table.names, dict(zip(channels, parts, strict=True)), channels)

    def _by_camera(self, given: Mapping[str, _Item]) -> dict[str, _Item]:
        """Put one item for each camera in the model's order. A single camera needs no name."""
        if len(given) == len(self.cameras) == 1 and UNNAMED_CAMERA in (*given, *self.cameras):
            return dict(zip(self.cameras, given.values(), strict=True))
        if set(given) != set(self.cameras):
            raise InputError(
                f"the model takes one input from each of {', '.join(self.cameras)}, but was given "
                f"{', '.join(given) or 'none'}; use --view CAMERA=PHOTO, or columns CAMERA_R and "
                "so on"
            )
        return {name: given[name] for name in self.cameras}

    def _encoder(self, cameras: Sequence[Camera], captures: Sequence[Capture]) -> Encoder:
        starts = np.cumsum([len(camera.channels) for camera in cameras])[:-1]

        def encode(values: np.ndarray) -> np.ndarray:
            parts = zip(cameras, np.split(values, starts, axis=1), strict=True)
            return np.hstack([camera.readings(part) for camera, part in parts])

        kinds = " and ".join(dict.fromkeys(map(str, captures))) or "readings like the calibration's"
        checked = ", scaled by a second chart" if self._fitted.widening else ""
        notes = {
            "greys_matched": _way(captures) == MATCHED,
            "interval": f"90 % interval for {kinds}{checked}",
            "exposure_checked": all(one.exposure_checked for one in captures),
        }
        return Encoder(encode, self._drift(captures), notes)

    def _drift(self, captures: Sequence[Capture]) -> Drift:
        factors = self._fitted.widening
        factor = factors.get(_way(captures)) or max([1.0, *factors.values()])
        return Drift.of(captures, self._fitted.profile, factor)

    def _usual_captures(self, greys: bool) -> list[Capture]:
        # The cameras of a table took no photograph.
        return [usual_capture(one, greys) for one in self.cameras.values() if one.raw is not None]

    def _find_chart(self, name: str, photo: Photograph, options: Options) -> Detection | None:
        can_match = self.cameras[name].tones is not None
        if options.detector and not can_match:
            raise InputError("the calibration had no greys to match; omit --reference and --ramp")
        if options.detector:
            return options.detector(photo)
        return find_known_chart(photo, self.charts) if options.match and can_match else None

    def _as_taken(
        self, name: str, photo: Photograph, seen: Detection | None, options: Options
    ) -> tuple[Camera, Capture]:
        camera = self.cameras[name]
        if flat := options.flat_field(len(camera.channels)):
            camera = replace(camera, flat=flat, shading=None)
        linear = self._fitted.linear if camera.raw is None else camera.is_linear
        return as_taken(camera, photo, seen, self._matcher, linear)


def _way(captures: Sequence[Capture]) -> str:
    return MATCHED if captures and all(one.frame != NO_GREYS for one in captures) else UNMATCHED
