"""A run's folder: used by one run at a time, and by one choice of settings and data."""

import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from jaxspec.errors import InputError
from jaxspec.runs.atomic import TEMPORARY_PREFIX, write_json
from jaxspec.runs.records import FORMAT_VERSION, library_versions, read_record, refuse_changes

REPORT = "report.html"
TABLES_ENDING = "-tables"
REPORT_TABLES = f"report{TABLES_ENDING}"
START_AGAIN = "use another --workdir, or pass --overwrite to discard that run"

GrowthCheck = Callable[[dict[str, Any], dict[str, Any]], None]
"""Given the saved and the wanted ``config`` and ``data``, refuses all but an extension."""

_RECORD = "run.json"
_LOCK = ".lock"


@contextmanager
def claim_workdir(
    path: Path,
    *,
    command: str,
    config: Mapping[str, Any],
    data: Mapping[str, str],
    free_keys: Collection[str],
    outputs: Collection[str],
    overwrite: bool,
    shard: tuple[int, int] = (0, 1),
    own: Callable[[], list[Path]] | None = None,
    check_growth: GrowthCheck | None = None,
) -> Iterator[None]:
    """Lock ``path`` for a new run, or for the continuation of the same one.

    Args:
        path: The folder, which is made if need be.
        command: The kind of run.
        config: Its settings.
        data: A content hash for each named piece of its data.
        free_keys: Dotted keys of the settings that do not affect the result, and so may change.
        outputs: What the run writes there. ``overwrite`` deletes these and nothing else.
        overwrite: Start again, whatever run of this kind the folder holds.
        shard: Which part of the run this is, and of how many. Only its other parts may be there.
        own: Lists what ``overwrite`` deletes instead, where users may add to an output folder.
        check_growth: For a run that can be extended, takes the place of the comparison of settings
            and data. It may not be extended while another of its shards is running.
    """
    if path.is_file():
        raise InputError(f"the workdir {path} is a file; give --workdir a folder")
    path.mkdir(parents=True, exist_ok=True)
    if not (path / _RECORD).exists() and (taken := [n for n in outputs if (path / n).exists()]):
        raise InputError(f"{path / taken[0]} is not from a jaxspec run; use another --workdir")
    record = {
        "format_version": FORMAT_VERSION,
        "command": command,
        **_identity(config, data),
        "libraries": library_versions(),
    }
    lock = path / f"{_LOCK}-{shard[0]}-of-{shard[1]}"
    with ExitStack() as held:
        with one_at_a_time(path):
            others = [other for other in path.glob(f"{_LOCK}-*") if is_held(other)]
            if lock in others or any(not other.name.endswith(f"-{shard[1]}") for other in others):
                raise InputError(f"another run is using {path}; wait, or use another --workdir")
            held.enter_context(FileLock(lock))
            if (path / _RECORD).exists():
                saved = read_run(path, command)
                if overwrite:
                    _delete(own() if own else [path / name for name in outputs])
                elif others:
                    cure = "another of its shards is running, so wait or use another --workdir"
                    refuse_changes(path, saved, record, free_keys, cure)
                elif check_growth:
                    check_growth(saved, record)
                else:
                    refuse_changes(path, saved, record, free_keys, START_AGAIN)
            if not others:
                _delete_temporary_files(path, outputs)
            write_json(path / _RECORD, record)
        yield


def discard_run(path: Path, command: str, outputs: Collection[str]) -> None:
    """Delete what a run has written. Other files in its workdir stay."""
    read_run(path, command)
    locks = list(path.glob(f"{_LOCK}*"))
    if any(map(is_held, locks)):
        raise InputError(f"another run is using {path}; wait, or use another --workdir")
    _delete([*(path / name for name in (*outputs, _RECORD)), *locks])
    with suppress(OSError):
        path.rmdir()


def check_resumable(
    path: Path,
    command: str,
    config: Mapping[str, Any],
    data: Mapping[str, str],
    check_growth: GrowthCheck,
) -> bool:
    """Say whether ``path`` holds this run or a part of it, and refuse one that holds another."""
    if held := (path / _RECORD).exists():
        check_growth(read_run(path, command), _identity(config, data))
    return held


def as_paths(given: str | Path | Sequence[str | Path]) -> list[Path]:
    """Return one path, or several, as a list."""
    return [Path(one) for one in ([given] if isinstance(given, str | Path) else given)]


def one_at_a_time(path: Path) -> BaseFileLock:
    """Return a lock for short work on what the shards in a workdir share."""
    return FileLock(path / _LOCK)


def read_run(path: Path, command: str) -> dict[str, Any]:
    """Return the settings and the data's hashes of the run in a workdir, if it is of this kind."""
    if not (path / _RECORD).is_file():
        raise InputError(f"{path} is not the workdir of a {command} run: it has no {_RECORD}")
    record = read_record(path / _RECORD)
    if record["command"] != command:
        raise InputError(f"{path} holds a {record['command']} run; use another workdir")
    return record


def _identity(config: Mapping[str, Any], data: Mapping[str, str]) -> dict[str, Any]:
    return {"config": json.loads(json.dumps(config)), "data": dict(data)}


def is_held(lock: Path) -> bool:
    """Say whether a living process holds a lock file."""
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _delete_temporary_files(path: Path, outputs: Collection[str]) -> None:
    """Delete what a killed run was writing, in the workdir and down to three folders below it."""
    folders = ["", *(f"{name}/{deeper}" for name in outputs for deeper in ("", "*/", "*/*/"))]
    _delete([file for folder in folders for file in path.glob(f"{folder}{TEMPORARY_PREFIX}*")])


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
