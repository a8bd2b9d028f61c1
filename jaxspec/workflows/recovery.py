"""For each kind of model, the way from an object's photographs to strips of its cube."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, Sighting, locate
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.frame import Crop, Frame, View
from jaxspec.capture.greys import Ramp, find_known_chart
from jaxspec.capture.profiles import linear_srgb
from jaxspec.capture.registration import register
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.models import calibration_folder, tiling
from jaxspec.models.default import DefaultModel
from jaxspec.models.description import read_description
from jaxspec.models.ensembles import Ensemble, Flipped
from jaxspec.models.network import MAX_PIXELS
from jaxspec.models.pixel import Estimate
from jaxspec.runs.workdir import as_paths
from jaxspec.spectra.containers import Wavelengths
from jaxspec.spectra.recipes import ARAD_1K, SIMULATED, Simulator, half_step
from jaxspec.workflows import chart_data

UNCALIBRATED = "uncalibrated estimate: one plausible reflectance for each colour under D65"
_STRIP_PIXELS = 2**20

logger = logging.getLogger(__name__)

Strips = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]
"""Rows of the cube from the top, each with the same rows of its layers."""


@dataclass(frozen=True)
class Options:
    """How photographs are read. docs/commands.md has each one's flag."""

    encoding: str | None = None
    """``native`` for a picture of the model's own kind, or ``srgb`` for an ordinary one."""
    crop: Crop | None = None
    scale: float = 1.0
    tile: int = tiling.TILE
    flip: bool = False
    """For a network: the self-ensemble."""
    match: bool = True
    """Take a photograph's tones from the greys in its frame, if it shows any."""
    greys: Chart | Ramp | None = None
    """What must be in the frame; by default a chart is looked for."""
    corners: np.ndarray | None = None
    flat: Path | None = None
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


Models = str | Path | Sequence[str | Path] | None
"""A model folder, several of train's to be averaged, or None for the default model."""
Recovery = Callable[[Mapping[str, Photograph]], Job]


def load_recovery(model: Models, options: Options) -> Recovery:
    """Open model folders, or the default model, once for any number of objects."""
    folders = [] if model is None else as_paths(model)
    if options.encoding not in (None, "native", "srgb"):
        raise InputError(f"--encoding is native or srgb, not {options.encoding}")
    kinds = [read_description(folder)["kind"] for folder in folders]
    if set(kinds) != {"network"} and (options.flip or len(folders) > 1):
        raise InputError("--flip and several of --model are for models from train")
    if kinds == [calibration_folder.KIND]:
        return _calibrated(folders[0], options)
    if options.greys or options.flat:
        raise InputError("--reference, --ramp and --flat need a --model from calibrate")
    return _network(folders, options) if folders else _uncalibrated(options)


def _uncalibrated(options: Options) -> Recovery:
    model = DefaultModel.load()

    def start(photos: Mapping[str, Photograph]) -> Job:
        photo, frame = _one_view(photos, options)
        strips = _pixel_strips(frame, lambda values: model.estimate(linear_srgb(values, photo)))
        notes = {"label": UNCALIBRATED, "quantity": "reflectance"}
        return Job(frame.size, model.wavelengths, ("clipped",), notes, strips)

    return start


def _calibrated(folder: Path, options: Options) -> Recovery:
    if options.encoding == "srgb":
        raise InputError(
            f"{folder} takes its own camera's photographs as they are; omit --encoding"
        )
    about, saved = calibration_folder.load_calibration(folder)
    models = {matched: chart_data.with_interval(about, saved, matched) for matched in (False, True)}
    known = [Chart(c["name"], tuple(c["layout"]), np.array(c["colours"])) for c in about.charts]
    calibrated = chart_data.saved_cameras(about)
    if len(calibrated) > 1 and (
        options.flat or options.corners is not None or isinstance(options.greys, Ramp)
    ):
        raise InputError("--flat, --corners and --ramp are for one camera only")
    if options.flat:
        flat = FlatField.of(read_photograph(options.flat))
        calibrated = {name: replace(camera, flat=flat) for name, camera in calibrated.items()}

    def start(given: Mapping[str, Photograph]) -> Job:
        photos = chart_data.by_camera(given, calibrated)
        first = next(iter(given.values()))
        cameras, matched = zip(
            *(_as_exposed(calibrated[name], photos[name], known, options) for name in photos),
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
    camera: Camera, photo: Photograph, known: list[Chart], options: Options
) -> tuple[Camera, bool]:
    seen: Sighting | None = None
    if options.greys is not None and camera.tones is None:
        raise InputError("the calibration had no greys to match; omit --reference and --ramp")
    if isinstance(options.greys, Ramp):
        seen = options.greys.sight(photo)
    elif options.greys is not None:
        seen = locate(photo, options.greys, options.corners)
    elif options.match and camera.tones is not None:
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


