"""Outputs that appear whole or not at all."""

import errno
import json
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from jaxspec.errors import InputError

TEMPORARY_PREFIX = ".draft-"
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# Marks a temporary folder as complete, and names its last entry.
_READY = "ready"

_Version = tuple[int, int] | None
# For each thread, the version of each output when a command found that it might write it.
_expected = threading.local()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which takes the place of ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{uuid4().hex}{path.suffix}")
    try:
        with writing_to(path):
            yield temporary
            _flush(temporary)
        with _committing(path):
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_files(folder: Path, last: str) -> Iterator[Path]:
    """Yield a temporary folder, whose contents move into ``folder`` only if the block succeeds.

    Other contents of ``folder`` stay. The entry ``last``, which marks the others as whole, is
    absent while they are replaced. If that is interrupted, all is put back as it was. If the
    process is killed, `finish_interrupted` completes it.
    """
    is_new, work = not folder.exists(), folder / f"{TEMPORARY_PREFIX}{uuid4().hex}"
    try:
        with writing_to(folder / last):
            (work / "new").mkdir(parents=True)
            (work / "old").mkdir()
            yield work / "new"
            flush_folder(work / "new")
        with _committing(folder / last):
            try:
                (work / _READY).write_bytes(os.fsencode(last))
                _exchange(work, folder, last)
            finally:
                (work / _READY).unlink(missing_ok=True)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # It holds the output, unless that failed.
                folder.rmdir()


def finish_interrupted(last: Path) -> None:
    """If an output of `atomic_files` lacks its last entry, finish what a kill left of its moves."""
    if last.exists() or not last.parent.is_dir():
        return
    # A living process has the mark only while it holds the folder.
    with _holding(last.parent):
        for mark in last.parent.glob(f"{TEMPORARY_PREFIX}*/{_READY}"):
            if os.fsdecode(mark.read_bytes()) == last.name and not last.exists():
                _exchange(mark.parent, last.parent, last.name)
                shutil.rmtree(mark.parent)


def expect_unchanged(path: Path) -> None:
    """Make the next atomic write of ``path`` fail if another command writes it first."""
    vars(_expected)[str(path.resolve())] = _version(path)


def flush_folder(folder: Path) -> None:
    """Wait until every file in a folder is on the disk."""
    for file in filter(Path.is_file, folder.rglob("*")):
        _flush(file)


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
    expect_unchanged(path)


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


def _exchange(work: Path, folder: Path, last: str) -> None:
    new, old, moved = work / "new", work / "old", []
    names = sorted((entry.name for entry in new.iterdir()), key=last.__eq__)
    moves = [(folder / name, old / name) for name in names[::-1] if (folder / name).exists()]
    try:
        for source, target in [*moves, *((new / name, folder / name) for name in names)]:
            moved.append((source, target))
            source.rename(target)
        moved = []
    finally:
        for source, target in moved[::-1]:
            if not source.exists():
                target.rename(source)


@contextmanager
def _committing(path: Path) -> Iterator[None]:
    with _holding(path.parent):
        now = _version(path)
        if vars(_expected).pop(str(path.resolve()), now) != now and now is not None:
            raise InputError(
                f"another command has written {path} meanwhile, and that is kept; run this again "
                "with another name"
            )
        yield


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    """Take turns with other processes, by a lock on the folder itself, which leaves no file."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network file systems have no such lock.
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _version(path: Path) -> _Version:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
