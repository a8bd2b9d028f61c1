"""Score a model, its members and the affine baseline on scenes."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from jaxspec.datasets.layout import Data
from jaxspec.errors import InputError
from jaxspec.evaluation.robustness import conditions
from jaxspec.evaluation.runs import baseline_of, cautions, choose_scoring, pool_folds
from jaxspec.evaluation.scenes import Scores, Scoring, score_scenes
from jaxspec.models.ensemble import member_names
from jaxspec.models.store import Models, load_model
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.defaults import protocol_config
from jaxspec.workflows.scene_data import held_out_scenes


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The scores, and all that is needed to read them."""

    model: Scores
    """Of the model, or of the ensemble of several. Folds are pooled."""
    baseline: Scores | None = None
    """Of the affine map that the first model from ``train`` has with it."""
    members: dict[str, Scores] = field(default_factory=dict)
    """Of each of several models alone, by its folder. A fold has the scenes that it held out."""
    robustness: dict[str, Scores] = field(default_factory=dict)
    """Of the model or the ensemble under each condition, if asked for."""
    scoring: Scoring
    summary: str
    """What was scored and how, in words."""
    tiled: dict[str, int] = field(default_factory=dict)
    """The side of the tiles, for each scene that did not go through whole."""
    step: int | None = None
    """The training step of that model's weights."""
    synthetic: bool
    """Whether the scenes were made up."""
    trained_on_synthetic: bool = False
    encoding: str | None = None
    seen: list[str] = field(default_factory=list)
    """Scored scenes that a model trained or validated on."""
    notices: list[str]
    """What else a reader must know: that the test scenes chose the checkpoint, say."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that ``evaluate --json`` writes."""

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: plain(inner) for key, inner in value.items()}
            return value.to_json() if isinstance(value, Scores) else value

        fields = plain(vars(self))
        return fields.pop("model") | asdict(fields.pop("scoring")) | fields


def evaluate(
    model: Models,
    data: Data | None = None,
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
    tile: int | None = None,
    dataset: str | None = None,
    variable: str | None = None,
    clip: float | None = None,
    rmse_scale: float | None = None,
    protocol: str | None = None,
) -> Evaluation:
    """Score a model on scenes by every registered metric; or several, alone and as their mean.

    Args:
        model: A `Model` of any kind or its folder, or several. Of a cross-validation, each scene is
            scored by the fold that held it out.
        data: Scenes, as for `train`. Their test split is scored, else the scenes that training set
            aside, else all. A model of the built-in scenes needs none.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        allow_seen: Do not refuse scenes that a model trained or validated on.
        peak: The range of values, for PSNR and SSIM.
        white: The stored value that stands for 1 in these scenes; by default as in training.
        wavelengths: First, last and step in nm, for files that state none; by default the same.
        track: ``clean`` or ``real_world``, of a challenge's download; by default the same.
        flip: Use the self-ensemble; by default as the first run's ``config.scoring`` says.
        border: Pixels to leave out on every side; by default the same.
        robustness: Also score at other exposures, with noise, with JPEG and with another camera.
        other_camera: That camera's name or file.
        tile: Larger scenes go through in tiles of this side; by default as in `Model.predict`.
        dataset: The registered data set that reads ``data``; by default as in training.
        variable: The cube's name in files that hold several arrays; by default as in training.
        clip: Clip the predictions to 0..this; by default as ``config.scoring`` says.
        rmse_scale: Multiplies the RMSE, such as by 255; by default the same.
        protocol: A variant such as ``arad_1k``, whose scoring takes the place of the run's.

    Returns:
        An object whose ``model``, ``baseline`` and ``members`` have each metric's ``mean``, and
        each scene's as ``items``. docs/stored.md lists the rest.

    Example:
        >>> _ = api.train(api.load_config("configs/polynomial.py", {"batch_size": 2000}), "run")
        >>> list(api.evaluate("run").model.mean)
        ['mrae', 'rmse', 'psnr', 'sam', 'ssim']
    """
    model = load_model(model, "native")
    run = next((member.run for member in model.members if member.run), None)
    pooled = pool_folds(model.members, FREE_KEYS)
    usual = protocol_config(protocol).scoring.to_dict() if protocol else None
    chosen = {"peak": peak, "flip": flip, "border": border, "tile": tile}
    scoring, notices = choose_scoring([model], usual, **chosen, clip=clip, rmse_scale=rmse_scale)
    if other_camera and not robustness:
        raise InputError("--other-camera goes only with --robustness")
    changes = conditions(run.metadata if run else None, other_camera) if robustness else {}
    stated = {"white": white, "wavelengths": wavelengths, "track": track, "name": dataset}
    stated["variable"] = variable
    scenes, seen = held_out_scenes(pooled, data, stated, cache, allow_seen)
    members = member_names(model)
    baselines = [baseline] if (baseline := baseline_of(model)) else []
    together, *others = score_scenes([model, *members.values(), *baselines], scenes, scoring)
    return Evaluation(
        model=together,
        baseline=others.pop() if baselines else None,
        members={name: one for name, one in zip(members, others, strict=True) if one.items},
        robustness={
            name: score_scenes([model], list(map(change, scenes)), scoring)[0]
            for name, change in changes.items()
        },
        scoring=scoring,
        summary=scoring.describe([model], scenes),
        tiled=scoring.tiled([model], scenes),
        step=run.step if run else None,
        synthetic=any(scene.synthetic for scene in scenes),
        trained_on_synthetic=model.info.synthetic,
        encoding=scenes[0].encoding,
        seen=seen,
        notices=notices + [notice for one in pooled for notice in cautions(one, scenes)],
    )
