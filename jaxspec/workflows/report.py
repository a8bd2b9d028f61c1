"""Write the figures and tables of a grid, or of training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.models.base import Model
from jaxspec.models.store import holds_grid
from jaxspec.report import study as pages
from jaxspec.report.columns import align
from jaxspec.report.tables import as_csv, as_latex, plain_rows
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.workdir import REPORT, TABLES_ENDING
from jaxspec.study.findings import analyse
from jaxspec.study.loading import Study, load_study


class _Contents(NamedTuple):
    tables: dict[str, pd.DataFrame]
    notices: list[str]
    figures: dict[str, str]
    """Each one's SVG."""
    page: str
    latex: dict[str, str]
    text: str = ""


@dataclass(frozen=True)
class Report:
    """A written page, and all that it shows."""

    page: Path
    tables: dict[str, pd.DataFrame]
    notices: list[str]
    """What a reader must know: that shards are missing, say, or that readings are simulated."""
    tables_folder: Path
    """Holds each table as CSV, and as LaTeX those that a paper would print."""
    text: str
    """For training runs, the comparison as it is printed."""


def report(
    workdirs: str | Path | Model | Sequence[str | Path | Model],
    out: str | Path | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Analyse whatever a grid has finished, or compare training runs.

    Args:
        workdirs: A grid's workdir, those of its shards, or those of any runs of ``train`` or
            ``import``, which may also be given as their `Model`s. A sweep's folder stands for its
            runs, and a folder of cubes is scored as by `score`.
        out: The page; by default ``report.html`` in the first workdir, which is always renewed.
            The tables of ``NAME.html`` go into the folder ``NAME-tables``.
        figures: A folder for each figure as SVG.
        overwrite: Replace ``out``, its tables and the figures.
        options: For training runs, ``data`` and the other options of `evaluate`. Also ``scene``,
            the one for the error maps, and ``points``, the ``(x, y)`` of its spectra.

    Returns:
        The ``page``, its ``tables`` as DataFrames, their ``tables_folder``, and its ``notices``.

    Example:
        >>> _ = api.train(api.load_config("configs/polynomial.py", {"batch_size": 2000}), "run")
        >>> list(api.report("run").tables["models"].index)
        ['polynomial', 'affine baseline']
    """
    listed = [workdirs] if isinstance(workdirs, str | Path | Model) else workdirs
    given = [one if isinstance(one, Model) else Path(one) for one in listed]
    folders = [_folder(one) for one in given]
    page = Path(out) if out else folders[0] / REPORT
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, but is {page}")
    check_replaceable(page, overwrite or not out)
    if not holds_grid(folders[0]):
        contents = _of_runs(given, **options)
    elif options:
        raise InputError(f"{min(options)} goes only with the workdirs of train, not with a grid")
    else:
        contents = _of_a_grid(folders)
    beside = page.with_name(page.stem + TABLES_ENDING)
    tables = {beside / f"{name}.csv": as_csv(table) for name, table in contents.tables.items()}
    tables |= {beside / f"{name}.tex": latex for name, latex in contents.latex.items()}
    drawn = {Path(figures or "", f"{name}.svg"): svg for name, svg in contents.figures.items()}
    texts = tables | (drawn if figures else {})
    for path in texts:
        check_replaceable(path, overwrite or (path in tables and not out))
    texts[page] = contents.page
    for path, text in texts.items():
        with atomic_path(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return Report(page, contents.tables, contents.notices, beside, contents.text)


def _folder(workdir: Path | Model) -> Path:
    if isinstance(workdir, Path):
        return workdir
    run = workdir.members[0].run
    if run is None:
        raise InputError(f"{workdir.name} is not from train; score it with evaluate")
    return run.workdir


def _of_runs(runs: Sequence[Path | Model], **options: Any) -> _Contents:
    # Flax takes a second to import, which a grid need not wait for.
    from jaxspec.report.run_table import latex_table, table_rows
    from jaxspec.report.runs import build_page
    from jaxspec.workflows.compare import compare

    sections = compare(runs, **options)
    notices: list[str] = []
    drawn: dict[str, str] = {}
    latex, blocks = [], []
    for number, section in enumerate(sections, 1):
        start, end = (f"Task {number}: ", f"-{number}") if len(sections) > 1 else ("", "")
        own = [f"{section.task}.", *section.notices]
        notices += [start + notice for notice in own]
        drawn |= {name + end: svg for name, svg in section.figures.items()}
        latex.append(latex_table(section.tables["models"], section.scoring, own))
        blocks += [f"Task {number}"] if len(sections) > 1 else []
        blocks.append(align(table_rows(section.tables["models"], section.scoring)))
    tables = {
        name: pd.concat(
            one.tables[name].assign(task=number) for number, one in enumerate(sections, 1)
        )
        for name in sections[0].tables
    }
    page = build_page(sections)
    return _Contents(tables, notices, drawn, page, {"models": "\n".join(latex)}, "\n".join(blocks))


def _of_a_grid(paths: Sequence[Path]) -> _Contents:
    study = load_study(paths)
    tables, notices = analyse(study), _notices(study)
    drawn = pages.draw_figures(tables, study.results, study.config["analysis"]["criterion"])
    page = pages.build_page(tables, drawn, study.results, study.config, notices)
    figures = {f"figure-{number}": svg for number, svg in drawn.items()}
    latex = {
        name: as_latex(plain_rows(tables[name]), " ".join([f"{name.capitalize()}.", *notices]))
        for name in ("verdicts", "chosen")
    }
    return _Contents(tables, notices, figures, page, latex)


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
