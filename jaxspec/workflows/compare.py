"""The report of training runs."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.evaluation.runs import comparison, group_runs
from jaxspec.evaluation.scenes import Scoring, describe_scoring, score_scenes
from jaxspec.models.folder import load_alike
from jaxspec.report import runs as pages
from jaxspec.training.config import FREE_KEYS
from jaxspec.training.journal import read_journal
from jaxspec.workflows.scene_data import held_out_scenes


def compare(
    workdirs: Sequence[Path],
    data: str | Path | None = None,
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
) -> tuple[pd.DataFrame, list[str], dict[str, str], str]:
    """Return the table, the notices, the figures and the page of some runs.

    ``scene`` names the one for the error maps, by default the first, and ``points`` are the
    columns and rows of its spectra. The rest is as for `jaxspec.workflows.evaluate.evaluate`.
    """
    runs = load_alike(workdirs)
    about = [run.description for run in runs]
    scoring = Scoring.of(about[0].config["scoring"], peak, flip, border)
    files = {"white": white, "wavelengths": wavelengths, "track": track}
    scenes, seen = held_out_scenes(about, data, files, cache, allow_seen)
    shown = _choose(scenes, scene, points)
    groups = group_runs(workdirs, runs, FREE_KEYS)
    teams = [[run.model for run in group.runs] for group in groups]
    alone = [[model] for team in teams for model in team]
    scores = iter(score_scenes([*alone, *teams], scenes, scoring))
    each = [list(islice(scores, len(team))) for team in teams]
    table = comparison(groups, each, list(scores), shown.size)

    curves = {group.name: list(map(read_journal, group.folders)) for group in groups}
    notices = [
        f"{describe_scoring(scenes, scoring)}.",
        f"PSNR in dB with a peak of {peak:g}; SAM in degrees. Multiply-adds are of convolutions "
        f"and matrix products, for one pass over {shown.size[1]}x{shown.size[0]} pixels.",
    ]
    for folder, run in zip(workdirs, runs, strict=True):
        if run.latest < run.description.steps:
            notices.append(
                f"Unfinished: {folder} is at step {run.latest} of {run.description.steps}."
            )
        if run.description.synthetic and data:
            notices.append(f"{folder} learned from synthetic scenes only.")
    if seen:
        notices.append(f"Not a fair test: a model has seen {len(seen)} of these scenes.")
    picture, truth = shown.open()
    cubes = {g.name: scoring.predict(g.runs[0].model, picture) for g in groups}
    points = points or pages.typical_points(truth)
    figures = pages.draw_figures(curves, picture, truth, cubes, points, shown.synthetic)
    return table, notices, figures, pages.build_page(table, figures, notices, shown.name)


def _choose(scenes: Sequence[Scene], name: str | None, points: Sequence[pages.Point]) -> Scene:
    scene = next((scene for scene in scenes if name in (None, scene.name)), None)
    if scene is None:
        names = ", ".join(scene.name for scene in scenes[:8])
        raise InputError(f"no scored scene is called {name}; --scene takes one such as {names}")
    height, width = scene.size
    for x, y in points:
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"--point {x},{y} is outside {scene.name}, which is {width}x{height}")
    return scene
