"""Write the figures and tables of a grid, or of training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.models.description import DESCRIPTION, distinct_folders
from jaxspec.report import study as pages
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.workdir import REPORT, as_paths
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
    workdirs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Analyse whatever a grid has finished, or compare training runs.

    Args:
        workdirs: A grid's workdir, those of its shards, or those of any runs of ``train``.
        out: The page; by default ``report.html`` in the first workdir, which is always renewed.
        figures: A folder for each figure as SVG.
        overwrite: Replace ``out`` and the figures.
        options: For training runs, those of `jaxspec.workflows.compare.compare`, such as ``data``.
    """
    paths = as_paths(workdirs)
    page = Path(out) if out else paths[0] / REPORT
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, but is {page}")
    check_replaceable(page, overwrite or not out)
    build = _of_runs if (paths[0] / DESCRIPTION).exists() else _of_a_grid
    tables, notices, drawn, html = build(paths, **options)
    texts = {Path(figures, f"{name}.svg"): svg for name, svg in drawn.items()} if figures else {}
    for path in texts:
        check_replaceable(path, overwrite)
    texts[page] = html
    for path, text in texts.items():
        with atomic_path(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return Report(page, tables, notices)


def _of_runs(paths: Sequence[Path], **options: Any) -> _Contents:
    # Flax takes a second to import, which a grid need not wait for.
    from jaxspec.report.runs import build_page
    from jaxspec.workflows.compare import compare

    sections = compare(distinct_folders(paths), **options)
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
        where = (
            "" if shards == ["0/1"] else f", of shard{'s' * (len(shards) > 1)} {', '.join(shards)}"
        )
        notices.append(
            f"Incomplete: {(~finished).sum():,} of {len(finished):,} cells are missing{where}. "
            "Every figure and verdict may change when they are done."
        )
    if study.results.simulated.any():
        notices.append("The cameras' readings are simulated from the spectra, not photographed.")
    return notices
