"""Fit a model to a chart's photographs, or to a table of pairs."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec.capture.camera import Camera
from jaxspec.capture.observations import Observation, describe_cameras, read_patches
from jaxspec.capture.plan import Plan
from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores, score_pairs
from jaxspec.io import photographs
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import TableHints
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.models import calibration_folder
from jaxspec.models.calibrated import CalibratedModel, check_method, fit_calibration
from jaxspec.models.calibration_folder import MATCHED, UNMATCHED
from jaxspec.models.description import CALIBRATION, DESCRIPTION, read_description
from jaxspec.regression.selection import AUTO
from jaxspec.report.calibration import Findings, write_report
from jaxspec.runs.atomic import atomic_files
from jaxspec.runs.workdir import REPORT
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows.chart_patches import hashes, observe_or_show, unclipped

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibrated:
    """A fitted model, and what its report says."""

    model: CalibratedModel
    findings: Findings


def calibrate(
    source: str | Path | TwoTables | Pairs | Plan,
    out: str | Path,
    method: str = AUTO,
    white: float | None = None,
    condition: str | None = None,
    full_scale: float | None = None,
    overwrite: bool = False,
) -> Calibrated:
    """Fit a model, and write it with its report.

    Args:
        source: A pairs table, `TwoTables`, `Pairs`, or a `Plan` of photographs.
        out: The model folder.
        method: ``auto``, or one of `jaxspec.regression.selection.METHODS`.
        white: The stored value that stands for a reflectance of 1, where that is in doubt.
        condition: Which of the spectra's measurement conditions or sheets.
        full_scale: The reading in a table that stands for a photograph's largest value; by default
            1, 255 or 65535, whichever first holds them all.
        overwrite: Replace the calibration that ``out`` holds.
    """
    out, hints = Path(out), TableHints(white, condition)
    check_method(method)
    _check_out(out, overwrite)
    charts: list[Observation] = []
    checks: list[Observation] = []
    clipped: list[str] = []
    if isinstance(source, Plan):
        charts, checks = (
            observe_or_show(one, hints, out) for one in (source.charts, source.checks)
        )
        fitted = np.vstack([one.chart.colours for one in charts])
        if any(one.chart.is_among(fitted) for one in checks):
            raise InputError(
                "a check must be another chart; the fitted one would flatter the model"
            )
        cameras = describe_cameras(charts, source.flats)
        pairs, clipped = unclipped(read_patches(charts, cameras))
        data = hashes(charts)
    elif isinstance(source, str | Path) and Path(source).suffix.lower() in photographs.SUFFIXES:
        raise InputError(f"{source} is a photograph; give it as Plan([Shot.of(photo, reference)])")
    else:
        table = read_pairs(source, hints)
        cameras, pairs = _scale_table(table, full_scale)
        data = hashes(table)
    whose = f", as read by {' and '.join(cameras)}" * (len(cameras) > 1)
    logger.info("fitting %s to %d samples%s", method, len(pairs.spectra.values), whose)
    linear = [name for name, camera in cameras.items() if camera.tones or camera.raw]
    rendered = any(camera.raw is False for camera in cameras.values())
    model, selection = fit_calibration(pairs, method, linear, rendered)
    findings = Findings(
        method=method,
        weights={name: weight for name, (weight, _) in model.members.items()},
        cross_validation={n: SampleScores(pairs.spectra, y) for n, y in selection.held_out.items()},
        checks=_check(model, cameras, checks),
        clipped=clipped,
    )
    about = _describe(model, findings, cameras, charts, data)
    # Again, since another command may have written there meanwhile.
    _check_out(out, overwrite)
    with atomic_files(out, last=DESCRIPTION) as temporary:
        calibration_folder.save_calibration(temporary, about, model)
        write_report(temporary, findings, [*charts, *checks])
    return Calibrated(model, findings)


def _check_out(out: Path, overwrite: bool) -> None:
    if out.is_file():
        raise InputError(f"{out} is a file; give --out the name of a folder")
    if (out / DESCRIPTION).exists():
        if read_description(out)["kind"] != CALIBRATION:
            raise InputError(f"{out} holds a trained network; choose another --out")
        if not overwrite:
            raise InputError(f"{out} holds a calibration; choose another --out or pass --overwrite")
    elif taken := [n for n in (REPORT, calibration_folder.ARRAYS) if (out / n).exists()]:
        raise InputError(f"{out / taken[0]} is not from a calibration; choose another --out")


def _scale_table(table: Pairs, full_scale: float | None) -> tuple[dict[str, Camera], Pairs]:
    scales = {name: full_scale or guess_full_scale(x) for name, x in table.readings.items()}
    readings = {name: x / scales[name] for name, x in table.readings.items()}
    return {name: Camera(scale) for name, scale in scales.items()}, replace(
        table, readings=readings
    )


def _check(
    model: CalibratedModel, cameras: Mapping[str, Camera], checks: list[Observation]
) -> dict[str, SampleScores]:
    """Score the second chart with and without its greys, as far as each is possible."""
    scores, refusal = {}, None
    for match in (True, False) if checks else ():
        try:
            patches = read_patches(checks, cameras, model.wavelengths, match)
        except InputError as error:  # Another exposure, say, which only its greys can correct.
            refusal = error
            continue
        scores[MATCHED if patches.matched else UNMATCHED] = score_pairs(
            model, unclipped(patches)[0]
        )
    if refusal and not scores:
        raise refusal
    return scores


def _describe(
    model: CalibratedModel,
    findings: Findings,
    cameras: Mapping[str, Camera],
    charts: list[Observation],
    data: list[str],
) -> calibration_folder.Calibration:
    seen: Any = [asdict(one.chart) for one in charts]
    scores = {"cross_validation": findings.cross_validation[findings.method], **findings.checks}
    return calibration_folder.Calibration(
        wavelengths=model.wavelengths.tolist(),
        method=findings.method,
        cameras={name: camera.to_json() for name, camera in cameras.items()},
        charts=jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), seen),
        data=data,
        scores={name: one.mean for name, one in scores.items()},
        widening={name: one.widening() for name, one in findings.checks.items()},
    )
