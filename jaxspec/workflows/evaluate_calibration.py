"""Score a model on a second chart, or on a table of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.capture.observations import Observation, reference_spectra, shared_bands
from jaxspec.capture.plan import Plan
from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores
from jaxspec.inference import predict_charts, predict_table
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import Readings, TableHints
from jaxspec.models.base import Model
from jaxspec.models.ensemble import describe_mean, member_names
from jaxspec.models.prediction import average
from jaxspec.models.store import Models, load_model
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows import chart_patches


@dataclass(frozen=True)
class CalibrationScores:
    """The scores, and all that is needed to read them."""

    scores: SampleScores
    """Of the samples that are not clipped."""
    clipped: list[str]
    with_clipped: SampleScores
    matched: bool
    """Whether the photographs were matched to the calibration by a chart in them."""
    interval: str | None
    """What the model's interval holds for, if it has one."""
    seen: bool
    """Whether the model was fitted to this very data."""
    same_chart: bool
    """Whether it was fitted to these patches, in whatever photograph."""
    simulated: bool
    """Whether it learned from simulated readings or synthetic scenes."""
    members: dict[str, SampleScores] = field(default_factory=dict)
    """Of each of several models alone, by its folder."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that ``evaluate --json`` writes."""
        columns = self.scores.items
        items = [
            {"name": name, **{metric: float(values[row]) for metric, values in columns.items()}}
            for row, name in enumerate(self.scores.truth.names)
        ]
        notes = {
            key: value for key, value in vars(self).items() if not isinstance(value, SampleScores)
        }
        notes["members"] = {folder: scores.mean for folder, scores in self.members.items()}
        return {**self.scores.mean, "items": items, "with_clipped": self.with_clipped.mean, **notes}


def evaluate_calibration(
    model: Models,
    data: str | Path | TwoTables | Pairs | Plan,
    match: bool = True,
    allow_seen: bool = False,
    white: float | None = None,
    condition: str | None = None,
    full_scale: float | None = None,
    encoding: str | None = None,
) -> CalibrationScores:
    """Score a model on measured samples; or several, each alone and as their mean.

    Args:
        model: A `Model` of any kind or its folder, or several; None for the default model.
        data: A pairs table, `TwoTables`, `Pairs`, or a `Plan` whose charts are scored.
        match: Look for a known chart in each photograph, as `reconstruct` does.
        allow_seen: Do not refuse the data that the model was fitted to.
        white: The stored value that stands for a reflectance of 1.
        condition: Which of the spectra's measurement conditions or sheets.
        full_scale: The largest possible reading of a table; by default as in the calibration.
        encoding: For a model from ``train``, ``native`` or ``srgb``.

    Returns:
        An object whose ``scores`` has each metric's ``mean``, and each sample's as ``items``.
        docs/stored.md lists the rest.

    Example:
        >>> grey = api.Spectra(np.full((1, 31), 0.2), api.wavelength_range(400, 700, 10), ("grey",))
        >>> pairs = api.Pairs(grey, {"camera": np.full((1, 3), 124.0)})
        >>> api.evaluate_calibration(None, pairs).scores.mean["ciede2000_d65"] < 1
        True
    """
    model, hints = load_model(model, encoding), TableHints(white, condition)
    if isinstance(data, Plan):
        charts = _observe(model, data, hints)
        hashes = chart_patches.hashes(charts)
        seen = [one for one in model.members if one.was_fitted_to(hashes, None)]
        truth = reference_spectra(charts, model.info.wavelengths)
        predict = partial(predict_charts, charts=charts, match=match)
        kept, same_chart = chart_patches.unclipped(charts), _knows_a_chart(model, charts)
    else:
        pairs = read_pairs(chart_patches.checked_table(data), hints)
        channels = {camera: pairs.channels_of(camera) for camera in pairs.readings}
        table = Readings(pairs.spectra.names, pairs.readings, channels)
        truth = pairs.spectra.resample(shared_bands([pairs.spectra], model.info.wavelengths))
        predict = partial(predict_table, table=table, full_scale=full_scale)
        hashes = chart_patches.hashes(pairs)
        seen = [
            one
            for one in model.members
            if one.was_fitted_to(hashes, one.preprocessing.read_table(table, full_scale))
        ]
        kept, same_chart = np.full(len(truth.names), True), False
    if seen and not allow_seen:
        raise InputError(
            f"{seen[0].name} was fitted to this very data, or to part of it; give another, or pass "
            "--allow-seen"
        )
    predictions, notes = zip(*map(predict, model.members), strict=True)
    scores = SampleScores.of(average(predictions), model.info, truth)
    matches = [one["greys_matched"] for one in notes if "greys_matched" in one]
    intervals = [one.get("interval") for one in notes]
    members = zip(member_names(model).items(), predictions, strict=False)
    return CalibrationScores(
        scores=scores.rows(kept),
        clipped=list(scores.truth.rows(~kept).names),
        with_clipped=scores,
        matched=bool(matches) and all(matches),
        interval=describe_mean(intervals) if all(intervals) else None,
        seen=bool(seen),
        same_chart=same_chart,
        simulated=model.info.synthetic,
        members={
            name: SampleScores.of(own, one.info, truth).rows(kept) for (name, one), own in members
        },
    )


def _observe(model: Model, plan: Plan, hints: TableHints) -> list[Observation]:
    camera, *others = plan.charts[0].photos
    counts = None if others else {camera: len(model.info.channels)}
    folder = Path(model.members[0].name)
    beside = folder if folder.is_dir() else Path(plan.charts[0].photos[camera].stem)
    return chart_patches.observe_or_show(plan.charts, hints, beside, counts)


def _knows_a_chart(model: Model, charts: Sequence[Observation]) -> bool:
    fitted = [chart.colours for one in model.members for chart in one.preprocessing.charts]
    return bool(fitted) and any(one.chart.is_among(np.vstack(fitted)) for one in charts)
