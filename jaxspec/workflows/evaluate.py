"""Score saved models, their ensemble and the affine baseline on scenes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxspec.errors import InputError
from jaxspec.evaluation.robustness import conditions
from jaxspec.evaluation.scenes import Scores, Scoring, describe_scoring, score_scenes
from jaxspec.models.description import distinct_folders
from jaxspec.models.network_folder import load_alike
from jaxspec.workflows.scene_data import held_out_scenes


@dataclass(frozen=True)
class Evaluation:
    """The scores, and all that is needed to read them."""

    model: Scores
    """Of the model, or of the ensemble of several."""
    baseline: Scores
    members: dict[str, Scores]
    """Of each of several models alone, by its folder."""
    robustness: dict[str, Scores]
    """Of the model or the ensemble under each condition, if asked for."""
    scoring: Scoring
    summary: str
    """What was scored and how, in words."""
    step: int
    """The training step of the first model's weights."""
    synthetic: bool
    """Whether the scenes are the built-in ones."""
    trained_on_synthetic: bool
    encoding: str
    seen: list[str]
    """Scored scenes that a model trained or validated on."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that ``evaluate --json`` writes."""

        def plain(value: Any) -> Any:
            if isinstance(value, Scores):
                return {**value.mean, "items": [asdict(item) for item in value.items]}
            return {k: plain(v) for k, v in value.items()} if isinstance(value, dict) else value

        fields = plain(vars(self))
        return fields.pop("model") | asdict(fields.pop("scoring")) | fields


def evaluate(
    model: str | Path | Sequence[str | Path],
    data: str | Path | None = None,
    cache: str | Path | None = None,
    allow_seen: bool = False,
    peak: float = 1.0,
    white: float | None = None,
    wavelengths: tuple[float, float, float] | None = None,
    track: str | None = None,
    flip: bool | None = None,
    border: int | None = None,
    robustness: bool = False,
    other_camera: str | Path | None = None,
) -> Evaluation:
    """Score a model folder on whole scenes; or several, each alone and as their mean.

    Args:
        model: A model folder, such as the workdir of a training run, or several.
        data: A folder of scenes. Its test split is scored, else the scenes that training set
            aside, else all. A model of the built-in scenes needs none.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        allow_seen: Do not refuse scenes that a model trained or validated on.
        peak: The range of values, for PSNR and SSIM.
        white: The stored value that stands for 1 in these scenes; by default as in training.
        wavelengths: First, last and step in nm, for files that state none; by default the same.
        track: ``clean`` or ``real_world``, of a challenge's download; by default the same.
        flip: Use the self-ensemble; by default as the first model's ``config.scoring`` says.
        border: Pixels to leave out on every side; by default the same.
        robustness: Also score at other exposures, with noise, with JPEG and with another camera.
        other_camera: That camera's name or file.
    """
    folders = distinct_folders(model)
    saved = load_alike(folders)
    about, models = saved[0].description, [one.model for one in saved]
    scoring = Scoring.of(about.config["scoring"], peak, flip, border)
    if other_camera and not robustness:
        raise InputError("--other-camera goes only with --robustness")
    changes = conditions(about, other_camera) if robustness else {}
    files = {"white": white, "wavelengths": wavelengths, "track": track}
    scenes, seen = held_out_scenes(
        [one.description for one in saved], data, files, cache, allow_seen
    )
    alone, everyone = [[one] for one in models] if len(models) > 1 else [], [models]
    *members, together, baseline = score_scenes(
        [*alone, *everyone, [saved[0].baseline]], scenes, scoring
    )
    return Evaluation(
        model=together,
        baseline=baseline,
        members=dict(zip(map(str, folders), members, strict=False)),
        robustness={
            name: score_scenes(everyone, list(map(change, scenes)), scoring)[0]
            for name, change in changes.items()
        },
        scoring=scoring,
        summary=describe_scoring(scenes, scoring),
        step=saved[0].step,
        synthetic=data is None,
        trained_on_synthetic=any(one.description.synthetic for one in saved),
        encoding=about.encoding,
        seen=seen,
    )
