"""Photographs through a calibration, or through the default model."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, Detection
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.greys import find_known_chart
from jaxspec.capture.profiles import linear_srgb
from jaxspec.capture.registration import register
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.models import calibration_folder
from jaxspec.models.calibration_folder import with_interval
from jaxspec.models.default import DefaultModel
from jaxspec.models.pixel import Estimate
from jaxspec.workflows import camera_inputs
from jaxspec.workflows.recovery import known_greys
from jaxspec.workflows.recovery.job import Job, Options, Recovery, Strips, one_view

UNCALIBRATED = "uncalibrated estimate: one plausible reflectance for each colour under D65"
_STRIP_PIXELS = 2**20

logger = logging.getLogger(__name__)


def by_default_model(options: Options) -> Recovery:
    """Open the model for ordinary photographs."""
    model = DefaultModel.load()

    def start(photos: Mapping[str, Photograph]) -> Job:
        photo, frame = one_view(photos, options)
        if photo.pixels.dtype == np.uint16 and 0 < photo.pixels.max() < 2**12:
            raise InputError(f"{photo.name} uses at most 12 of its 16 bits; scale it to them all")
        strips = _pixel_strips(frame, lambda values: model.estimate(linear_srgb(values, photo)))
        notes = {"label": UNCALIBRATED, "quantity": "reflectance"}
        return Job(frame.size, model.wavelengths, ("clipped",), notes, strips)

    return start


def by_calibration(folder: Path, options: Options) -> Recovery:
    """Open a folder from ``calibrate`` or ``grid``."""
    about, saved = calibration_folder.load_calibration(folder)
    models = {matched: with_interval(about, saved, matched) for matched in (False, True)}
    known = [Chart(c["name"], tuple(c["layout"]), np.array(c["colours"])) for c in about.charts]
    calibrated = camera_inputs.saved_cameras(about)
    find = known_greys.finder(options)
    in_pixels = options.flat, options.corners, options.ramp
    if len(calibrated) > 1 and any(given is not None for given in in_pixels):
        raise InputError("--flat, --corners and --ramp are for one camera only")
    if options.flat:
        flat = FlatField.of(read_photograph(Path(options.flat)))
        calibrated = {name: replace(camera, flat=flat) for name, camera in calibrated.items()}

    def start(given: Mapping[str, Photograph]) -> Job:
        photos = camera_inputs.by_camera(given, calibrated)
        first = next(iter(given.values()))
        cameras, matched = zip(
            *(
                _as_exposed(calibrated[name], photos[name], known, find, options.match)
                for name in photos
            ),
            strict=True,
        )
        views = [
            View(photo, _alignment(first, photo, options.aligned), camera.flat)
            for photo, camera in zip(photos.values(), cameras, strict=True)
        ]
        frame = Frame(views, first, options.crop, options.scale)
        model, interval = models[all(matched)]

        def estimate(values: np.ndarray) -> Estimate:
            parts = zip(cameras, np.split(values, len(cameras), axis=1), strict=True)
            return model.estimate(np.hstack([camera.readings(part) for camera, part in parts]))

        notes = {
            "label": about.label,
            "quantity": about.quantity,
            "greys_matched": all(matched),
            "interval": interval,
            "interval_profile": model.interval.profile.tolist(),
        }
        layers = ("uncertainty", "clipped", "outside_gamut")
        return Job(frame.size, model.wavelengths, layers, notes, _pixel_strips(frame, estimate))

    return start


def _as_exposed(
    camera: Camera,
    photo: Photograph,
    known: list[Chart],
    find: known_greys.Finder | None,
    match: bool,
) -> tuple[Camera, bool]:
    seen: Detection | None = None
    if find and camera.tones is None:
        raise InputError("the calibration had no greys to match; omit --reference and --ramp")
    if find:
        seen = find(photo)
    elif match and camera.tones is not None:
        seen = find_known_chart(photo, known)
    camera, matched = camera.for_photograph(photo, [seen] if seen else [])
    if seen and matched:
        logger.info("%s: tones matched by the greys of %s", photo.name, seen.chart.name)
    elif not camera.can_check(photo):
        logger.info(
            "%s: no greys used and no EXIF to compare, so camera, exposure, processing and light "
            "are unchecked; they must be as in the calibration",
            photo.name,
        )
    else:
        logger.info("%s: no greys used, so the light must be as in the calibration", photo.name)
    return camera, matched


def _alignment(first: Photograph, photo: Photograph, aligned: bool) -> np.ndarray:
    if aligned and photo.pixels.shape != first.pixels.shape:
        raise InputError(f"{photo.name} and {first.name} differ in size, so they are not --aligned")
    return np.eye(3) if aligned or photo is first else register(first, photo)


def _pixel_strips(frame: Frame, estimate: Callable[[np.ndarray], Estimate]) -> Strips:
    height, width = frame.size
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        strip = frame.strip(top, min(top + step, height))
        result = estimate(strip.values)._asdict() | {"clipped": strip.clipped}
        parts = {name: np.take(x, strip.index, 0) for name, x in result.items() if x is not None}
        if "outside_gamut" in parts:
            parts["outside_gamut"] |= strip.unseen
        yield parts.pop("spectra"), parts
