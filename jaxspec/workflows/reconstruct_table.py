"""Turn a table of readings into spectra."""

import logging
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import guess_full_scale, read_readings
from jaxspec.io.written_tables import write_table
from jaxspec.models import calibration_folder
from jaxspec.models.default import DefaultModel
from jaxspec.models.description import read_description
from jaxspec.models.pixel import Estimate
from jaxspec.runs.atomic import check_replaceable
from jaxspec.spectra.colorimetry import srgb_decode
from jaxspec.spectra.containers import Spectra
from jaxspec.workflows import chart_data
from jaxspec.workflows.recovery import UNCALIBRATED

logger = logging.getLogger(__name__)


def reconstruct_table(
    table: str | Path,
    model: str | Path | None = None,
    out: str | Path | None = None,
    full_scale: float | None = None,
    overwrite: bool = False,
) -> Spectra:
    """Return the spectra of a table's readings.

    Args:
        table: Columns ``R,G,B``, or ``NAME_R,NAME_G,NAME_B`` for each of the model's cameras.
        model: A folder from ``calibrate``; by default the readings are sRGB.
        out: A ``.csv`` file for the spectra. A calibration's intervals go to another beside it.
        full_scale: The largest possible reading; by default as in the calibration.
        overwrite: Replace those files.
    """
    outputs = [] if out is None else _outputs(Path(out), Path(table), overwrite)
    names, readings = read_readings(Path(table))
    half_widths = None
    if model is None:
        default = DefaultModel.load()
        estimate, wavelengths = _from_srgb(default, readings, full_scale), default.wavelengths
        logger.info("%s", UNCALIBRATED)
    elif read_description(Path(model))["kind"] != calibration_folder.KIND:
        raise InputError(f"{model} is an image network, which takes pictures and not tables")
    else:
        about, calibrated = calibration_folder.load_calibration(Path(model))
        inputs = chart_data.table_readings(readings, chart_data.saved_cameras(about), full_scale)
        calibrated, interval = chart_data.with_interval(about, calibrated, matched=False)
        estimate = calibrated.formula(np.hstack(list(inputs.values())))
        half_widths, wavelengths = calibrated.half_widths(estimate), calibrated.wavelengths
        outside = np.count_nonzero(np.asarray(estimate.outside_gamut))
        logger.info("%s", about.label)
        logger.info("%d of %d samples outside the gamut; %s", outside, len(names), interval)
    spectra, headings = np.asarray(estimate.spectra, float), [f"{nm:g}" for nm in wavelengths]
    if outputs:
        write_table(outputs[0], names, dict(zip(headings, spectra.T, strict=True)))
        if half_widths is None:
            outputs[1].unlink(missing_ok=True)
        else:
            flags = {"outside_gamut": np.asarray(estimate.outside_gamut)}
            write_table(outputs[1], names, flags | dict(zip(headings, half_widths.T, strict=True)))
    return Spectra(spectra, wavelengths, names)


def _outputs(out: Path, table: Path, overwrite: bool) -> list[Path]:
    if out.suffix.lower() != ".csv" or out.resolve() == table.resolve():
        raise InputError(f"for a table, --out must be another .csv file, not {out}")
    outputs = [out, out.with_suffix(".uncertainty.csv")]
    for path in outputs:
        check_replaceable(path, overwrite)
    return outputs


def _from_srgb(
    model: DefaultModel, readings: dict[str, np.ndarray], full_scale: float | None
) -> Estimate:
    if len(readings) > 1:
        raise InputError("readings from several cameras need a --model from calibrate")
    (values,) = readings.values()
    encoded = chart_data.scaled(values, full_scale, guess_full_scale(values))
    return model.formula(srgb_decode(encoded))
