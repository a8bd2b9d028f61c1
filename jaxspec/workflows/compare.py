"""The report of training runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError, refuse_all
from jaxspec.evaluation.runs import comparison, group_runs
from jaxspec.evaluation.scenes import Scoring, describe_scoring, score_scenes
from jaxspec.models.network_folder import SavedModel, UnsavedError, load_model, sort_by_task
from jaxspec.report import runs as pages
from jaxspec.runs.workdir import as_paths
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.metric_writer import read_metrics
from jaxspec.workflows.scene_data import Settings, held_out_scenes

_Runs = Mapping[Path, SavedModel]


class _Test(NamedTuple):
    runs: _Runs
    scenes: list[Scene]
    seen: list[str]


def compare(
    workdirs: Sequence[Path],
    data: str | Path | Sequence[str | Path] | None = None,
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
) -> list[pages.Section]:
    """Return a section for each task among some runs: each kind of RGB and set of bands.

    ``data`` is a folder of scenes, or several to choose from. ``scene`` names the one for the error
    maps, by default the first, and ``points`` are the columns and rows of its spectra. The rest is
    as for `jaxspec.workflows.evaluate.evaluate`.
    """
    runs, skipped = _load(workdirs)
    files = {"white": white, "wavelengths": wavelengths, "track": track}
    folders = as_paths(data or [])
    tests = [
        _find_test(part, folders, files, cache, allow_seen)
        for task in sort_by_task(runs)
        for part in (_by_test_scenes(task) if len(folders) > 1 else [task])
    ]
    sections = []
    for test, shown in zip(tests, _choose(tests, scene, points), strict=True):
        defaults = next(iter(test.runs.values())).description.config["scoring"]
        sections.append(_section(test, Scoring.of(defaults, peak, flip, border), shown, points))
    sections[0].notices.extend(skipped)
    return sections


def _load(workdirs: Sequence[Path]) -> tuple[_Runs, list[str]]:
    """Open the runs, and name those that have only just begun, as in a sweep."""
    runs, skipped = {}, []
    for folder in workdirs:
        try:
            runs[folder] = load_model(folder)
        except UnsavedError:
            if not runs and folder == workdirs[-1]:
                raise
            skipped.append(f"Left out: {folder} has no checkpoint yet.")
    return runs, skipped


def _by_test_scenes(runs: _Runs) -> list[_Runs]:
    parts: dict[frozenset[str], dict[Path, SavedModel]] = defaultdict(dict)
    for folder, run in runs.items():
        parts[frozenset(run.description.scenes["test"])][folder] = run
    return list(parts.values())


def _find_test(
    runs: _Runs,
    folders: Sequence[Path],
    files: Settings,
    cache: str | Path | None,
    allow_seen: bool,
) -> _Test:
    """Take the folder that holds the runs' own test scenes, or else the first that suits them."""
    about, suitable, refusals = [run.description for run in runs.values()], [], []
    for folder in [*folders] or (None,):
        try:
            suitable.append(_Test(runs, *held_out_scenes(about, folder, files, cache, allow_seen)))
        except InputError as error:
            refusals.append(f"{next(iter(runs))}{f' on {folder}' if folder else ''}: {error}")
            continue
        if any(scene.cube_hash in about[0].scenes["test"] for scene in suitable[-1].scenes):
            return suitable[-1]
    if not suitable:
        refuse_all(refusals, "; --data may be given several times" * bool(folders))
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
    teams = [[run.model for run in group.runs] for group in groups]
    alone = [[model] for team in teams for model in team]
    scores = iter(score_scenes([*alone, *teams], scenes, scoring))
    each = [list(islice(scores, len(team))) for team in teams]
    table = comparison(groups, each, list(scores), shown.size)

    curves = {group.name: list(map(read_metrics, group.folders)) for group in groups}
    image, truth = shown.open()
    cubes = {group.name: scoring.predict(group.runs[0].model, image) for group in groups}
    points = points or pages.typical_points(truth)
    figures = pages.draw_figures(curves, image, truth, cubes, points, shown.synthetic)

    notices = [
        f"{describe_scoring(scenes, scoring)}.",
        f"PSNR in dB with a peak of {scoring.peak:g}; SAM in degrees. Multiply-adds are of "
        f"convolutions and matrix products, for one pass over {shown.size[1]}x{shown.size[0]} "
        "pixels.",
        *_cautions(runs, shown.synthetic),
    ]
    if seen:
        notices.append(f"Not a fair test: a model has seen {len(seen)} of these scenes.")
    return pages.Section(groups[0].runs[0].description.task, table, notices, figures, shown.name)


def _cautions(runs: _Runs, synthetic_test: bool) -> list[str]:
    notices = []
    for folder, run in runs.items():
        about = run.description
        if run.latest < about.steps:
            notices.append(f"Unfinished: {folder} is at step {run.latest} of {about.steps}.")
        if about.synthetic and not synthetic_test:
            notices.append(f"{folder} learned from synthetic scenes only.")
    return notices
