"""Scoring models on scenes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.datasets.input_scaling import as_stored
from jaxspec.datasets.scenes import Image, Scene
from jaxspec.errors import InputError
from jaxspec.evaluation.metrics import METRICS, measure
from jaxspec.models.base import Model
from jaxspec.models.prediction import Prediction, average
from jaxspec.models.tiling import tile_size
from jaxspec.runs.progress import progress
from jaxspec.spectra.metrics import SSIM_WINDOW
from jaxspec.spectra.recipes import SIMULATED

NEAR_ZERO = 0.01
"""A true value under this share of its scene's mean is too small to divide an error by."""


@dataclass(frozen=True)
class SceneScore:
    """One scene's metrics, which are also its attributes. PSNR is in dB and SAM in degrees."""

    name: str
    metrics: dict[str, float]
    left_out: int
    """Values whose truth is not positive, which MRAE cannot use."""
    near_zero: int = 0
    """Positive values under `NEAR_ZERO` of the scene's mean, which MRAE does use."""

    def __getattr__(self, metric: str) -> float:
        if metric not in vars(self).get("metrics", ()):
            raise AttributeError(metric)
        return self.metrics[metric]


@dataclass(frozen=True)
class Scores:
    """A model's metrics on several scenes."""

    items: list[SceneScore]

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the scenes."""
        names = self.items[0].metrics
        return {name: fmean(item.metrics[name] for item in self.items) for name in names}

    def to_json(self) -> dict[str, Any]:
        """Return the means, and each scene's metrics as ``items``."""
        items = [
            {"name": x.name, **x.metrics, "left_out": x.left_out, "near_zero": x.near_zero}
            for x in self.items
        ]
        return {**self.mean, "items": items}


@dataclass(frozen=True)
class Scoring:
    """The choices that change a score."""

    peak: float = 1.0
    """The range of values, for PSNR and SSIM."""
    flip: bool = False
    """Use the paper's self-ensemble."""
    border: int = 0
    """Pixels on every side that are predicted but not scored."""
    tile: int | None = None
    """As for `Model.predict`."""

    @classmethod
    def of(
        cls, model: Model, peak: float, flip: bool | None, border: int | None, tile: int | None
    ) -> "Scoring":
        """Return the ``scoring`` of the first run's config, changed where the user has chosen."""
        if not 0 < peak < math.inf or (border or 0) < 0:
            raise InputError("--peak must be above 0, and --border 0 or more")
        saved = (one.run.metadata.config["scoring"] for one in model.members if one.run)
        defaults: Mapping[str, Any] = next(saved, {"flip": False, "border": 0})
        flip = defaults["flip"] if flip is None else flip
        return cls(peak, flip, defaults["border"] if border is None else border, tile)

    def predict(self, model: Model, image: Image) -> Prediction:
        """Return the prediction that is scored, which is the one that ``reconstruct`` writes."""
        return model.predict(as_stored(image), tile=self.tile, flip=self.flip)

    def tiled(self, models: Sequence[Model], scenes: Sequence[Scene]) -> dict[str, int]:
        """Return the side of the tiles, for each scene that any model takes in tiles."""
        if not any(model.info.spatial for model in models):
            return {}
        sides = {scene.name: tile_size(scene.size, self.tile) for scene in scenes}
        return {name: side for name, side in sides.items() if side}

    def describe(self, models: Sequence[Model], scenes: Sequence[Scene]) -> str:
        """Say what a table of scores was taken on, and how."""
        first, tiled = scenes[0], self.tiled(models, scenes)
        kind = "synthetic scene" if first.synthetic else "scene"
        parts = [f"{len(scenes)} {kind}" + ("s" if len(scenes) > 1 else "")]
        parts.append(f"{len(tiled)} in tiles of {max(tiled.values())}" if tiled else "whole")
        if first.encoding == SIMULATED:
            parts.append("from RGB simulated as in training")
        else:
            parts.append(f"from their {first.track or 'own'} images")
        if self.flip:
            parts.append("with the flip")
        if self.border:
            parts.append(f"the outer {self.border} pixels unscored")
        return ", ".join(parts)


def score_scenes(
    models: Sequence[Model],
    scenes: Sequence[Scene],
    scoring: Scoring,
    metrics: Sequence[str] | None = None,
) -> list[Scores]:
    """Score each model by some metrics, by default all. A member of several predicts once."""
    names = list(metrics or METRICS)
    for scene in scenes:
        if "ssim" in names and min(scene.size) - 2 * scoring.border < SSIM_WINDOW:
            border = f", inside a --border of {scoring.border}" if scoring.border else ""
            raise InputError(f"{scene.name} is under {SSIM_WINDOW} pixels, SSIM's window{border}")
    last_use = {id(one): index for index, model in enumerate(models) for one in model.members}
    scores = [Scores([]) for _ in models]
    with progress("scoring scenes", len(scenes)) as report:
        for done, scene in enumerate(scenes, 1):
            image, truth = scene.open()
            kept: dict[int, Prediction] = {}
            for index, model in enumerate(models):
                for member in model.members:
                    if id(member) not in kept:
                        kept[id(member)] = scoring.predict(member, image)
                mean = average([kept[id(member)] for member in model.members])
                kept = {key: one for key, one in kept.items() if last_use[key] > index}
                score = _score(scene, np.asarray(mean.spectra), truth.values, scoring, names)
                scores[index].items.append(score)
            report(done)
    return scores


def validation_errors(model: Model, scenes: Sequence[Scene]) -> list[float]:
    """Return each scene's MRAE without its true values near zero, to choose a checkpoint by.

    In the published formula, one true value of 1e-8 outweighs a million ordinary ones.
    """
    errors = []
    with progress("scoring scenes", len(scenes)) as report:
        for done, scene in enumerate(scenes, 1):
            image, truth = scene.open()
            prediction = np.asarray(Scoring().predict(model, image).spectra)
            # MRAE leaves out a truth of 0.
            sound = np.where(_near_zero(truth.values), 0, truth.values)
            errors.append(measure("mrae", prediction, sound, scene.wavelengths))
            report(done)
    return errors


def count_near_zero(truth: Float[np.ndarray, "height width bands"]) -> int:
    """Count the values that the published MRAE divides by, and `validation_errors` does not."""
    return int(np.count_nonzero(_near_zero(truth)))


def _near_zero(
    truth: Float[np.ndarray, "height width bands"],
) -> Bool[np.ndarray, "height width bands"]:
    return (truth > 0) & (truth < NEAR_ZERO * truth.mean(dtype=np.float64))


def _score(
    scene: Scene,
    prediction: Float[np.ndarray, "height width bands"],
    truth: Float[np.ndarray, "height width bands"],
    scoring: Scoring,
    names: Sequence[str],
) -> SceneScore:
    inside = slice(scoring.border, -scoring.border or None)
    prediction, truth = prediction[inside, inside], truth[inside, inside]
    values = {
        name: measure(name, prediction, truth, scene.wavelengths, scoring.peak) for name in names
    }
    left_out = int(np.count_nonzero(truth <= 0))
    return SceneScore(scene.name, values, left_out, count_near_zero(truth))
