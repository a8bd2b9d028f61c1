"""One section of the report of training runs: models of one task, on the same scenes."""

from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.datasets.scenes import Image, Scene
from jaxspec.evaluation.comparison import Row, comparison_tables, cost_of, latency_ms
from jaxspec.evaluation.row_names import RowName, name_rows
from jaxspec.evaluation.runs import baseline_of, cautions, group_seeds, runs_of, workdir_of
from jaxspec.evaluation.saved_cubes import SavedCubes
from jaxspec.evaluation.scenes import Scoring, score_scenes
from jaxspec.evaluation.seen import is_unseen, scored_members
from jaxspec.models.base import Model
from jaxspec.models.ensemble import Ensemble
from jaxspec.report import runs as pages
from jaxspec.runs import devices
from jaxspec.spectra.containers import Cube, describe_bands
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.metric_writer import read_metrics

_BASELINE = "affine baseline"


class Task(NamedTuple):
    """What is compared, and on what."""

    models: list[Model]
    """Each is a run, or the folds of a cross-validation."""
    saved: list[SavedCubes]
    scenes: list[Scene]
    seen: list[str]


def compare_task(
    task: Task, scoring: Scoring, shown: Scene, points: Sequence[pages.Point]
) -> pages.Section:
    """Score all that a task has, and draw the scene ``shown``."""
    # First, since a missing file is found in a moment.
    saved = {_saved_name(cubes, task.saved): cubes for cubes in task.saved}
    saved_rows = [
        Row(name, [cubes.score(task.scenes, scoring)], {"workdirs": str(cubes.path)})
        for name, cubes in saved.items()
    ]
    groups = group_seeds(task.models, FREE_KEYS)
    names = name_rows([group[0] for group in groups], FREE_KEYS) if groups else []
    for index, group in enumerate(groups if task.seen else []):
        if not all(is_unseen(model, scene) for model in group for scene in task.scenes):
            names[index] = names[index]._replace(name=f"{names[index].name} (has seen test scenes)")
    named = dict(zip(names, groups, strict=True))
    tables = comparison_tables(_model_rows(named, task, scoring, shown) + saved_rows)

    image, truth = shown.open()
    curves, values = {}, {}
    for name, group in named.items():
        curves[name.name] = [read_metrics(run.folder) for one in group for run in runs_of(one)]
        values[name.name] = np.asarray(scoring.predict(_member_for(group[0], shown), image).spectra)
    for label, cubes in saved.items():
        values[label] = cubes.read(cubes.match(task.scenes)[shown.name], shown)
    drawn = {label: Cube(one, truth.wavelengths) for label, one in values.items()}
    points = points or pages.typical_points(truth)
    figures = pages.draw_figures(curves, image, truth, drawn, points, shown.synthetic)

    title = f"Saved cubes of {describe_bands(shown.wavelengths)}"
    if task.models:
        title = runs_of(task.models[0])[0].metadata.task
    return pages.Section(
        title, tables, scoring, _notices(task, scoring, shown), figures, shown.name
    )


def _model_rows(
    groups: dict[RowName, list[Model]], task: Task, scoring: Scoring, shown: Scene
) -> list[Row]:
    """Return a row for each group and for its ensemble, and one for the baseline."""
    if not groups:
        return []
    scored = [model for group in groups.values() for model in _with_ensemble(group)]
    baseline = next(filter(None, map(baseline_of, task.models)), None)
    scores = iter(score_scenes([*scored, baseline] if baseline else scored, task.scenes, scoring))
    image, rows = shown.open()[0], []
    for name, group in groups.items():
        facts = _facts(name, group)
        cost = cost_of(_member_for(group[0], shown), image, scoring)
        errors = [run.valid_mrae for model in group for run in runs_of(model)]
        validation = {} if None in errors else {"valid_mrae": fmean(x or 0 for x in errors)}
        rows.append(Row(name.name, list(islice(scores, len(group))), facts | cost | validation))
        if group[1:]:
            total = {key: len(group) * value for key, value in cost.items()}
            ensemble = name.name.replace(name.network, f"{name.network}+", 1)
            rows.append(Row(ensemble, [next(scores)], facts | total))
    if baseline:
        cost = _baseline_cost(_member_for(baseline, shown), image, scoring)
        rows.append(Row(_BASELINE, [next(scores)], cost))
    return rows


def _facts(name: RowName, group: list[Model]) -> dict[str, Any]:
    folds = len(group[0].members) if runs_of(group[0])[0].metadata.fold else 0
    workdirs = " ".join(str(runs_of(model)[0].workdir) for model in group)
    described = {"network": name.network, "settings": name.settings, "workdirs": workdirs}
    return described | {"runs": len(group), "folds": folds}


def _baseline_cost(baseline: Model, image: Image, scoring: Scoring) -> dict[str, float]:
    bands = len(baseline.info.wavelengths)
    return {
        "parameters": (image.shape[2] + 1) * bands,
        "multiply_adds": image.size * bands,
        "latency_ms": latency_ms(baseline, image, scoring),
    }


def _with_ensemble(group: list[Model]) -> list[Model]:
    members = [member for model in group for member in model.members]
    return [*group, Ensemble(members)] if group[1:] else group


def _member_for(model: Model, scene: Scene) -> Model:
    """Return the model itself, or that of its folds which holds a scene out."""
    return (scored_members(model, scene) or model.members)[0]


def _saved_name(cubes: SavedCubes, every: Sequence[SavedCubes]) -> str:
    names = [one.path.resolve().name for one in every]
    name = cubes.path.resolve().name
    return f"{name if names.count(name) == 1 else cubes.path} (saved cubes)"


def _notices(task: Task, scoring: Scoring, shown: Scene) -> list[str]:
    notices = [f"{scoring.describe(task.models, task.scenes)}.", scoring.units()]
    if task.models:
        notices.append(
            f"Multiply-adds are of convolutions and matrix products, for one pass over "
            f"{shown.size[1]}x{shown.size[0]} pixels; latency is for predicting them as scored, on "
            f"{_device()}."
        )
    for model in task.models:
        notices += cautions(model, task.scenes)
        if model.info.synthetic and not shown.synthetic:
            notices.append(f"{workdir_of(model).name} learned from synthetic scenes only.")
        if task.seen and (count := sum(not is_unseen(model, one) for one in task.scenes)):
            name = workdir_of(model).name
            notices.append(f"Not a fair test: {name} has seen {count} of these scenes.")
    notices += [cubes.caution for cubes in task.saved]
    return notices


def _device() -> str:
    device = jax.local_devices()[0]
    return f"{devices.core_count()} CPU cores" if devices.on_cpu() else device.device_kind
