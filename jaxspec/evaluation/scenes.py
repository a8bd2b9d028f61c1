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
from jaxspec.evaluation.metrics import METRICS, formatted, measure
from jaxspec.evaluation.seen import scored_members
from jaxspec.models.base import Model
from jaxspec.models.prediction import Prediction, average
from jaxspec.models.tiling import tile_size
from jaxspec.runs.progress import progress
from jaxspec.spectra.metrics import SSIM_WINDOW
from jaxspec.spectra.recipes import SIMULATED

_Cube = Float[np.ndarray, "height width bands"]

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
    clip: float | None = None
    """Predictions are clipped to 0..this."""
    rmse_scale: float = 1.0
    """Multiplies the RMSE, which some papers give on a scale of 255."""

    @classmethod
    def of(cls, saved: Mapping[str, Any], **chosen: Any) -> "Scoring":
        """Return a config's ``scoring``, changed wherever the user's choice is not None."""
        scoring = cls(**{**saved, **{key: x for key, x in chosen.items() if x is not None}})
        if not 0 < scoring.peak < math.inf or scoring.border < 0:
            raise InputError("--peak must be above 0, and --border 0 or more")
        if not 0 < scoring.rmse_scale < math.inf or not (scoring.clip is None or scoring.clip > 0):
            raise InputError("--clip and --rmse-scale must be above 0")
        return scoring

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
        if models:
            parts.append(f"{len(tiled)} in tiles of {max(tiled.values())}" if tiled else "whole")
            if first.encoding == SIMULATED:
                parts.append("from RGB simulated as in training")
            else:
                parts.append(f"from their {first.track or 'own'} images")
        if any(len(scored_members(one, first)) < len(one.members) for one in models):
            parts.append("each by the fold that did not see it")
        if self.flip:
            parts.append("with the flip")
        if self.border:
            parts.append(f"the outer {self.border} pixels unscored")
        if self.clip:
            parts.append(f"predictions clipped to 0..{self.clip:g}")
        return ", ".join(parts)

    def units(self) -> str:
        """Say in what the metrics are given."""
        rmse = f"RMSE on a scale of {self.rmse_scale:g}; " if self.rmse_scale != 1 else ""
        return f"{rmse}PSNR in dB with a peak of {self.peak:g}; SAM in degrees."

    def formatted(self, metric: str, value: float) -> str:
        """Return a metric's value as text."""
        return formatted(metric, value, self.rmse_scale if metric == "rmse" else 1.0)

    def check_sizes(self, scenes: Sequence[Scene]) -> None:
        """Refuse scenes of which too little would be scored."""
        for scene in scenes:
            if min(scene.size) - 2 * self.border < SSIM_WINDOW:
                border = f", inside a --border of {self.border}" if self.border else ""
                raise InputError(
                    f"{scene.name} is under {SSIM_WINDOW} pixels, SSIM's window{border}"
                )

    def scored_part(self, prediction: _Cube, truth: _Cube) -> tuple[np.ndarray, np.ndarray]:
        """Return both cubes inside the border, with the prediction clipped."""
        inside = slice(self.border, -self.border or None)
        prediction, truth = prediction[inside, inside], truth[inside, inside]
        return prediction.clip(0, self.clip) if self.clip else prediction, truth

    def score(self, scene: Scene, prediction: _Cube, truth: _Cube) -> SceneScore:
        """Take every metric on one scene. All scores of scenes come from here."""
        prediction, truth = self.scored_part(prediction, truth)
        values = {
            name: measure(name, prediction, truth, scene.wavelengths, self.peak) for name in METRICS
        }
        values["rmse"] *= self.rmse_scale
        left_out = int(np.count_nonzero(truth <= 0))
        return SceneScore(scene.name, values, left_out, count_near_zero(truth))


def score_scenes(
    models: Sequence[Model], scenes: Sequence[Scene], scoring: Scoring
) -> list[Scores]:
    """Score each model by every metric. A member of several predicts once.

    The folds that have seen a scene sit it out, unless all the models would.
    """
    scoring.check_sizes(scenes)
    last_use = {id(one): index for index, model in enumerate(models) for one in model.members}
    scores = [Scores([]) for _ in models]
    with progress("scoring scenes", len(scenes)) as report:
        for done, scene in enumerate(scenes, 1):
            image, truth = scene.open()
            fair = [scored_members(model, scene) for model in models]
            kept: dict[int, Prediction] = {}
            # Pooled folds score a scene just as the one that holds it out does.
            known: dict[tuple[int, ...], SceneScore] = {}
            for index, members in enumerate(fair if any(fair) else [x.members for x in models]):
                for member in members:
                    if id(member) not in kept:
                        kept[id(member)] = scoring.predict(member, image)
                if keys := tuple(map(id, members)):
                    if keys not in known:
                        mean = np.asarray(average([kept[key] for key in keys]).spectra)
                        known[keys] = scoring.score(scene, mean, truth.values)
                    scores[index].items.append(known[keys])
                kept = {key: one for key, one in kept.items() if last_use[key] > index}
            report(done)
    return scores


def validation_errors(model: Model, scenes: Sequence[Scene], scoring: Scoring) -> list[float]:
    """Return each scene's MRAE without its true values near zero, to choose a checkpoint by.

    In the published formula, one true value of 1e-8 outweighs a million ordinary ones.
    """
    errors = []
    with progress("scoring scenes", len(scenes)) as report:
        for done, scene in enumerate(scenes, 1):
            image, truth = scene.open()
            spectra = np.asarray(scoring.predict(model, image).spectra)
            prediction, true = scoring.scored_part(spectra, truth.values)
            # MRAE leaves out a truth of 0.
            sound = np.where(_near_zero(true), 0, true)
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
