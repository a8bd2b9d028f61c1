"""Where decoded scenes and compiled programs are kept, and how both stay small and sound."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import platformdirs
from filelock import FileLock

from jaxspec.errors import InputError
from jaxspec.runs.atomic import write_json
from jaxspec.runs.workdir import is_held

_SIZE_VARIABLE, _DEFAULT_GB = "JAXSPEC_CACHE_GB", 50.0
_PROGRAMS_SHARE = 0.1
_LEASES = "in-use"
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}")
_UNREADABLE_PROGRAM = re.compile(r"Error reading persistent compilation cache entry for '(.+?)'")


def cache_root() -> Path:
    """Return ``$JAXSPEC_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get("JAXSPEC_CACHE") or platformdirs.user_cache_dir("jaxspec"))


class Lease:
    """Keeps some entries of a scene cache from being pruned, by any process, while it lives."""

    def __init__(self, cache: Path, entries: Collection[Path]) -> None:
        self._cache, listing = cache, cache / _LEASES / f"{uuid4().hex}.json"
        cache.mkdir(parents=True, exist_ok=True)
        # Others may read a cache that one user fills.
        self._is_ours = os.access(cache, os.W_OK)
        if not self._is_ours:
            return
        listing.parent.mkdir(exist_ok=True)
        self._lock = FileLock(listing.with_suffix(".lock"), thread_local=False)
        with self._one_at_a_time():
            self._lock.acquire()
            write_json(listing, [entry.name for entry in entries])
            for entry in filter(Path.exists, entries):
                os.utime(entry)

    def prune(self, coming: int = 0) -> None:
        """Delete the entries longest unused, until the rest and ``coming`` bytes fit."""
        if not self._is_ours:
            return
        with self._one_at_a_time():
            entries = [path for path in self._cache.iterdir() if _ENTRY_NAME.fullmatch(path.name)]
            _prune(entries, (1 - _PROGRAMS_SHARE) * _size_limit() - coming, self._in_use())

    def _one_at_a_time(self) -> FileLock:
        return FileLock(self._cache / _LEASES / "turn")

    def _in_use(self) -> set[str]:
        names: set[str] = set()
        for listing in (self._cache / _LEASES).glob("[!.]*.json"):
            if is_held(listing.with_suffix(".lock")):
                names.update(json.loads(listing.read_bytes()))
            else:
                listing.unlink()
                listing.with_suffix(".lock").unlink(missing_ok=True)
        return names


def tend_programs(folder: Path) -> None:
    """Prune the compiled programs, and delete any that JAX later finds it cannot read."""
    _prune(folder.glob("*-cache"), _PROGRAMS_SHARE * _size_limit())
    show = warnings.showwarning

    # JAX only warns of such a program, and then never writes over it.
    def heal(message: Warning | str, *rest: Any, **named: Any) -> None:
        if found := _UNREADABLE_PROGRAM.match(str(message)):
            _prune((one for one in folder.iterdir() if one.name.startswith(f"{found[1]}-")), -1)
        else:
            show(message, *rest, **named)

    if show.__name__ != heal.__name__:
        warnings.showwarning = heal


def _size_limit() -> float:
    given = os.environ.get(_SIZE_VARIABLE) or _DEFAULT_GB
    with suppress(ValueError):
        if float(given) >= 0:
            return 1e9 * float(given)
    raise InputError(f"{_SIZE_VARIABLE} must be a number of gigabytes, such as 20, not {given!r}")


def _prune(entries: Iterable[Path], limit: float, kept: Collection[str] = ()) -> None:
    """Delete files or folders, the longest unused first, until the rest take ``limit`` bytes."""
    found = []
    for entry in entries:
        with suppress(FileNotFoundError):  # Another process is pruning or writing too.
            files, status = entry.iterdir() if entry.is_dir() else [entry], entry.stat()
            # Listing a folder counts as reading it.
            used = status.st_mtime if entry.is_dir() else max(status.st_mtime, status.st_atime)
            found.append((used, sum(file.stat().st_size for file in files), entry))
    total = sum(size for _, size, _ in found)
    for _, size, entry in sorted(found):
        if total > limit and entry.name not in kept:
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink(missing_ok=True)
            total -= size
