"""The report of a calibration."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.capture.observations import Observation
from jaxspec.evaluation.samples import SampleScores
from jaxspec.report.overlay import draw_overlay
from jaxspec.report.pages import fill
from jaxspec.runs.workdir import REPORT
from jaxspec.spectra.colorimetry import daylight_srgb, srgb_encode
from jaxspec.spectra.containers import Spectra, describe_bands

_WORST = 8
_MOST_PLOTS = 200


@dataclass(frozen=True)
class Findings:
    """How well a calibration did."""

    method: str
    weights: dict[str, float]
    expected_rmse: dict[str, float]
    """On an object without greys in its frame and, if they can be matched, with."""
    cross_validation: dict[str, SampleScores]
    """For each method that was tried."""
    checks: dict[str, SampleScores]
    """On a second chart, with and without its greys."""
    widening: dict[str, float]
    """The factor on the interval that each of those set."""
    clipped: list[str]
    """The patches that have a clipped channel. They are fitted by their others, and not scored."""


def write_report(folder: Path, findings: Findings, observations: Sequence[Observation]) -> None:
    """Write one self-contained page."""
    overlays = [
        (
            Path(photo.name).name,
            b64encode(draw_overlay(photo, one.detections[name], one.reference.names)).decode(),
        )
        for one in observations
        for name, photo in one.photos.items()
    ]
    own = findings.cross_validation[findings.method]
    means = {name: scores.mean for name, scores in findings.cross_validation.items()}
    plots = _plots(own)
    page = fill(
        "calibration.html",
        findings=findings,
        bands=describe_bands(own.truth.wavelengths),
        wavelengths=own.truth.wavelengths,
        samples=len(own.truth.names),
        lights=own.lights,
        methods=dict(sorted(means.items(), key=lambda item: item[1]["rmse"])),
        overlays=overlays,
        worst=_worst(plots),
        plots=plots[:: -(-len(plots) // _MOST_PLOTS)],
        check_plots=next((_worst(_plots(scores)) for scores in findings.checks.values()), []),
    )
    (folder / REPORT).write_text(page, encoding="utf-8")


def _worst(plots: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(plots, key=lambda plot: -plot["rmse"])[:_WORST]


def _plots(scores: SampleScores) -> list[dict[str, Any]]:
    """Describe each sample's plot, in a square of side 100 with a reflectance of 1 at the top."""
    truth, items = scores.truth, scores.items
    x = np.interp(truth.wavelengths, truth.wavelengths[[0, -1]], [0, 100])

    def curves(values: np.ndarray) -> list[dict[str, str]]:
        colours = 255 * srgb_encode(daylight_srgb(Spectra(values, truth.wavelengths, truth.names)))
        return [
            {
                "points": " ".join(
                    f"{a:.1f},{b:.1f}" for a, b in zip(x, 100 - 100 * row, strict=True)
                ),
                "colour": "#" + bytes(np.round(colour).astype(np.uint8)).hex(),
            }
            for row, colour in zip(values, colours, strict=True)
        ]

    columns = (
        truth.names,
        items["rmse"],
        items.get("ciede2000_d65", [None] * len(truth.names)),
        curves(truth.values),
        curves(scores.predicted),
    )
    keys = "name", "rmse", "difference", "measured", "predicted"
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
