"""Fit a model to a chart's photographs, or to a table of pairs."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from jaxspec.capture.camera import Camera
from jaxspec.capture.observations import Observation, read_patches, reference_spectra
from jaxspec.capture.plan import Plan
from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores
from jaxspec.inference import predict_charts
from jaxspec.io.tables.pairing import TwoTables, read_pairs
from jaxspec.io.tables.reading import TableHints
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.models import store
from jaxspec.models.calibrated import (
    CalibratedModel,
    CalibrationMetadata,
    check_method,
    fit_calibration,
)
from jaxspec.models.calibrated_cameras import MATCHED, UNMATCHED
from jaxspec.regression.selection import AUTO
from jaxspec.report.calibration import Findings, write_report
from jaxspec.runs.atomic import atomic_files
from jaxspec.runs.records import METADATA
from jaxspec.spectra.containers import Pairs
from jaxspec.workflows.chart_patches import checked_table, hashes, observe_or_show, unclipped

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
        method: ``auto``, or a built-in or registered method.
        white: The stored value that stands for a reflectance of 1, where that is in doubt.
        condition: Which of the spectra's measurement conditions or sheets.
        full_scale: The reading in a table that stands for a photograph's largest value; by default
            1, 255 or 65535, whichever first holds them all.
        overwrite: Replace the calibration that ``out`` holds.

    Returns:
        The fitted ``model``, and the ``findings`` that its report shows.

    Example:
        >>> values = np.random.default_rng(0).random((20, 4))
        >>> spectra = api.Spectra(values, api.wavelength_range(400, 700, 100), ("",) * 20)
        >>> fitted = api.calibrate(api.Pairs(spectra, {"camera": values[:, 1:]}), "model", "wiener")
        >>> fitted.model.predict(np.full(3, 0.5)).spectra.shape
        (4,)
    """
    out, hints = Path(out), TableHints(white, condition)
    check_method(method)
    store.check_calibration_target(out, overwrite)
    charts: list[Observation] = []
    checks: list[Observation] = []
    if isinstance(source, Plan):
        charts = observe_or_show(source.charts, hints, out)
        counts = {name: len(photo.channels) for name, photo in charts[0].photos.items()}
        checks = observe_or_show(source.checks, hints, out, counts)
        fitted = np.vstack([one.chart.colours for one in charts])
        if any(one.chart.is_among(fitted) for one in checks):
            raise InputError(
                "a check must be another chart; the fitted one would flatter the model"
            )
        cameras, pairs = read_patches(charts, source.flats)
        sound = unclipped(charts)
        data = hashes(charts)
    else:
        table = read_pairs(checked_table(source), hints)
        cameras, pairs = _scale_table(table, full_scale)
        data, sound = hashes(table), np.full(len(pairs.spectra.values), True)
    whose = f", as read by {' and '.join(cameras)}" if len(cameras) > 1 else ""
    logger.info("fitting %s to %d samples%s", method, len(pairs.spectra.values), whose)
    # On these small matrices, more threads lose more time in waiting than they gain.
    with threadpool_limits(1, "blas"):
        calibration, selection = fit_calibration(
            pairs, method, list(cameras.values()) if charts else ()
        )
    metadata = CalibrationMetadata(
        wavelengths=pairs.spectra.wavelengths.tolist(),
        method=method,
        cameras={name: camera.to_json() for name, camera in cameras.items()},
        charts=[one.chart.to_json() for one in charts],
        data=data,
    )
    # A clipped channel was filled in from the patch's own spectrum, so is no fair test.
    held_out = {
        name: SampleScores(pairs.spectra, y).rows(sound)
        for name, y in selection.held_out.items()
        if method in (name, AUTO)
    }
    checked = _check(CalibratedModel(metadata, calibration), checks)
    scores = {"cross_validation": held_out[method], **checked}
    metadata = replace(
        metadata,
        scores={name: one.mean for name, one in scores.items()},
        widening={way: _widening(one, way) for way, one in checked.items()},
    )
    model = CalibratedModel(metadata, calibration)
    findings = Findings(
        method=method,
        weights={name: weight for name, (weight, _) in calibration.regressors.items()},
        # A chart's vivid colours can be harder than the prior expects, as for a grey camera.
        expected_rmse={
            way: max(x, held_out[method].mean["rmse"]) for way, x in model.expected_errors().items()
        },
        cross_validation=held_out,
        checks=checked,
        widening=metadata.widening,
        clipped=list(pairs.spectra.rows(~sound).names),
    )
    model.name = str(out)
    with atomic_files(out, last=METADATA) as temporary:
        store.save_calibration(temporary, model)
        write_report(temporary, findings, [*charts, *checks])
    return Calibrated(model, findings)


def _scale_table(table: Pairs, full_scale: float | None) -> tuple[dict[str, Camera], Pairs]:
    cameras, readings = {}, {}
    for name, values in table.readings.items():
        scale = full_scale or guess_full_scale(values)
        cameras[name] = Camera(scale, channels=table.channels_of(name))
        readings[name] = values / scale
    return cameras, replace(table, readings=readings)


def _check(model: CalibratedModel, checks: list[Observation]) -> dict[str, SampleScores]:
    """Score the second chart as ``reconstruct`` would deliver it, and with ``--no-match``."""
    if not checks:
        return {}
    prediction, notes = predict_charts(model, checks, match=True)
    results = {MATCHED if notes["greys_matched"] else UNMATCHED: prediction}
    if notes["greys_matched"]:
        with suppress(InputError):  # Another exposure, say, which only its greys can correct.
            results[UNMATCHED] = predict_charts(model, checks, match=False)[0]
    truth, sound = reference_spectra(checks, model.info.wavelengths), unclipped(checks)
    return {
        way: SampleScores.of(one, model.info, truth).rows(sound) for way, one in results.items()
    }


def _widening(scores: SampleScores, way: str) -> float:
    """Return the factor on the interval that a second chart calls for."""
    factor = scores.covering_factor()
    # One photograph may be a lucky one, and a chart that was matched has set its own level.
    return max(factor, 1.0 if way == MATCHED else factor**0.5)
