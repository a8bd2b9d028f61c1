"""Write a grid's figures, tables and verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.report import study as pages
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.study.findings import analyse
from jaxspec.study.loading import Study, load_study
from jaxspec.study.store import REPORT


@dataclass(frozen=True)
class Report:
    """A written page, and all that it shows."""

    page: Path
    tables: dict[str, pd.DataFrame]
    notices: list[str]
    """What a reader must know: that shards are missing, or that readings are simulated."""


def report(
    workdirs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
) -> Report:
    """Analyse whatever a grid has finished.

    Args:
        workdirs: Its workdir, or those of its shards.
        out: The page; by default ``report.html`` in the first workdir, which is always renewed.
        figures: A folder for each figure as ``figure-N.svg``.
        overwrite: Replace ``out`` and the figures.
    """
    paths = [Path(one) for one in ([workdirs] if isinstance(workdirs, str | Path) else workdirs)]
    page = Path(out) if out else paths[0] / REPORT
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, but is {page}")
    check_replaceable(page, overwrite or not out)
    study = load_study(paths)
    tables, notices = analyse(study), _notices(study)
    drawn = pages.draw_figures(tables, study.results, study.config["analysis"]["criterion"])
    texts = {Path(figures, f"figure-{n}.svg"): svg for n, svg in drawn.items()} if figures else {}
    for path in texts:
        check_replaceable(path, overwrite)
    texts[page] = pages.build_page(tables, drawn, study.results, study.config, notices)
    for path, text in texts.items():
        with atomic_path(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return Report(page, tables, notices)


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
