"""The report of training runs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.datasets.layout import Data
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError, refuse_all
from jaxspec.evaluation.runs import Group, comparison, group_runs, run_of
from jaxspec.evaluation.scenes import Scoring, score_scenes
from jaxspec.models.base import Model
from jaxspec.models.ensemble import Ensemble, mismatch
from jaxspec.models.store import UnsavedError, load_model
from jaxspec.models.trained import TrainedModel
from jaxspec.report import runs as pages
from jaxspec.spectra.containers import Cube
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.metric_writer import read_metrics
from jaxspec.workflows.scene_data import Settings, held_out_scenes

_Runs = list[TrainedModel]


class _Test(NamedTuple):
    runs: _Runs
    scenes: list[Scene]
    seen: list[str]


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
) -> list[pages.Section]:
    """Return a section for each task among some runs: each kind of RGB and set of bands.

    ``data`` is scenes, or several folders of them to choose from. ``scene`` names the one for the
    error maps, by default the first, and ``points`` are the columns and rows of its spectra. The
    rest is as for `jaxspec.workflows.evaluate.evaluate`.
    """
    runs, skipped = _load(workdirs)
    stated = {"white": white, "wavelengths": wavelengths, "track": track, "name": dataset}
    stated["variable"] = variable
    choices: list[Any] = [data]
    if isinstance(data, list | tuple) and all(isinstance(one, str | Path) for one in data):
        choices = list(data) or [None]
    tests = [
        _find_test(part, choices, stated, cache, allow_seen)
        for task in _by_task(runs)
        for part in (_by_test_scenes(task) if len(choices) > 1 else [task])
    ]
    sections = []
    for test, shown in zip(tests, _choose(tests, scene, points), strict=True):
        scoring = Scoring.of(test.runs[0], peak, flip, border, tile)
        sections.append(_section(test, scoring, shown, points))
    sections[0].notices.extend(skipped)
    return sections


def _load(workdirs: Sequence[Path | Model]) -> tuple[_Runs, list[str]]:
    """Open the runs, and name those that have only just begun, as in a sweep."""
    runs: _Runs = []
    skipped = []
    for workdir in workdirs:
        try:
            model = load_model(workdir, "native")
        except UnsavedError:
            if not runs and workdir == workdirs[-1]:
                raise
            skipped.append(f"Left out: {workdir} has no checkpoint yet.")
            continue
        if not isinstance(model, TrainedModel):
            raise InputError(f"{model.name} is not from train; score it with evaluate")
        if any(run_of(model).folder.samefile(run_of(other).folder) for other in runs):
            raise InputError("a model is named twice")
        runs.append(model)
    return runs, skipped


def _by_task(runs: _Runs) -> list[_Runs]:
    """Divide runs, in the order given, into those that give the same from the same input."""
    tasks: list[_Runs] = []
    for run in runs:
        for task in tasks:
            if not any(mismatch(run, other) for other in task):
                task.append(run)
                break
        else:
            tasks.append([run])
    return tasks


def _by_test_scenes(runs: _Runs) -> list[_Runs]:
    parts: dict[frozenset[str], _Runs] = defaultdict(list)
    for run in runs:
        parts[frozenset(run.metadata.scenes["test"])].append(run)
    return list(parts.values())


def _find_test(
    runs: _Runs,
    choices: Sequence[Data | None],
    stated: Settings,
    cache: str | Path | None,
    allow_seen: bool,
) -> _Test:
    """Take the data that holds the runs' own test scenes, or else the first that suits them."""
    suitable, refusals = [], []
    for data in choices:
        try:
            test = _Test(runs, *held_out_scenes(runs, data, stated, cache, allow_seen))
        except InputError as error:
            where = f" on {data}" if isinstance(data, str | Path) else ""
            refusals.append(f"{runs[0].name}{where}: {error}")
            continue
        if any(scene.cube_hash in runs[0].metadata.scenes["test"] for scene in test.scenes):
            return test
        suitable.append(test)
    if not suitable:
        refuse_all(refusals, "" if choices[0] is None else "; --data may be given several times")
    return suitable[0]


def _choose(tests: Sequence[_Test], name: str | None, points: Sequence[pages.Point]) -> list[Scene]:
    """Return each task's scene of this name, or else its first."""
    shown = [next((s for s in test.scenes if s.name == name), test.scenes[0]) for test in tests]
    if name not in (None, *(scene.name for scene in shown)):
        names = ", ".join(scene.name for scene in tests[0].scenes[:8])
        raise InputError(f"no scored scene is called {name}; --scene takes one such as {names}")
    for scene in shown:
        height, width = scene.size
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise InputError(f"--point {x},{y} is outside {scene.name}, of {width}x{height}")
    return shown


def _section(
    test: _Test, scoring: Scoring, shown: Scene, points: Sequence[pages.Point]
) -> pages.Section:
    runs, scenes, seen = test
    groups = group_runs(runs, FREE_KEYS)
    scored = {group.name: _with_ensemble(group) for group in groups}
    every = iter(score_scenes([one for some in scored.values() for one in some], scenes, scoring))
    scores = {name: list(islice(every, len(models))) for name, models in scored.items()}
    table = comparison(groups, scores, shown.size)

    image, truth = shown.open()
    curves, cubes = {}, {}
    for group in groups:
        curves[group.name] = [read_metrics(run_of(model).folder) for model in group.models]
        spectra = np.asarray(scoring.predict(group.models[0], image).spectra)
        cubes[group.name] = Cube(spectra, truth.wavelengths)
    points = points or pages.typical_points(truth)
    figures = pages.draw_figures(curves, image, truth, cubes, points, shown.synthetic)

    notices = [
        f"{scoring.describe(runs, scenes)}.",
        f"PSNR in dB with a peak of {scoring.peak:g}; SAM in degrees. Multiply-adds are of "
        f"convolutions and matrix products, for one pass over {shown.size[1]}x{shown.size[0]} "
        "pixels.",
        *_cautions(runs, shown.synthetic),
    ]
    if seen:
        notices.append(f"Not a fair test: a model has seen {len(seen)} of these scenes.")
    return pages.Section(runs[0].metadata.task, table, notices, figures, shown.name)


def _with_ensemble(group: Group) -> list[Model]:
    return [*group.models, Ensemble(group.models)] if group.models[1:] else [*group.models]


def _cautions(runs: _Runs, synthetic_test: bool) -> list[str]:
    notices = []
    for model in runs:
        metadata, latest = model.metadata, run_of(model).latest
        if latest < metadata.steps:
            notices.append(f"Unfinished: {model.name} is at step {latest} of {metadata.steps}.")
        if metadata.synthetic and not synthetic_test:
            notices.append(f"{model.name} learned from synthetic scenes only.")
        if metadata.init:
            notices.append(f"{model.name} was fine-tuned from {metadata.init['name']}.")
    return notices
