"""Photographs, tables and charts through any model: preprocess, predict, and average."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.capture.frame import Frame
from jaxspec.capture.observations import Observation
from jaxspec.capture.options import Options
from jaxspec.errors import InputError, prefix_errors
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.models import tiling
from jaxspec.models.base import Model
from jaxspec.models.ensemble import describe_mean
from jaxspec.models.prediction import Prediction, average
from jaxspec.models.preprocessing import Encoder

_STRIP_PIXELS = 2**20
_CALIBRATION_FLAGS = ("reference", "layout", "corners", "ramp", "greys", "flat")

Notes = dict[str, Any]
"""What kind of estimate a result is, as docs/formats.md lists for ``NAME.json``."""


@dataclass(frozen=True)
class LazyCube:
    """A reconstruction that has been checked, and is computed as ``strips`` is read."""

    size: tuple[int, int]
    layers: tuple[str, ...]
    notes: Notes
    strips: Iterator[Prediction]
    """Rows of the cube, from the top."""


def check_options(model: Model, options: Options) -> None:
    """Refuse options that no member of the model would use."""
    used = {flag for member in model.members for flag in member.preprocessing.flags}
    if options.flip and not model.info.spatial and "flip" not in used:
        raise InputError("--flip is for models from train")
    for flag in _CALIBRATION_FLAGS:
        if getattr(options, flag) is not None and flag not in used:
            raise InputError(f"--{flag} needs a --model from calibrate")


def predict_photographs(
    model: Model, photos: Mapping[str, Photograph], options: Options
) -> LazyCube:
    """Start on the cube of one object, given its photograph by each camera."""
    streams, encoders = [], []
    for member in model.members:
        frame, encoder = member.preprocessing.open_photographs(photos, options)
        strips = _tiled_strips if member.info.spatial else _pixel_strips
        streams.append(strips(member, frame, encoder, options))
        encoders.append(encoder)
    tile = tiling.tile_size(frame.size, options.tile) if model.info.spatial else None
    notes = _notes(model, encoders) | {"tile": tile, "flip": options.flip}
    layers = (*model.info.layers, "clipped")
    return LazyCube(frame.size, layers, notes, map(average, _in_step(streams)))


def predict_table(
    model: Model, table: Readings, full_scale: float | None
) -> tuple[Prediction, Notes]:
    """Return the spectra of a table's readings."""
    predictions, encoders = [], []
    for member in model.members:
        if member.info.spatial:
            raise InputError(
                f"{member.name} is an image network, which takes images and not tables"
            )
        with prefix_errors(member.name):
            values = member.preprocessing.read_table(table, full_scale)
        predictions.append(member.predict(values))
        encoders.append(member.preprocessing.for_array(values))
    return average(predictions), _notes(model, encoders)


def predict_charts(
    model: Model, charts: Sequence[Observation], match: bool
) -> tuple[Prediction, Notes]:
    """Return the spectra of every patch of some charts. With ``match``, greys set the tones."""
    predictions, encoders = [], []
    for member in model.members:
        inputs, encoder = member.preprocessing.read_charts(charts, match)
        if member.info.spatial:
            spectra = np.vstack([_patch_medians(member, chart) for chart in charts])
            predictions.append(Prediction(spectra))
        else:
            predictions.append(member.predict_inputs(inputs).widened(encoder.widening))
        encoders.append(encoder)
    return average(predictions), _notes(model, encoders)


def _notes(model: Model, encoders: Sequence[Encoder]) -> Notes:
    def of_members(key: str) -> list[Any]:
        return [encoder.notes[key] for encoder in encoders if key in encoder.notes]

    info = model.info
    notes: Notes = {"label": info.label, "quantity": info.quantity, "models": len(encoders)}
    if encodings := of_members("encoding"):
        notes |= {"encoding": encodings[0], "trained_on_synthetic": info.synthetic}
    if matches := of_members("greys_matched"):
        notes["greys_matched"] = all(matches)
    if info.interval_profile is not None:
        notes["interval"] = describe_mean(of_members("interval") or ["90 % interval"])
        notes["interval_profile"] = info.interval_profile.tolist()
    return notes


def _pixel_strips(
    model: Model, frame: Frame, encoder: Encoder, options: Options
) -> Iterator[Prediction]:
    height, width = frame.size
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = frame.strip(top, min(top + rows, height))
        colours = model.predict_inputs(encoder.encode(strip.values)).widened(encoder.widening)
        colours = colours._replace(clipped=strip.clipped)
        pixels = colours.map(partial(np.take, indices=strip.index, axis=0))
        if pixels.outside_gamut is not None:
            pixels = pixels._replace(outside_gamut=pixels.outside_gamut | strip.unseen)
        yield pixels


def _tiled_strips(
    model: Model, frame: Frame, encoder: Encoder, options: Options
) -> Iterator[Prediction]:
    clipped = np.empty(frame.size, bool)

    def rows(top: int, bottom: int) -> np.ndarray:
        strip = frame.strip(top, bottom)
        clipped[top:bottom] = strip.clipped[strip.index]
        return encoder.encode(strip.values).astype(np.float32)[strip.index]

    top = 0
    for prediction in model.predict_strips(rows, frame.size, options.tile, options.flip):
        bottom = top + len(prediction.spectra)
        yield prediction._replace(clipped=clipped[top:bottom])
        top = bottom


def _in_step(streams: Sequence[Iterator[Prediction]]) -> Iterator[list[Prediction]]:
    """Yield the same rows of every stream, whose own strips may differ in height."""
    waiting: list[Any] = [next(stream) for stream in streams]
    while None not in waiting:
        rows = min(len(strip.spectra) for strip in waiting)
        yield [strip.map(itemgetter(slice(rows))) for strip in waiting]
        for index, strip in enumerate(waiting):
            if len(strip.spectra) > rows:
                waiting[index] = strip.map(itemgetter(slice(rows, None)))
            else:
                waiting[index] = next(streams[index], None)


def _patch_medians(model: Model, chart: Observation) -> Float[np.ndarray, "patches bands"]:
    """Reconstruct a chart's photograph, and take each patch's median from the cube."""
    (detection,) = chart.detections.values()
    # A 5x5 grid of points (x, y) inside each patch's outline.
    steps = np.linspace(0.1, 0.9, 5)
    u, v = (axis.ravel() for axis in np.meshgrid(steps, steps))
    corner_weights = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], axis=1)
    cube = predict_photographs(model, chart.photos, Options())
    points = np.round(corner_weights @ detection.outlines).astype(int)
    x, y = np.moveaxis(points.clip(0, np.array(cube.size[::-1]) - 1), -1, 0)
    spectra = np.empty((*x.shape, len(model.info.wavelengths)), np.float32)
    top = 0
    for strip in cube.strips:
        here = (top <= y) & (y < top + len(strip.spectra))
        spectra[here] = strip.spectra[y[here] - top, x[here]]
        top += len(strip.spectra)
    return np.median(spectra, axis=1)
