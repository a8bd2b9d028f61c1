"""A calibration's preprocessing: each camera's exposure, tone curves, flat field and view."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Shaped

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.greys import find_known_chart
from jaxspec.capture.observations import Observation, read_patches
from jaxspec.capture.options import Options
from jaxspec.capture.registration import register
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.models.preprocessing import Encoder, Pixels, Preprocessing, scaled, select_channels
from jaxspec.spectra.containers import UNNAMED_CAMERA, default_channels

MATCHED, UNMATCHED = "greys_matched", "greys_not_matched"
"""The two ways in which a second chart is scored."""

_Item = TypeVar("_Item")

logger = logging.getLogger(__name__)


class CalibratedCameras(Preprocessing):
    """Brings each camera's values to what they would have been in the calibration's photograph.

    Args:
        cameras: In the order of the model's channels.
        charts: Those that the model was fitted to, which are looked for in other photographs.
        widening: The factors on the interval that a second chart set, by `MATCHED` or `UNMATCHED`.
        data_hashes: Of the photographs or the table that the model was fitted to.
    """

    flags = ("reference", "layout", "corners", "ramp", "greys", "flat")

    def __init__(
        self,
        cameras: Mapping[str, Camera],
        charts: Sequence[Chart],
        widening: Mapping[str, float],
        data_hashes: Collection[str],
    ) -> None:
        channels = [
            f"{name}_{channel}" if len(cameras) > 1 else channel
            for name, camera in cameras.items()
            for channel in camera.channels
        ]
        super().__init__(tuple(channels))
        self.cameras, self.charts = cameras, charts
        self._widening, self._data_hashes = widening, data_hashes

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
        return {*makes, *self.cameras, *self._data_hashes} - {UNNAMED_CAMERA}

    def for_array(self, stored: Shaped[np.ndarray, "... channels"]) -> Encoder:
        return self._encoder(list(self.cameras.values()), matched=False)

    def open_photographs(
        self, photos: Mapping[str, Photograph], options: Options
    ) -> tuple[Frame, Encoder]:
        in_pixels = options.flat, options.corners, options.ramp
        if len(self.cameras) > 1 and any(given is not None for given in in_pixels):
            raise InputError("--flat, --corners and --ramp are for one camera only")
        first = next(iter(photos.values()))
        views, cameras, matches = [], [], []
        for name, given in self._by_camera(photos).items():
            calibrated = self.cameras[name]
            photo = given.with_channels(len(calibrated.channels))
            camera, matched = self._as_exposed(calibrated, photo, options)
            alignment = np.eye(3) if given is first else _alignment(first, photo, options.aligned)
            views.append(View(photo, alignment, camera.flat))
            cameras.append(camera)
            matches.append(matched)
        frame = Frame(views, first, options.crop, options.scale)
        return frame, self._encoder(cameras, all(matches))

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

    def read_charts(self, charts: Sequence[Observation], match: bool) -> tuple[Pixels, Encoder]:
        renamed = [
            replace(
                chart,
                photos=self._by_camera(chart.photos),
                detections=self._by_camera(chart.detections),
            )
            for chart in charts
        ]
        patches = read_patches(renamed, self.cameras, match=match)
        encoder = self._encoder(list(self.cameras.values()), patches.matched)
        return np.hstack(list(patches.pairs.readings.values())), encoder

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

    def _encoder(self, cameras: Sequence[Camera], matched: bool) -> Encoder:
        starts = np.cumsum([len(camera.channels) for camera in cameras])[:-1]

        def encode(values: np.ndarray) -> np.ndarray:
            parts = zip(cameras, np.split(values, starts, axis=1), strict=True)
            return np.hstack([camera.readings(part) for camera, part in parts])

        if factor := self._widening.get(MATCHED if matched else UNMATCHED):
            interval = "90 % interval, widened to fit a second chart"
        else:
            factor = max(self._widening.values(), default=1.0)
            interval = "90 % interval, within the calibration shot only"
        return Encoder(encode, factor, {"greys_matched": matched, "interval": interval})

    def _as_exposed(
        self, camera: Camera, photo: Photograph, options: Options
    ) -> tuple[Camera, bool]:
        """Return the camera as it was for a photograph, and whether greys gave its tones."""
        if flat := options.flat_field(len(camera.channels)):
            camera = replace(camera, flat=flat)
        if options.detector and camera.tones is None:
            raise InputError("the calibration had no greys to match; omit --reference and --ramp")
        detection = None
        if options.detector:
            detection = options.detector(photo)
        elif options.match and camera.tones is not None:
            detection = find_known_chart(photo, self.charts)
        camera, matched = camera.for_photograph(photo, [detection] if detection else [])
        if detection and matched:
            logger.info("%s: tones matched by the greys of %s", photo.name, detection.chart.name)
        elif not camera.can_check(photo):
            logger.info(
                "%s: no greys used and no EXIF to compare, so camera, exposure, processing and "
                "light are unchecked; they must be as in the calibration",
                photo.name,
            )
        else:
            logger.info("%s: no greys used, so the light must be as in the calibration", photo.name)
        return camera, matched


def _alignment(first: Photograph, photo: Photograph, aligned: bool) -> np.ndarray:
    if not aligned:
        return register(first, photo)
    if photo.pixels.shape[:2] != first.pixels.shape[:2]:
        raise InputError(f"{photo.name} and {first.name} differ in size, so they are not --aligned")
    return np.eye(3)
