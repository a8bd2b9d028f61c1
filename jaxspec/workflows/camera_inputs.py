"""A user's photographs or readings, matched to a model's cameras and brought to their range."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from jaxspec.capture.camera import Camera
from jaxspec.capture.plan import Shot
from jaxspec.errors import InputError
from jaxspec.models.calibration_folder import Calibration
from jaxspec.spectra.containers import UNNAMED_CAMERA

# A table's readings may pass a photograph's range by this factor, or stay this far below it.
_ABOVE_SCALE, _BELOW_SCALE = 1.5, 0.008

_Item = TypeVar("_Item")


def saved_cameras(about: Calibration) -> dict[str, Camera]:
    """Return the calibration's cameras, in the order of its channels."""
    return {name: Camera.from_json(saved) for name, saved in about.cameras.items()}


def by_camera(given: Mapping[str, _Item], cameras: Mapping[str, Camera]) -> dict[str, _Item]:
    """Put one item for each camera in the model's order. A single camera needs no name."""
    if len(given) == len(cameras) == 1 and UNNAMED_CAMERA in (*given, *cameras):
        return dict(zip(cameras, given.values(), strict=True))
    if set(given) != set(cameras):
        raise InputError(
            f"the model takes one input from each of {', '.join(cameras)}, but was given "
            f"{', '.join(given) or 'none'}; use --view CAMERA=PHOTO, or columns CAMERA_R and so on"
        )
    return {name: given[name] for name in cameras}


def named_like(shot: Shot, cameras: Mapping[str, Camera]) -> Shot:
    """Return a shot whose photographs and corners go by the model's cameras."""
    names = by_camera({name: name for name in shot.photos}, cameras)
    photos = {camera: shot.photos[name] for camera, name in names.items()}
    corners = {camera: shot.corners[name] for camera, name in names.items() if name in shot.corners}
    return replace(shot, photos=photos, corners=corners)


def table_readings(
    readings: Mapping[str, np.ndarray], cameras: Mapping[str, Camera], full_scale: float | None
) -> dict[str, np.ndarray]:
    """Return the model's input for a table's readings, by default in the calibration's units."""
    result = {}
    if set(cameras) < set(readings):
        readings = {name: readings[name] for name in cameras}
    for name, values in by_camera(readings, cameras).items():
        result[name] = cameras[name].readings(scaled(values, full_scale, cameras[name].full_scale))
    return result


def scaled(values: np.ndarray, given: float | None, expected: float) -> np.ndarray:
    """Return a table's readings in 0..1, by the full scale that was given or else is expected."""
    scale = given or expected
    too_dark = given is None and scale > 1 and values.max() < _BELOW_SCALE * scale
    if too_dark or values.max() > _ABOVE_SCALE * scale:
        raise InputError(
            f"the readings go up to {values.max():g}, but were expected in 0..{scale:g}; "
            "give their largest possible value as --full-scale"
        )
    return values / scale
