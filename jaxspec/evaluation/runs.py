"""Training runs side by side: folds are pooled, and seeds form a group."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxspec.datasets.folds import fold_names
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.evaluation.scenes import Scoring
from jaxspec.evaluation.seen import is_fold
from jaxspec.models.base import Model
from jaxspec.models.ensemble import Ensemble
from jaxspec.models.pixel_fits import AffineBaseline
from jaxspec.models.runs import Run
from jaxspec.runs.records import flatten


def runs_of(model: Model) -> list[Run]:
    """Return a model's run, or those of its members."""
    return [member.run for member in model.members if member.run]


def workdir_of(model: Model) -> Path:
    """Return the workdir of a run, or that which holds its folds."""
    run = runs_of(model)[0]
    return run.folder.resolve().parent if run.metadata.fold else run.folder.resolve()


def settings_of(run: Run, free_keys: Collection[str]) -> dict[str, Any]:
    """Return, by dotted key, the settings that shaped a run, but for its seed and its fold."""
    config = flatten(run.metadata.config)
    return {key: config[key] for key in config if key not in ("seed", "data.fold", *free_keys)}


def pool_folds(models: Sequence[Model], free_keys: Collection[str]) -> list[Model]:
    """Join the folds of each cross-validation into one model. Other models stay as they are."""
    together: dict[Path | int, list[Model]] = defaultdict(list)
    for model in models:
        together[workdir_of(model) if is_fold(model) else id(model)].append(model)
    for first, *others in together.values():
        for other in others:
            ours, theirs = (_fold_settings(runs_of(one)[0], free_keys) for one in (first, other))
            if keys := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
                raise InputError(
                    f"{first.name} and {other.name} differ in {keys[0]}, so they are not folds of "
                    "one cross-validation; run its train command again"
                )
    return [Ensemble(folds) if folds[1:] else folds[0] for folds in together.values()]


def missing_folds(model: Model) -> list[str]:
    """Name the folds of a cross-validation that a model lacks."""
    runs = [run.metadata for run in runs_of(model) if run.metadata.fold]
    names = fold_names(runs[0].config["data"]["folds"]) if runs else []
    return [name for name in names if name not in {run.fold for run in runs}]


def group_seeds(models: Sequence[Model], free_keys: Collection[str]) -> list[list[Model]]:
    """Group the models of the same code and config, from the same start, on the same scenes.

    The order is kept. A repeat of a seed, or an unfinished run, stands apart.
    """
    groups: dict[tuple[str, int], list[Model]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for model in models:
        runs = sorted(runs_of(model), key=lambda run: run.metadata.fold)
        recipe = json.dumps([_recipe(run, free_keys) for run in runs], sort_keys=True)
        seed = runs[0].metadata.config["seed"]
        repeats[recipe, seed] += 1
        groups[recipe, repeats[recipe, seed]].append(model)
    return list(groups.values())


def baseline_of(model: Model) -> Model | None:
    """Return the affine baseline of a model's first run, or those of its folds together."""
    runs = [run for run in runs_of(model) if run.metadata.baseline]
    if not runs:
        return None
    folds = [
        run for run in runs if run.metadata.fold and run.folder.parent == runs[0].folder.parent
    ]
    baselines = [AffineBaseline(run) for run in folds or runs[:1]]
    return Ensemble(baselines) if baselines[1:] else baselines[0]


def choose_scoring(
    models: Sequence[Model], protocol: Mapping[str, Any] | None, **chosen: Any
) -> tuple[Scoring, list[str]]:
    """Return how to score some models, and a notice for each that was set up for another way.

    What is not ``chosen`` comes from the ``protocol``, or else from the first run's config.
    """
    runs = [run for model in models for run in runs_of(model)]
    # An import says nothing of its scoring unless it was given a track.
    runs = [run for run in runs if run.metadata.track or not run.metadata.imported]
    if protocol is not None or not runs:
        return Scoring.of(protocol or {}, **chosen), []
    usual, notices = runs[0].metadata.config["scoring"], []
    for run in runs:
        own = run.metadata.config["scoring"].items()
        if others := [f"{k}={x}" for k, x in own if x != usual[k] and chosen.get(k) is None]:
            notices.append(
                f"All are scored as {runs[0].folder} is, though {run.folder} has the scoring "
                f"{', '.join(others)}; choose with --protocol."
            )
    return Scoring.of(usual, **chosen), notices


def cautions(model: Model, scenes: Sequence[Scene]) -> list[str]:
    """Return what a reader of a model's scores on some scenes must know of its runs."""
    notices = []
    for run in runs_of(model):
        metadata, name, track = run.metadata, run.folder, scenes[0].track
        if metadata.chosen_on_test:
            notices.append(f"Not a fair test: its test scenes chose the checkpoint of {name}.")
        if run.latest < metadata.steps:
            notices.append(f"Unfinished: {name} is at step {run.latest} of {metadata.steps}.")
        if metadata.init:
            notices.append(f"{name} was fine-tuned from {metadata.init['name']}.")
        if metadata.has_unknown_scenes:
            notices.append(f"{name} has imported weights, so what it has seen is unknown.")
        if track and metadata.track not in ("", track):
            notices.append(f"{name} learned from the images of {metadata.track}, not of {track}.")
    if missing := missing_folds(model):
        notices.append(f"Without fold {', '.join(missing)} of {workdir_of(model).name}.")
    return notices


def _fold_settings(run: Run, free_keys: Collection[str]) -> dict[str, Any]:
    config = run.metadata.config
    scenes = {cube_hash for split in run.metadata.scenes.values() for cube_hash in split}
    division = {"seed": config["seed"], "data.seed": config["data"]["seed"], "their data": scenes}
    return settings_of(run, free_keys) | division


def _recipe(run: Run, free_keys: Collection[str]) -> list[Any]:
    """Return all that shaped a run but its seed."""
    metadata = run.metadata
    return [
        settings_of(run, free_keys),
        {kind: part | {"file": None} for kind, part in metadata.parts.items()},
        metadata.init and metadata.init["hash"],
        [metadata.scenes, metadata.earlier_steps, metadata.microbatch, run.latest],
        metadata.imported,
    ]
