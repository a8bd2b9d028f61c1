"""Which runs and saved cubes a report compares, and on which scenes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxspec.datasets.layout import Data
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError, refuse_all
from jaxspec.evaluation.runs import choose_scoring, missing_folds, pool_folds, runs_of, workdir_of
from jaxspec.evaluation.saved_cubes import SavedCubes
from jaxspec.models.base import Model
from jaxspec.models.ensemble import mismatch
from jaxspec.models.store import UnsavedError, load_members
from jaxspec.models.trained import TrainedModel
from jaxspec.report import runs as pages
from jaxspec.runs.nesting import workdirs_below
from jaxspec.runs.records import METADATA
from jaxspec.runs.workdir import REPORT, REPORT_TABLES
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.defaults import protocol_config
from jaxspec.workflows.compare_task import Task, compare_task
from jaxspec.workflows.scene_data import Settings, held_out_scenes
from jaxspec.workflows.score import predicted_scenes


def compare(
    workdirs: Sequence[Path | Model],
    data: Data | Sequence[str | Path] | None = None,
    scene: str | None = None,
    points: Sequence[pages.Point] = (),
    cache: str | Path | None = None,
    allow_seen: bool = False,
    peak: float = 1.0,
    flip: bool | None = None,
    border: int | None = None,
    white: float | None = None,
    wavelengths: tuple[float, float, float] | None = None,
    track: str | None = None,
    tile: int | None = None,
    dataset: str | None = None,
    variable: str | None = None,
    clip: float | None = None,
    rmse_scale: float | None = None,
    protocol: str | None = None,
) -> list[pages.Section]:
    """Return a section for each task among some runs: each kind of RGB and set of bands.

    ``data`` is scenes, or several folders of them to choose from. ``scene`` names the one for the
    error maps, by default the first, and ``points`` are the columns and rows of its spectra. The
    rest is as for `jaxspec.workflows.evaluate.evaluate`.
    """
    models, saved, notices = _load(workdirs)
    stated = {"white": white, "wavelengths": wavelengths, "track": track, "name": dataset}
    stated["variable"] = variable
    choices: list[Any] = [data]
    if isinstance(data, list | tuple) and all(isinstance(one, str | Path) for one in data):
        choices = list(data) or [None]
    tasks = [
        _find_test(part, choices, stated, cache, allow_seen)
        for alike in _by_task(models)
        for part in (_by_test_scenes(alike) if len(choices) > 1 else [alike])
    ]
    if not tasks:
        if len(choices) > 1:
            raise InputError("to compare saved cubes alone, give one --data")
        given = {key: value for key, value in stated.items() if value is not None}
        settings = protocol_config(protocol).data.to_dict() | given
        scenes, remarks = predicted_scenes(saved, choices[0], settings, cache)
        tasks, notices = [Task([], [], scenes, [])], notices + remarks
    for cubes in saved:
        # Saved cubes do not say which images they came from, so they join each task that they can.
        complete = [task for task in tasks if len(cubes.match(task.scenes)) == len(task.scenes)]
        for task in complete or tasks[:1]:
            task.saved.append(cubes)
    chosen = {"peak": peak, "flip": flip, "border": border, "tile": tile}
    chosen |= {"clip": clip, "rmse_scale": rmse_scale}
    sections = []
    usual = protocol_config(protocol).scoring.to_dict() if protocol else None
    for task, shown in zip(tasks, _choose(tasks, scene, points), strict=True):
        scoring, remarks = choose_scoring(task.models, usual, **chosen)
        sections.append(compare_task(task, scoring, shown, points))
        sections[-1].notices.extend(remarks)
    sections[0].notices.extend(notices)
    return sections


def _load(given: Sequence[Path | Model]) -> tuple[list[Model], list[SavedCubes], list[str]]:
    """Open the runs and the saved cubes, and name what has only just begun, as in a sweep."""
    runs: list[Model] = []
    saved, unsaved = [], []
    for one in (found for folder in given for found in _expanded(folder)):
        try:
            if isinstance(one, Path) and (cubes := _saved_cubes(one)):
                saved.append(cubes)
            else:
                runs += load_members(one)
        except UnsavedError as error:
            unsaved.append((one, error))
    if not runs and not saved:
        raise unsaved[-1][1] if unsaved else InputError(f"{given[0]} is not a model folder")
    for model in runs:
        if not isinstance(model, TrainedModel) or not model.run:
            raise InputError(f"{model.name} is not from train; score it with evaluate")
    folders = [runs_of(model)[0].folder for model in runs] + [cubes.path for cubes in saved]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("a model is named twice")
    notices = [f"Left out: {workdir} has no checkpoint yet." for workdir, _ in unsaved]
    models = pool_folds(runs, FREE_KEYS)
    # Without all its folds, a cross-validation cannot be scored on the scenes of the others.
    if any(not missing_folds(model) for model in models):
        notices += [
            f"Left out: {workdir_of(model)} lacks fold {', '.join(missing_folds(model))}."
            for model in models
            if missing_folds(model)
        ]
        models = [model for model in models if not missing_folds(model)]
    return models, saved, notices


def _expanded(given: Path | Model) -> Sequence[Path | Model]:
    if isinstance(given, Model):
        return [given]
    # A shell's SWEEP/* also names the sweep's report and logs.
    is_output = given.name in (REPORT, REPORT_TABLES) or given.match("slurm-*.txt")
    return [] if is_output else workdirs_below(given) or [given]


def _saved_cubes(folder: Path) -> SavedCubes | None:
    """Return the cubes in a folder that is no model, if it has any."""
    if not folder.is_dir() or (folder / METADATA).exists():
        return None
    try:
        return SavedCubes(folder)
    except InputError as error:
        raise InputError(f"{folder} is not a model folder, and {error}") from None


def _by_task(models: list[Model]) -> list[list[Model]]:
    """Divide models, in the order given, into those that give the same from the same input."""
    tasks: list[list[Model]] = []
    for model in models:
        for task in tasks:
            if not any(mismatch(model.members[0], other.members[0]) for other in task):
                task.append(model)
                break
        else:
            tasks.append([model])
    return tasks


def _by_test_scenes(models: list[Model]) -> list[list[Model]]:
    parts: dict[frozenset[str], list[Model]] = defaultdict(list)
    for model in models:
        parts[_own_test(model)].append(model)
    # An imported model has no test scenes of its own, and is scored beside the others.
    free = parts.pop(frozenset(), []) if len(parts) > 1 else []
    return [part + free for part in parts.values()]


def _own_test(model: Model) -> frozenset[str]:
    return frozenset(key for run in runs_of(model) for key in run.metadata.scenes["test"])


def _find_test(
    models: list[Model],
    choices: Sequence[Data | None],
    stated: Settings,
    cache: str | Path | None,
    allow_seen: bool,
) -> Task:
    """Take the data that holds the models' own test scenes, or else the first that suits them."""
    suitable, refusals = [], []
    own = frozenset().union(*map(_own_test, models))
    for data in choices:
        try:
            task = Task(models, [], *held_out_scenes(models, data, stated, cache, allow_seen))
        except InputError as error:
            where = f" on {data}" if isinstance(data, str | Path) else ""
            others = " and others" if models[1:] else ""
            refusals.append(f"{models[0].members[0].name}{others}{where}: {error}")
            continue
        if any(scene.cube_hash in own for scene in task.scenes):
            return task
        suitable.append(task)
    if not suitable:
        refuse_all(refusals, "" if choices[0] is None else "; --data may be given several times")
    return suitable[0]


def _choose(tasks: Sequence[Task], name: str | None, points: Sequence[pages.Point]) -> list[Scene]:
    """Return each task's scene of this name, or else its first."""
    shown = [next((s for s in task.scenes if s.name == name), task.scenes[0]) for task in tasks]
    if name not in (None, *(scene.name for scene in shown)):
        names = ", ".join(scene.name for scene in tasks[0].scenes[:8])
        raise InputError(f"no scored scene is called {name}; --scene takes one such as {names}")
    for scene in shown:
        height, width = scene.size
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise InputError(f"--point {x},{y} is outside {scene.name}, of {width}x{height}")
    return shown
