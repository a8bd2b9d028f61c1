"""Score calibrations on a second chart, or on a table of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.capture.observations import read_patches, shared_bands
from jaxspec.capture.plan import Plan
from jaxspec.errors import InputError, prefix_errors
from jaxspec.evaluation.samples import SampleScores, of_the_mean, score_pairs
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import TableHints
from jaxspec.models.calibration_folder import load_calibration, with_interval
from jaxspec.models.description import distinct_folders
from jaxspec.models.ensembles import check_same_bands, describe_mean
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows import camera_inputs, chart_patches

# The share of new 8-bit readings that may equal fitted ones by chance.
_CHANCE_REPEATS = 0.1


@dataclass(frozen=True)
class CalibrationScores:
    """The scores, and all that is needed to read them."""

    scores: SampleScores
    """Of the samples that are not clipped."""
    clipped: list[str]
    with_clipped: SampleScores
    matched: bool
    """Whether the photographs were read through their own greys."""
    interval: str
    seen: bool
    """Whether the model was fitted to this very data."""
    same_chart: bool
    """Whether it was fitted to these patches, in whatever photograph."""
    simulated: bool
    """Whether it was fitted to simulated readings."""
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
    model: str | Path | Sequence[str | Path],
    data: str | Path | TwoTables | Pairs | Plan,
    match: bool = True,
    allow_seen: bool = False,
    white: float | None = None,
    condition: str | None = None,
    full_scale: float | None = None,
) -> CalibrationScores:
    """Score a folder from ``calibrate`` or ``grid``; or several, each alone and as their mean.

    Args:
        model: The folder or folders.
        data: A pairs table, `TwoTables`, `Pairs`, or a `Plan` whose charts are scored.
        match: Take each photograph's tones from its own greys.
        allow_seen: Do not refuse the data that the model was fitted to.
        white: The stored value that stands for a reflectance of 1.
        condition: Which of the spectra's measurement conditions or sheets.
        full_scale: The largest possible reading of a table; by default as in the calibration.
    """
    each = {
        folder: _score_one(
            folder, data, match, allow_seen, TableHints(white, condition), full_scale
        )
        for folder in distinct_folders(model)
    }
    first, *others = checks = list(each.values())
    if not others:
        return first
    check_same_bands({folder: one.scores.truth.wavelengths for folder, one in each.items()})
    return CalibrationScores(
        scores=of_the_mean([one.scores for one in checks]),
        clipped=first.clipped,
        with_clipped=of_the_mean([one.with_clipped for one in checks]),
        matched=all(one.matched for one in checks),
        interval=describe_mean([one.interval for one in checks]),
        seen=any(one.seen for one in checks),
        same_chart=any(one.same_chart for one in checks),
        simulated=any(one.simulated for one in checks),
        members={str(folder): one.scores for folder, one in each.items()},
    )


def _score_one(
    model: Path,
    data: str | Path | TwoTables | Pairs | Plan,
    match: bool,
    allow_seen: bool,
    hints: TableHints,
    full_scale: float | None,
) -> CalibrationScores:
    about, calibrated = load_calibration(model)
    cameras = camera_inputs.saved_cameras(about)
    clipped: list[str] = []
    same_chart = repeated = False
    if isinstance(data, Plan):
        shots = [camera_inputs.named_like(shot, cameras) for shot in data.charts]
        observations = chart_patches.observe_or_show(shots, hints, model)
        patches = read_patches(observations, cameras, calibrated.wavelengths, match)
        everything, matched = patches.pairs, patches.matched
        hashes = chart_patches.hashes(observations)
        pairs, clipped = chart_patches.unclipped(patches)
        fitted = np.reshape([colour for one in about.charts for colour in one["colours"]], (-1, 3))
        same_chart = any(one.chart.is_among(fitted) for one in observations)
    else:
        table = read_pairs(data, hints)
        spectra = table.spectra.resample(shared_bands([table.spectra], calibrated.wavelengths))
        with prefix_errors(model):
            readings = camera_inputs.table_readings(table.readings, cameras, full_scale)
        pairs = everything = Pairs(spectra, readings)
        matched, hashes = False, chart_patches.hashes(table)
        known = calibrated.knows(np.hstack(list(pairs.readings.values())))
        repeated = bool(known.mean() > _CHANCE_REPEATS)
    seen = repeated or bool(set(hashes) & set(about.data))
    if seen and not allow_seen:
        raise InputError(
            f"{model} was fitted to this very data, or to part of it; give another, or pass "
            "--allow-seen"
        )
    calibrated, interval = with_interval(about, calibrated, matched)
    scores, with_clipped = (score_pairs(calibrated, one) for one in (pairs, everything))
    return CalibrationScores(
        scores, clipped, with_clipped, matched, interval, seen, same_chart, about.simulated
    )
