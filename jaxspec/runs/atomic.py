"""Outputs that appear whole or not at all."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from jaxspec.errors import InputError

TEMPORARY_PREFIX = ".draft-"
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which takes the place of ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{uuid4().hex}{path.suffix}")
    try:
        with writing_to(path):
            yield temporary
            _flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_files(folder: Path, last: str) -> Iterator[Path]:
    """Yield a temporary folder, whose contents move into ``folder`` only if the block succeeds.

    Other contents of ``folder`` stay. The entry ``last``, which marks the others as whole, is
    absent while they are replaced. If that is interrupted, all is put back as it was.
    """
    is_new, work = not folder.exists(), folder / f"{TEMPORARY_PREFIX}{uuid4().hex}"
    new, old, moved = work / "new", work / "old", []
    try:
        with writing_to(folder / last):
            new.mkdir(parents=True)
            old.mkdir()
            yield new
            for file in filter(Path.is_file, new.rglob("*")):
                _flush(file)
        names = sorted((entry.name for entry in new.iterdir()), key=last.__eq__)
        moves = [(folder / name, old / name) for name in names[::-1] if (folder / name).exists()]
        for source, target in [*moves, *((new / name, folder / name) for name in names)]:
            moved.append((source, target))
            source.rename(target)
        moved = []
    finally:
        for source, target in moved[::-1]:
            if not source.exists():
                target.rename(source)
        shutil.rmtree(work, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # It holds the output, unless that failed.
                folder.rmdir()


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON atomically."""
    with atomic_path(path) as temporary:
        temporary.write_text(
            json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8"
        )


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Refuse to replace a folder, or to replace a file unless asked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name or pass --overwrite")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a failed write as an `OSError` of the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno and TEMPORARY_PREFIX in str(error.filename or TEMPORARY_PREFIX):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    except Exception as error:
        # Orbax and h5py tell of a full disk in the words of some other error.
        for number in FULL_DISK:
            if os.strerror(number) in f"{error} {error.__cause__} {error.__context__}":
                raise OSError(number, os.strerror(number), str(path)) from error
        raise


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
