"""Photographs, tables and charts through any model: preprocess, predict, and average."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.capture.frame import Frame
from jaxspec.capture.observations import Observation
from jaxspec.capture.options import CALIBRATION_FLAGS, Options
from jaxspec.capture.preview import transform
from jaxspec.errors import InputError, prefix_errors
from jaxspec.io.photographs import Photograph
from jaxspec.io.tables.reading import Readings
from jaxspec.models import tiling
from jaxspec.models.base import Model
from jaxspec.models.ensemble import describe_mean
from jaxspec.models.prediction import Prediction, average, concatenate
from jaxspec.models.preprocessing import Encoder
from jaxspec.models.uncertainty import RMSE_PER_HALF_WIDTH
from jaxspec.models.views import Landmarks

_STRIP_PIXELS = 2**20
# The width of a patch's sampled area in the cube that is scored, unless the model is spatial.
_SCORED_PATCH_PIXELS = 10

Notes = dict[str, Any]
"""What kind of estimate a result is, as docs/formats.md lists for ``NAME.json``."""


@dataclass(frozen=True)
class LazyCube:
    """A reconstruction that has been checked, and is computed as ``strips`` is read."""

    size: tuple[int, int]
    layers: tuple[str, ...]
    notes: Notes
    """It gains ``masked`` and ``expected_rmse`` when the last strip has been read."""
    strips: Iterator[Prediction]
    """Rows of the cube, from the top."""
    from_photograph: Float[np.ndarray, "3 3"]
    """The map from the first photograph's pixels (x, y) to the cube's."""


def check_options(model: Model, options: Options) -> None:
    """Refuse options that no member of the model would use."""
    used = {flag for member in model.members for flag in member.preprocessing.flags}
    if options.flip and not model.info.spatial and "flip" not in used:
        raise InputError("--flip is for models from train")
    for flag in CALIBRATION_FLAGS:
        if getattr(options, flag) is not None and flag not in used:
            raise InputError(f"--{flag} needs a --model from calibrate")


def predict_photographs(
    model: Model,
    photos: Mapping[str, Photograph],
    options: Options,
    landmarks: Landmarks | None = None,
) -> LazyCube:
    """Start on the cube of one object, given its photograph by each camera."""
    streams, encoders = [], []
    for member in model.members:
        frame, encoder = member.preprocessing.open_photographs(photos, options, landmarks or {})
        strips = _tiled_strips if member.info.spatial else _pixel_strips
        streams.append(strips(member, frame, encoder, options))
        encoders.append(encoder)
    tile = tiling.tile_size(frame.size, options.tile) if model.info.spatial else None
    notes = _notes(model, encoders) | {"tile": tile, "flip": options.flip}
    layers = (*model.info.layers, "clipped")
    summarised = _summarised(map(average, _in_step(streams)), notes)
    return LazyCube(frame.size, layers, notes, summarised, frame.from_photograph)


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
    """Reconstruct photographs of charts as any object's, and return each patch's median.

    The model is told nothing of the charts. With ``match`` it looks for one that it knows.
    """
    results = [_patch_medians(model, chart, match) for chart in charts]
    notes = min((notes for _, notes in results), key=lambda one: one.get("greys_matched", False))
    return concatenate([prediction for prediction, _ in results]), notes


def _notes(model: Model, encoders: Sequence[Encoder]) -> Notes:
    def of_members(key: str) -> list[Any]:
        return [encoder.notes[key] for encoder in encoders if key in encoder.notes]

    info = model.info
    notes: Notes = {"label": info.label, "quantity": info.quantity, "models": len(encoders)}
    if encodings := of_members("encoding"):
        notes |= {"encoding": encodings[0], "trained_on_synthetic": info.synthetic}
    if matches := of_members("greys_matched"):
        notes["greys_matched"] = all(matches)
    if not all(of_members("exposure_checked")):
        notes["label"] += ", at an unchecked exposure"
    if errors := of_members("registration_error"):
        notes["registration_error"] = errors[0]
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
        inputs = encoder.encode(strip.values)
        colours = model.predict_inputs(inputs if strip.light is None else inputs / strip.light)
        colours = encoder.drift.widen(colours._replace(clipped=strip.clipped))
        pixels = colours.map(partial(np.take, indices=strip.index, axis=0))
        if pixels.uncertainty is not None and strip.light_variance is not None:
            squares = encoder.drift.per_light_variance(colours)[strip.index] * strip.light_variance
            pixels = pixels._replace(uncertainty=np.sqrt(pixels.uncertainty**2 + squares))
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


def _summarised(strips: Iterator[Prediction], notes: Notes) -> Iterator[Prediction]:
    """Yield the strips, and then note each mask's share and the error to expect."""
    sums: dict[str, float] = defaultdict(float)
    pixels = 0
    for strip in strips:
        for name, layer in strip.layers.items():
            sums[name] += float(np.count_nonzero(layer) if layer.dtype == bool else layer.sum())
        pixels += strip.spectra[..., 0].size
        yield strip
    means = {name: total / pixels for name, total in sums.items()}
    width = means.pop("uncertainty", None)
    notes.update(masked=means, expected_rmse=width and RMSE_PER_HALF_WIDTH * width)


def _patch_medians(model: Model, chart: Observation, match: bool) -> tuple[Prediction, Notes]:
    detection = next(iter(chart.detections.values()))
    options = Options(match=match)
    if not model.info.spatial:
        # Such a model gives a patch the same spectra in any crop, and nearly so at any scale.
        left, top = np.floor(detection.outlines.min((0, 1))).astype(int).tolist()
        right, bottom = np.ceil(detection.outlines.max((0, 1))).astype(int).tolist()
        side = np.linalg.norm(np.diff(detection.outlines, axis=1), axis=2).min()
        scale = min(1.0, float(_SCORED_PATCH_PIXELS / side))
        options = Options((left, top, right + 1 - left, bottom + 1 - top), scale, match=match)
    landmarks = {name: one.centres for name, one in chart.detections.items()}
    cube = predict_photographs(model, chart.photos, options, landmarks)
    # A 5x5 grid of points (x, y) inside each patch's outline.
    steps = np.linspace(0.1, 0.9, 5)
    u, v = (axis.ravel() for axis in np.meshgrid(steps, steps))
    corner_weights = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], axis=1)
    points = np.round(transform(cube.from_photograph, corner_weights @ detection.outlines))
    x, y = points.astype(int).clip(0, np.array(cube.size[::-1]) - 1).reshape(-1, 2).T
    parts, places, top = [], [], 0
    for strip in cube.strips:
        here = np.flatnonzero((top <= y) & (y < top + len(strip.spectra)))
        parts.append(strip.map(itemgetter((y[here] - top, x[here]))))
        places.append(here)
        top += len(strip.spectra)
    order = np.argsort(np.concatenate(places)).reshape(points.shape[:2])
    medians = concatenate(parts).map(
        lambda values: np.median(values[order], 1).astype(values.dtype)
    )
    return medians, cube.notes
