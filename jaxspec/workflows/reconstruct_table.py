"""Turn a table of readings into spectra."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.errors import InputError, prefix_errors
from jaxspec.io.tables.reading import Readings, read_readings
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.io.tables.writing import check_out, write_pairs, write_sheet
from jaxspec.models.calibration_folder import load_calibration, with_interval
from jaxspec.models.default import DefaultModel
from jaxspec.models.description import CALIBRATION, distinct_folders, read_description
from jaxspec.models.ensembles import check_same_bands
from jaxspec.runs.atomic import atomic_files
from jaxspec.spectra.colorimetry import srgb_decode
from jaxspec.spectra.containers import Pairs, Spectra, Wavelengths
from jaxspec.workflows import camera_inputs
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.recovery.loading import Models
from jaxspec.workflows.recovery.pixels import UNCALIBRATED

_DECIMALS = 6

logger = logging.getLogger(__name__)


class _Recovered(NamedTuple):
    wavelengths: Wavelengths
    spectra: Float[np.ndarray, "samples bands"]
    half_widths: Float[np.ndarray, "samples bands"] | None
    outside_gamut: Bool[np.ndarray, " samples"]


def reconstruct_table(
    table: str | Path,
    model: Models = None,
    out: str | Path | None = None,
    full_scale: float | None = None,
    encoding: str | None = None,
    condition: str | None = None,
    overwrite: bool = False,
) -> Spectra:
    """Return the spectra of a table's readings.

    Args:
        table: Columns ``R,G,B``, or ``NAME_R,NAME_G,NAME_B`` for each of the model's cameras.
        model: A model that is not spatial, or several to be averaged; by default the readings are
            sRGB.
        out: A table for the spectra. A calibration's intervals go to a CSV file beside it.
        full_scale: The largest possible reading; by default as in the calibration.
        encoding: For a model from ``train``, ``native`` or ``srgb``.
        condition: Which of the table's sheets or conditions.
        overwrite: Replace those files.
    """
    for path in () if out is None else (Path(out), _intervals_file(Path(out))):
        check_out(path, Path(table), overwrite)
    names, readings = read_readings(Path(table), condition)
    if model is None:
        recovered = _from_srgb(readings, full_scale)
    else:
        recovered = _from_folders(distinct_folders(model), readings, full_scale, encoding)
    spectra = Spectra(recovered.spectra, recovered.wavelengths, names)
    if out is not None:
        _write(Path(out), spectra, recovered)
    return spectra


def _intervals_file(out: Path) -> Path:
    return out.with_suffix(".uncertainty.csv")


def _write(out: Path, spectra: Spectra, recovered: _Recovered) -> None:
    def rounded(values: np.ndarray) -> Spectra:
        return replace(spectra, values=values.round(_DECIMALS))

    with atomic_files(out.parent, last=out.name) as temporary:
        write_pairs(temporary / out.name, Pairs(rounded(spectra.values), {}))
        if recovered.half_widths is not None:
            flags = {"outside_gamut": recovered.outside_gamut}
            write_sheet(
                _intervals_file(temporary / out.name), rounded(recovered.half_widths), flags
            )
    if recovered.half_widths is None:
        _intervals_file(out).unlink(missing_ok=True)


def _from_srgb(readings: Readings, full_scale: float | None) -> _Recovered:
    model, encoded = DefaultModel.load(), _of_one_camera(readings, full_scale)
    logger.info("%s", UNCALIBRATED)
    spectra = np.asarray(model.formula(srgb_decode(encoded)).spectra, float)
    return _Recovered(model.wavelengths, spectra, None, np.zeros(len(spectra), bool))


def _from_folders(
    folders: list[Path], readings: Readings, full_scale: float | None, encoding: str | None
) -> _Recovered:
    members = {
        folder: _from_calibration(folder, readings, full_scale)
        if read_description(folder)["kind"] == CALIBRATION
        else _from_run(folder, _of_one_camera(readings, full_scale), encoding)
        for folder in folders
    }
    check_same_bands({folder: one.wavelengths for folder, one in members.items()})
    bands, spectra, half_widths, outside = zip(*members.values(), strict=True)
    widths = None if any(one is None for one in half_widths) else np.mean(half_widths, 0)
    mean = _Recovered(bands[0], np.mean(spectra, 0), widths, np.any(outside, 0))
    if widths is not None:
        logger.info("%d of %d samples outside the gamut", mean.outside_gamut.sum(), len(widths))
    return mean


def _from_run(
    folder: Path, values: Float[np.ndarray, "samples 3"], encoding: str | None
) -> _Recovered:
    # Flax takes a second to import, which the other models need not wait for.
    from jaxspec.models.network_folder import load_model

    if load_model(folder).description.spatial:
        raise InputError(f"{folder} is an image network, which takes images and not tables")
    side, levels = math.isqrt(len(values)) + 1, np.round(255 * values)
    # Bytes are read as in an image, with the half step that truncation took.
    are_bytes = values.max() <= 1 and values.min() >= 0 and np.allclose(255 * values, levels)
    image = np.resize(levels.astype(np.uint8) if are_bytes else values, (side, side, 3))
    cube = reconstruct(image, folder, encoding)
    logger.info("%s", cube.notes["label"])
    spectra = cube.values.reshape(side**2, -1)[: len(values)].astype(float)
    return _Recovered(cube.wavelengths, spectra, None, np.zeros(len(values), bool))


def _of_one_camera(readings: Readings, full_scale: float | None) -> Float[np.ndarray, "samples 3"]:
    if len(readings) > 1:
        raise InputError("readings from several cameras need a --model from calibrate")
    (values,) = readings.values()
    return camera_inputs.scaled(values, full_scale, guess_full_scale(values))


def _from_calibration(folder: Path, readings: Readings, full_scale: float | None) -> _Recovered:
    about, saved = load_calibration(folder)
    with prefix_errors(folder):
        inputs = camera_inputs.table_readings(
            readings, camera_inputs.saved_cameras(about), full_scale
        )
    model, interval = with_interval(about, saved, matched=False)
    estimate = model.formula(np.hstack(list(inputs.values())))
    spectra, outside = np.asarray(estimate.spectra, float), np.asarray(estimate.outside_gamut)
    logger.info("%s; %s", about.label, interval)
    return _Recovered(model.wavelengths, spectra, model.half_widths(estimate), outside)
