"""Turn a table of readings into spectra."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jaxspec.errors import InputError
from jaxspec.inference import predict_table
from jaxspec.io.tables.reading import Readings, read_readings
from jaxspec.io.tables.writing import check_out, write_pairs, write_sheet
from jaxspec.models.base import ModelInfo
from jaxspec.models.prediction import Prediction
from jaxspec.models.store import Models, load_model
from jaxspec.runs.atomic import atomic_files
from jaxspec.spectra.containers import UNNAMED_CAMERA, Pairs, Spectra, default_channels

_DECIMALS = 6

logger = logging.getLogger(__name__)


def reconstruct_table(
    table: str | Path | ArrayLike | Mapping[str, ArrayLike],
    model: Models = None,
    out: str | Path | None = None,
    full_scale: float | None = None,
    encoding: str | None = None,
    condition: str | None = None,
    overwrite: bool = False,
) -> Spectra:
    r"""Return the spectra of a table's readings.

    Args:
        table: A file with columns ``R,G,B``, or ``NAME_R,NAME_G,NAME_B`` for each of the model's
            cameras. Or an array of samples x channels, or a mapping to such from each camera.
        model: A `Model` that is not spatial or its folder, or several to be averaged. By default
            the readings are sRGB.
        out: A table for the spectra. A calibration's intervals go to a CSV file beside it.
        full_scale: The largest possible reading; by default as in the calibration.
        encoding: For a model from ``train``, ``native`` or ``srgb``.
        condition: Which of the table's sheets or conditions.
        overwrite: Replace those files.

    Returns:
        A spectrum for each sample, under its name.

    Example:
        >>> _ = Path("readings.csv").write_text("id,R,G,B\nbrick,170,74,68\n")
        >>> api.reconstruct_table("readings.csv", out="spectra.csv").names
        ('brick',)
    """
    source = Path(table) if isinstance(table, str | Path) else None
    for path in () if out is None else (Path(out), _intervals_file(Path(out))):
        check_out(path, source or Path(), overwrite)
    readings = read_readings(source, condition) if source else _from_arrays(table)
    model = load_model(model, encoding)
    prediction, notes = predict_table(model, readings, full_scale)
    logger.info("%s", "; ".join(filter(None, [notes["label"], notes.get("interval")])))
    if (outside := prediction.outside_gamut) is not None:
        logger.info("%d of %d samples outside the gamut", outside.sum(), len(outside))
    spectra = Spectra(np.asarray(prediction.spectra, float), model.info.wavelengths, readings.names)
    if out is not None:
        _write(Path(out), spectra, prediction, model.info)
    return spectra


def _from_arrays(table: object) -> Readings:
    given = table if isinstance(table, Mapping) else {UNNAMED_CAMERA: table}
    values = {camera: np.asarray(array, float) for camera, array in given.items()}
    counts = {len(array) if array.ndim == 2 else 0 for array in values.values()}
    if len(counts) != 1 or 0 in counts:
        raise InputError("readings are samples x channels, with as many samples from each camera")
    names = tuple(str(number) for number in range(1, counts.pop() + 1))
    channels = {camera: default_channels(array.shape[1]) for camera, array in values.items()}
    return Readings(names, values, channels)


def _intervals_file(out: Path) -> Path:
    return out.with_suffix(".uncertainty.csv")


def _write(out: Path, spectra: Spectra, prediction: Prediction, info: ModelInfo) -> None:
    def rounded(values: np.ndarray) -> Spectra:
        return replace(spectra, values=values.round(_DECIMALS))

    half_widths = info.half_widths(prediction)
    with atomic_files(out.parent, last=out.name) as temporary:
        write_pairs(temporary / out.name, Pairs(rounded(spectra.values), {}))
        if half_widths is not None:
            masks = {name: x for name, x in prediction.layers.items() if x.dtype == bool}
            write_sheet(_intervals_file(temporary / out.name), rounded(half_widths), masks)
    if half_widths is None:
        _intervals_file(out).unlink(missing_ok=True)
