"""Score a saved model, and its affine baseline, on scenes."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxspec.datasets import layout
from jaxspec.datasets.scenes import SIMULATED, Scene
from jaxspec.errors import InputError
from jaxspec.evaluation import selection
from jaxspec.evaluation.scenes import Scores, score_scenes
from jaxspec.models.folder import Description, load_model
from jaxspec.models.network import check_size
from jaxspec.workflows.scene_data import built_in_splits, cached_scenes


@dataclass(frozen=True)
class Evaluation:
    """The scores, and all that is needed to read them."""

    model: Scores
    baseline: Scores
    step: int
    """The training step of the weights."""
    peak: float
    synthetic: bool
    """Whether the scenes are the built-in ones."""
    trained_on_synthetic: bool
    encoding: str
    seen: list[str]
    """Scored scenes that the model trained or validated on."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that ``evaluate --json`` writes."""

        def table(scores: Scores) -> dict[str, Any]:
            return {**scores.mean, "items": [asdict(item) for item in scores.items]}

        notes = {key: value for key, value in vars(self).items() if not isinstance(value, Scores)}
        return {**table(self.model), "baseline": table(self.baseline), **notes}


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    cache: str | Path | None = None,
    allow_seen: bool = False,
    peak: float = 1.0,
    white: float | None = None,
    wavelengths: tuple[float, float, float] | None = None,
) -> Evaluation:
    """Score a model folder on whole scenes.

    Args:
        model: A model folder, such as the workdir of a training run.
        data: A folder of scenes. Its ``test/`` is scored, else the scenes that training set aside,
            else all. A model of the built-in scenes needs none.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        allow_seen: Do not refuse scenes that the model trained or validated on.
        peak: The range of values, for PSNR and SSIM.
        white: The stored value that stands for 1 in these scenes; by default as in training.
        wavelengths: First, last and step in nm, for files that state none; by default the same.
    """
    if not 0 < peak < float("inf"):
        raise InputError(f"--peak must be above 0, not {peak}")
    saved = load_model(Path(model))
    description = saved.description
    if data is not None:
        stated = {"white": white, "wavelengths": wavelengths}
        stated = {key: value for key, value in stated.items() if value is not None}
        scenes = _test_scenes(description, Path(data), stated, cache)
    elif description.synthetic:
        scenes = built_in_splits(description.config["data"])["test"]
    else:
        raise InputError(f"{model} was trained on a folder of scenes; name one with --data")
    selection.check_fit(description, scenes)
    for scene in scenes:
        check_size(scene.name, *scene.size)
    seen = selection.seen_names(description, scenes)
    if seen and not allow_seen:
        raise InputError(
            f"the model trained or validated on {len(seen)} of the {len(scenes)} scenes in {data}, "
            f"such as {seen[0]}; give scenes that it has not seen, or pass --allow-seen"
        )
    scores, baseline = (score_scenes(one, scenes, peak) for one in (saved.model, saved.baseline))
    return Evaluation(
        model=scores,
        baseline=baseline,
        step=saved.step,
        peak=peak,
        synthetic=data is None,
        trained_on_synthetic=description.synthetic,
        encoding=description.encoding,
        seen=seen,
    )


def _test_scenes(
    description: Description, root: Path, stated: dict[str, Any], cache: str | Path | None
) -> list[Scene]:
    # A model of simulated RGB must get the same, whatever pictures lie beside the cubes.
    settings = description.config["data"] | stated | {"simulate": description.encoding == SIMULATED}
    if files := layout.find_splits(root).get("test"):
        return cached_scenes(files, settings, cache)
    return selection.set_aside(
        description, cached_scenes(layout.find_scenes(root), settings, cache)
    )
