"""Scoring a model on whole scenes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from jaxspec.datasets.scenes import Image, Scene
from jaxspec.errors import InputError
from jaxspec.models.ensembles import Flipped, average
from jaxspec.models.interface import Model
from jaxspec.runs.progress import progress
from jaxspec.spectra import metrics
from jaxspec.spectra.containers import Cube
from jaxspec.spectra.recipes import SIMULATED

METRICS = ("mrae", "rmse", "psnr", "sam", "ssim")
DECIMALS = dict.fromkeys(METRICS, 4) | {"psnr": 2, "sam": 2}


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


@dataclass(frozen=True)
class Scoring:
    """The choices that change a score."""

    peak: float = 1.0
    """The range of values, for PSNR and SSIM."""
    flip: bool = False
    """Use the paper's self-ensemble."""
    border: int = 0
    """Pixels on every side that are predicted but not scored."""

    @classmethod
    def of(
        cls, defaults: Mapping[str, Any], peak: float, flip: bool | None, border: int | None
    ) -> "Scoring":
        """Return a config's ``scoring``, changed where the user has chosen."""
        if not 0 < peak < math.inf or (border or 0) < 0:
            raise InputError("--peak must be above 0, and --border 0 or more")
        flip = defaults["flip"] if flip is None else flip
        return cls(peak, flip, defaults["border"] if border is None else border)

    def predict(self, model: Model, image: Image) -> Cube:
        """Return the cube that is scored."""
        return (Flipped(model) if self.flip else model).predict(image)


def describe_scoring(scenes: Sequence[Scene], scoring: Scoring) -> str:
    """Say what a table of scores was taken on, and how."""
    first = scenes[0]
    kind = ("synthetic scene" if first.synthetic else "scene") + "s" * (len(scenes) != 1)
    own = f"their {first.track or 'own'} images"
    rgb = "RGB simulated as in training" if first.encoding == SIMULATED else own
    border = f", the outer {scoring.border} pixels unscored" if scoring.border else ""
    return f"{len(scenes)} {kind}, whole, from {rgb}{', with the flip' * scoring.flip}{border}"


def score_scenes(
    teams: Sequence[Sequence[Model]], scenes: Sequence[Scene], scoring: Scoring
) -> list[Scores]:
    """Score the mean of each team's cubes. A model that is in several teams predicts once."""
    for scene in scenes:
        if min(scene.size) - 2 * scoring.border < metrics.SSIM_WINDOW:
            raise InputError(
                f"{scene.name} is under {metrics.SSIM_WINDOW} pixels, SSIM's window"
                + (f", inside a --border of {scoring.border}" if scoring.border else "")
            )
    models = {id(model): model for team in teams for model in team}
    keys = [tuple(map(id, team)) for team in teams]
    items: dict[tuple[int, ...], list[SceneScore]] = {key: [] for key in keys}
    with progress("scoring scenes", len(scenes)) as report:
        for done, scene in enumerate(scenes, 1):
            image, truth = scene.open()
            cubes = {key: scoring.predict(model, image) for key, model in models.items()}
            for team, scores in items.items():
                scores.append(_score(scene.name, truth, average([cubes[k] for k in team]), scoring))
            report(done)
    return [Scores(items[key]) for key in keys]


def mean_mrae(model: Model, scenes: Sequence[Scene]) -> float:
    """Return the plain MRAE of `score_scenes`, without the cost of the other metrics."""
    opened = (scene.open() for scene in scenes)
    return fmean(metrics.mrae(cube.values, model.predict(rgb).values) for rgb, cube in opened)


def _score(name: str, true_cube: Cube, predicted_cube: Cube, scoring: Scoring) -> SceneScore:
    inside, peak = slice(scoring.border, -scoring.border or None), scoring.peak
    truth = np.asarray(true_cube.values[inside, inside], np.float64)
    prediction = np.asarray(predicted_cube.values[inside, inside], np.float64)
    return SceneScore(
        name,
        mrae=float(metrics.mrae(truth, prediction)),
        rmse=float(metrics.rmse(truth, prediction)),
        psnr=float(metrics.psnr(truth, prediction, peak)),
        sam=float(metrics.sam(truth, prediction)),
        ssim=metrics.ssim(truth, prediction, peak),
        left_out=int(np.count_nonzero(truth <= 0)),
    )
