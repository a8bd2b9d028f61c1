"""Scoring a model on whole scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.models.interface import Model
from jaxspec.runs.progress import progress
from jaxspec.spectra import metrics
from jaxspec.spectra.containers import Cube

METRICS = ("mrae", "rmse", "psnr", "sam", "ssim")


@dataclass(frozen=True)
class SceneScore:
    """One scene's errors. PSNR is in dB and SAM in degrees."""

    name: str
    mrae: float
    rmse: float
    psnr: float
    sam: float
    ssim: float
    left_out: int
    """Values whose truth is not positive, which MRAE cannot use."""


@dataclass(frozen=True)
class Scores:
    """A model's errors on several scenes."""

    items: list[SceneScore]

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the scenes."""
        return {name: fmean(getattr(item, name) for item in self.items) for name in METRICS}


def score_scenes(model: Model, scenes: Sequence[Scene], peak: float = 1.0) -> Scores:
    """Score whole scenes, with no border cropped. ``peak`` is the range for PSNR and SSIM."""
    for scene in scenes:
        if min(scene.size) < metrics.SSIM_WINDOW:
            raise InputError(f"{scene.name} is under {metrics.SSIM_WINDOW} pixels, SSIM's window")
    items = []
    with progress("scoring scenes", len(scenes)) as report:
        for scene in scenes:
            picture, truth = scene.open()
            items.append(_score(scene.name, truth, model.predict(picture), peak))
            report(len(items))
    return Scores(items)


def mean_mrae(model: Model, scenes: Sequence[Scene]) -> float:
    """Return the MRAE of `score_scenes` without the cost of the other metrics."""
    opened = (scene.open() for scene in scenes)
    return fmean(metrics.mrae(cube.values, model.predict(rgb).values) for rgb, cube in opened)


def _score(name: str, true_cube: Cube, predicted_cube: Cube, peak: float) -> SceneScore:
    truth = np.asarray(true_cube.values, np.float64)
    prediction = np.asarray(predicted_cube.values, np.float64)
    return SceneScore(
        name,
        mrae=float(metrics.mrae(truth, prediction)),
        rmse=float(metrics.rmse(truth, prediction)),
        psnr=float(metrics.psnr(truth, prediction, peak)),
        sam=float(metrics.sam(truth, prediction)),
        ssim=metrics.ssim(truth, prediction, peak),
        left_out=int(np.count_nonzero(truth <= 0)),
    )
