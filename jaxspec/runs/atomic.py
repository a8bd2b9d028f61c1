"""Outputs that appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from jaxspec.errors import InputError

DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, last: str) -> Iterator[Path]:
    """Yield an empty draft, whose contents move into ``path`` only if the block succeeds.

    Other contents of ``path`` stay. The entry ``last``, which marks the folder as whole, is absent
    while the others are replaced.
    """
    path = path.resolve()
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid4().hex}")
    draft.mkdir(parents=True)
    try:
        yield draft
        path.mkdir(exist_ok=True)
        (path / last).unlink(missing_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
            if entry.is_dir() and (path / entry.name).exists():
                shutil.rmtree(path / entry.name)
            shutil.move(entry, path / entry.name)
    finally:
        shutil.rmtree(draft)


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON atomically."""
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Refuse to replace a folder, or to replace a file unless asked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name or pass --overwrite")