def _network(folders: Sequence[Path], options: Options) -> Recovery:
    # Flax takes a second to import, which the other models need not wait for.
    from jaxspec.models.folder import load_alike

    if not tiling.SMALLEST_TILE <= options.tile <= MAX_PIXELS**0.5:
        raise InputError(f"--tile must be from {tiling.SMALLEST_TILE} to {int(MAX_PIXELS**0.5)}")
    saved = load_alike(folders)
    about, ensemble = saved[0].description, Ensemble([one.model for one in saved])
    model = Flipped(ensemble) if options.flip else ensemble
    camera = about.simulator if about.encoding == SIMULATED else None
    synthetic = any(one.description.synthetic for one in saved)

    @cache
    def conversion() -> tuple[DefaultModel, np.ndarray]:
        """Return the default model, and the matrix from its bands to the camera's readings."""
        assert camera is not None
        default = DefaultModel.load()
        bands = default.wavelengths
        spread = [np.interp(about.bands, bands, one) for one in np.eye(len(bands))]
        return default, np.array(spread) @ camera.matrix

    def start(photos: Mapping[str, Photograph]) -> Job:
        photo, frame = _one_view(photos, options)
        encoding = options.encoding or ("srgb" if photo.profile else None)
        _check_encoding(folders[0], encoding, camera)

        clipped = np.empty(frame.size, bool)

        def rows(top: int, bottom: int) -> np.ndarray:
            strip = frame.strip(top, bottom)
            clipped[top:bottom] = strip.clipped[strip.index]
            if encoding == "native":
                return (strip.values + np.float32(half_step(photo.pixels)))[strip.index]
            # The picture that the training's simulation would make of a plausible reflectance.
            default, matrix = conversion()
            guess = np.asarray(default.estimate(linear_srgb(strip.values, photo)).spectra)
            return (guess @ matrix).astype(np.float32)[strip.index]

        def strips() -> Strips:
            top = 0
            for spectra in tiling.predict_in_tiles(model, rows, frame.size, options.tile):
                yield spectra, {"clipped": clipped[top : top + len(spectra)]}
                top += len(spectra)

        source = "synthetic scenes only" if synthetic else "scenes"
        notes = {
            "label": f"estimate of a network that learned from {source}",
            "quantity": about.quantity,
            "trained_on_synthetic": synthetic,
            "models": len(saved),
            "flip": options.flip,
            "encoding": encoding,
            "tile": options.tile if max(frame.size) > options.tile else None,
        }
        return Job(frame.size, about.bands, ("clipped",), notes, strips())

    return start


def _check_encoding(folder: Path, given: str | None, camera: Simulator | None) -> None:
    # ARAD 1K's recipe exposes each picture by its mean, which one strip cannot know.
    if (camera is None or camera.recipe == ARAD_1K) and given != "native":
        raise InputError(
            f"{folder} takes only pictures from the camera of its training scenes, to which an "
            "sRGB photograph cannot be converted; if this one is from it, pass --encoding native"
        )
    if given is None:
        raise InputError(
            "say what the picture is: --encoding srgb for an ordinary photograph, or "
            "--encoding native for linear readings as from simulate, on which the model trained"
        )


def _one_view(photos: Mapping[str, Photograph], options: Options) -> tuple[Photograph, Frame]:
    photo, *others = photos.values()
    if others or photo.raw:
        raise InputError("RAW files, and several cameras' views, need a --model from calibrate")
    if photo.pixels.dtype.kind == "f" and not 0 <= photo.pixels.min() <= photo.pixels.max() <= 1:
        raise InputError(f"{photo.name} must have values in 0..1")
    return photo, Frame([View(photo, np.eye(3))], photo, options.crop, options.scale)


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
