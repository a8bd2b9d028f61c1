"""Folders of workdirs: the folds of a cross-validation, and the runs of a sweep."""

from pathlib import Path

from jaxspec.runs.records import METADATA

_FOLD_PREFIX = "fold-"


def fold_workdir(workdir: Path, fold: str) -> Path:
    """Return where a cross-validation keeps the run that holds out a fold."""
    return workdir / f"{_FOLD_PREFIX}{fold}"


def fold_workdirs(workdir: Path) -> list[Path]:
    """Return the runs of the cross-validation in a workdir, if it holds one."""
    if (workdir / METADATA).exists():
        return []
    return sorted(path.parent for path in workdir.glob(f"{_FOLD_PREFIX}*/{METADATA}"))


def workdirs_below(folder: Path) -> list[Path]:
    """Return the runs in a folder that is no model itself: those of a sweep, or its folds."""
    if (folder / METADATA).exists():
        return []
    patterns = f"*/{METADATA}", f"*/{_FOLD_PREFIX}*/{METADATA}"
    return sorted(path.parent for pattern in patterns for path in folder.glob(pattern))
