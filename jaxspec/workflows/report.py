"""Write the figures and tables of a grid, or of training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.models.base import Model
from jaxspec.models.store import holds_grid
from jaxspec.report import study as pages
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.workdir import REPORT
from jaxspec.study.findings import analyse
from jaxspec.study.loading import Study, load_study

_Contents = tuple[dict[str, pd.DataFrame], list[str], dict[str, str], str]
"""The tables, the notices, each figure's SVG, and the page."""


@dataclass(frozen=True)
class Report:
    """A written page, and all that it shows."""

    page: Path
    tables: dict[str, pd.DataFrame]
    notices: list[str]
    """What a reader must know: that shards are missing, say, or that readings are simulated."""


def report(
    workdirs: str | Path | Model | Sequence[str | Path | Model],
    out: str | Path | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Analyse whatever a grid has finished, or compare training runs.

    Args:
        workdirs: A grid's workdir, those of its shards, or those of any runs of ``train``, which
            may also be given as their `Model`s.
        out: The page; by default ``report.html`` in the first workdir, which is always renewed.
        figures: A folder for each figure as SVG.
        overwrite: Replace ``out`` and the figures.
        options: For training runs, ``data`` and the other options of `evaluate`. Also ``scene``,
            the one for the error maps, and ``points``, the ``(x, y)`` of its spectra.

    Returns:
        The ``page``, its ``tables`` as DataFrames, and its ``notices``.

    Example:
        >>> _ = api.train(api.load_config("configs/polynomial.py", {"batch_size": 2000}), "run")
        >>> list(api.report("run").tables["models"].index)
        ['run']
    """
    listed = [workdirs] if isinstance(workdirs, str | Path | Model) else workdirs
    given = [one if isinstance(one, Model) else Path(one) for one in listed]
    folders = [_folder(one) for one in given]
    page = Path(out) if out else folders[0] / REPORT
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, but is {page}")
    check_replaceable(page, overwrite or not out)
    if not holds_grid(folders[0]):
        tables, notices, drawn, html = _of_runs(given, **options)
    elif options:
        raise InputError(f"{min(options)} goes only with the workdirs of train, not with a grid")
    else:
        tables, notices, drawn, html = _of_a_grid(folders)
    texts = {Path(figures, f"{name}.svg"): svg for name, svg in drawn.items()} if figures else {}
    for path in texts:
        check_replaceable(path, overwrite)
    texts[page] = html
    for path, text in texts.items():
        with atomic_path(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return Report(page, tables, notices)


def _folder(workdir: Path | Model) -> Path:
    if isinstance(workdir, Path):
        return workdir
    if workdir.run is None:
        raise InputError(f"{workdir.name} is not from train; score it with evaluate")
    return workdir.run.folder


def _of_runs(runs: Sequence[Path | Model], **options: Any) -> _Contents:
    # Flax takes a second to import, which a grid need not wait for.
    from jaxspec.report.runs import build_page
    from jaxspec.workflows.compare import compare

    sections = compare(runs, **options)
    notices: list[str] = []
    drawn: dict[str, str] = {}
    for number, section in enumerate(sections, 1):
        start, end = (f"Task {number}: ", f"-{number}") if len(sections) > 1 else ("", "")
        notices += [start + notice for notice in (f"{section.task}.", *section.notices)]
        drawn |= {name + end: svg for name, svg in section.figures.items()}
    table = pd.concat(one.table.assign(task=number) for number, one in enumerate(sections, 1))
    return {"models": table}, notices, drawn, build_page(sections)


def _of_a_grid(paths: Sequence[Path]) -> _Contents:
    study = load_study(paths)
    tables, notices = analyse(study), _notices(study)
    drawn = pages.draw_figures(tables, study.results, study.config["analysis"]["criterion"])
    html = pages.build_page(tables, drawn, study.results, study.config, notices)
    return tables, notices, {f"figure-{number}": svg for number, svg in drawn.items()}, html


def _notices(study: Study) -> list[str]:
    notices, finished = [], study.plan.finished
    if not finished.all():
        shards = study.unfinished_shards()
        noun = "shards" if len(shards) > 1 else "shard"
        where = "" if shards == ["0/1"] else f", of {noun} {', '.join(shards)}"
        notices.append(
            f"Incomplete: {(~finished).sum():,} of {len(finished):,} cells are unfinished{where}. "
            "Every figure and verdict may change when they are done."
        )
    if study.results.simulated.any():
        notices.append("The cameras' readings are simulated from the spectra, not photographed.")
    return notices
