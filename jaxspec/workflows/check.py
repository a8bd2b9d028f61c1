"""Score a calibration on a second chart, or on a table of pairs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.capture.observations import read_patches, shared_bands
from jaxspec.capture.plan import Plan
from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores, score_pairs
from jaxspec.io.tables import read_table
from jaxspec.models.calibration_folder import load_calibration
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows import chart_data

# The share of new 8-bit readings that may equal fitted ones by chance.
_CHANCE_REPEATS = 0.1


@dataclass(frozen=True)
class Check:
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
        return {**self.scores.mean, "items": items, "with_clipped": self.with_clipped.mean, **notes}


def check(
    model: str | Path,
    data: str | Path | Pairs | Plan,
    match: bool = True,
    allow_seen: bool = False,
    white: float | None = None,
    full_scale: float | None = None,
) -> Check:
    """Score a folder that `jaxspec.workflows.calibrate.calibrate` wrote.

    Args:
        model: The folder.
        data: A pairs table, `Pairs`, or a `Plan` whose charts are scored.
        match: Take each photograph's tones from its own greys.
        allow_seen: Do not refuse the data that the model was fitted to.
        white: The stored value that stands for a reflectance of 1.
        full_scale: The largest possible reading of a table; by default as in the calibration.
    """
    about, calibrated = load_calibration(Path(model))
    cameras = chart_data.saved_cameras(about)
    clipped: list[str] = []
    same_chart = repeated = False
    if isinstance(data, Plan):
        shots = [chart_data.named_like(shot, cameras) for shot in data.charts]
        observations = chart_data.observe_or_show(shots, white, Path(model))
        patches = read_patches(observations, cameras, calibrated.wavelengths, match)
        everything, matched = patches.pairs, patches.matched
        hashes = chart_data.hashes(observations)
        pairs, clipped = chart_data.unclipped(patches)
        fitted = np.reshape([colour for one in about.charts for colour in one["colours"]], (-1, 3))
        same_chart = any(one.chart.is_among(fitted) for one in observations)
    else:
        table = data if isinstance(data, Pairs) else read_table(Path(data), white)
        if not table.readings:
            raise InputError(f"{data} has spectra but no readings; it needs the columns R,G,B too")
        spectra = table.spectra.resample(shared_bands([table.spectra], calibrated.wavelengths))
        pairs = everything = Pairs(
            spectra, chart_data.table_readings(table.readings, cameras, full_scale)
        )
        matched, hashes = False, chart_data.hashes(table)
        known = calibrated.knows(np.hstack(list(pairs.readings.values())))
        repeated = bool(known.mean() > _CHANCE_REPEATS)
    seen = repeated or bool(set(hashes) & set(about.data))
    if seen and not allow_seen:
        raise InputError(
            "the model was fitted to this very data, or to part of it; give another, or pass "
            "--allow-seen"
        )
    calibrated, interval = chart_data.with_interval(about, calibrated, matched)
    scores, with_clipped = (score_pairs(calibrated, one) for one in (pairs, everything))
    return Check(
        scores, clipped, with_clipped, matched, interval, seen, same_chart, about.simulated
    )
