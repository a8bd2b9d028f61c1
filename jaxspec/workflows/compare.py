"""The report of training runs."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.evaluation.runs import comparison, group_runs, sort_by_task
from jaxspec.evaluation.scenes import Scoring, describe_scoring, score_scenes
from jaxspec.models.folder import SavedModel, load_model
from jaxspec.report import runs as pages
from jaxspec.runs.workdir import as_paths
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.journal import read_journal
from jaxspec.workflows.scene_data import held_out_scenes

_Runs = Mapping[Path, SavedModel]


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

    ``data`` is one folder of scenes, or one for each task. ``scene`` names the one for the error
    maps, by default the first, and ``points`` are the columns and rows of its spectra. The rest is
    as for `jaxspec.workflows.evaluate.evaluate`.
    """
    tasks = sort_by_task({folder: load_model(folder) for folder in workdirs})
    files = {"white": white, "wavelengths": wavelengths, "track": track}
    tests = [
        held_out_scenes([run.description for run in runs.values()], one, files, cache, allow_seen)
        for runs, one in zip(tasks, _data_of_each(tasks, data), strict=True)
    ]
    shown = _choose([scenes for scenes, _ in tests], scene, points)
    sections = []
    for runs, (scenes, seen), one in zip(tasks, tests, shown, strict=True):
        defaults = next(iter(runs.values())).description.config["scoring"]
        scoring = Scoring.of(defaults, peak, flip, border)
        sections.append(_section(runs, scenes, seen, scoring, one, points))
    return sections


def _data_of_each(
    tasks: Sequence[_Runs], data: str | Path | Sequence[str | Path] | None
) -> Sequence[Path | None]:
    folders = as_paths(data or [])
    if len(folders) < 2:
        return [folders[0] if folders else None] * len(tasks)
    if len(folders) != len(tasks):
        firsts = ", ".join(str(next(iter(runs))) for runs in tasks)
        raise InputError(f"give --data once, or else once for the task of each of {firsts}")
    return folders


def _choose(
    tests: Sequence[Sequence[Scene]], name: str | None, points: Sequence[pages.Point]
) -> list[Scene]:
    """Return each task's scene of this name, or else its first."""
    shown = [next((one for one in scenes if one.name == name), scenes[0]) for scenes in tests]
    if name not in (None, *(scene.name for scene in shown)):
        names = ", ".join(scene.name for scene in tests[0][:8])
        raise InputError(f"no scored scene is called {name}; --scene takes one such as {names}")
    for scene in shown:
        height, width = scene.size
        for x, y in points:
            if not (0 <= x < width and 0 <= y < height):
                raise InputError(f"--point {x},{y} is outside {scene.name}, of {width}x{height}")
    return shown


def _section(
    runs: _Runs,
    scenes: Sequence[Scene],
    seen: Sequence[str],
    scoring: Scoring,
    shown: Scene,
    points: Sequence[pages.Point],
) -> pages.Section:
    groups = group_runs(runs, FREE_KEYS)
    teams = [[run.model for run in group.runs] for group in groups]
    alone = [[model] for team in teams for model in team]
    scores = iter(score_scenes([*alone, *teams], scenes, scoring))
    each = [list(islice(scores, len(team))) for team in teams]
    table = comparison(groups, each, list(scores), shown.size)

    curves = {group.name: list(map(read_journal, group.folders)) for group in groups}
    picture, truth = shown.open()
    cubes = {group.name: scoring.predict(group.runs[0].model, picture) for group in groups}
    points = points or pages.typical_points(truth)
    figures = pages.draw_figures(curves, picture, truth, cubes, points, shown.synthetic)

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
