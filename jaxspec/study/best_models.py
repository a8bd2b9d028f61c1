"""The best model of a cell, as an ordinary model folder."""

from pathlib import Path
from threading import Lock

import numpy as np

from jaxspec.capture.camera import Camera
from jaxspec.evaluation.samples import SampleScores
from jaxspec.models.calibrated import CalibratedModel, Calibration, CalibrationMetadata
from jaxspec.models.store import save_calibration
from jaxspec.models.uncertainty import Gamut, Interval
from jaxspec.runs.atomic import atomic_files
from jaxspec.runs.records import METADATA
from jaxspec.study.data import StudyData
from jaxspec.study.fitting import Fits, readings_of

# Orbax numbers its saves with a counter that all threads share.
_SAVING = Lock()


def save_model(folder: Path, fits: Fits, index: int, data: StudyData) -> None:
    """Save one of the fits, with an interval that is scaled on the independent set."""
    cell, pairs, bands = fits.cell, data.pairs, data.pairs.spectra.wavelengths
    white, gamma = (fits.linearization.get(key, np.ones(cell.inputs)) for key in ("white", "gamma"))
    x = (readings_of(cell, pairs).clip(0) / white) ** gamma
    known, held = x[fits.split.training[index]], fits.split.independent[index]
    truth, predicted = pairs.spectra.values[held], fits.predictions[index, held].clip(0)
    interval = Interval.of_held_out(known, x[held], truth, predicted)
    members = {cell.name: (1.0, fits.models[index])}
    calibration = Calibration(white, gamma, members, interval, Gamut.fit(known))
    cameras = {
        name: Camera(data.full_scales[name], channels=pairs.channels_of(name))
        for name in cell.cameras.split("+")
    }
    metadata = CalibrationMetadata(
        wavelengths=bands.tolist(),
        method=cell.name,
        simulated=pairs.simulated,
        cameras={name: camera.to_json() for name, camera in cameras.items()},
        data=[data.hashes[name] for name in cameras],
        scores={"independent": SampleScores(pairs.spectra.rows(held), predicted).mean},
    )
    with _SAVING, atomic_files(folder, last=METADATA) as temporary:
        save_calibration(temporary, CalibratedModel(metadata, calibration))
