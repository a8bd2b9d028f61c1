"""A run's folder: used by one process at a time, and by one choice of settings and data."""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxspec.errors import InputError
from jaxspec.runs.atomic import DRAFT_PREFIX, write_json

FORMAT_VERSION = 1

_RECORD = "run.json"
_LOCK = ".lock"
_LIBRARIES = ("jaxspec", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "colour-science")
_CURE = "use another --workdir, or pass --overwrite to discard that run"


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
    """
    if path.is_file():
        raise InputError(f"the workdir {path} is a file; give --workdir a folder")
    path.mkdir(parents=True, exist_ok=True)
    if not (path / _RECORD).exists() and (taken := [n for n in outputs if (path / n).exists()]):
        raise InputError(f"{path / taken[0]} is not from a jaxspec run; use another --workdir")
    try:
        lock = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {path}; wait, or use another --workdir") from None
    with lock:
        record = {
            "format_version": FORMAT_VERSION,
            "command": command,
            "config": json.loads(json.dumps(config)),
            "data": dict(data),
            "libraries": library_versions(),
        }
        if (path / _RECORD).exists():
            saved = read_record(path / _RECORD)
            if saved["command"] != command:
                raise InputError(f"{path} holds a {saved['command']} run; use another --workdir")
            if overwrite:
                _delete([path / name for name in outputs])
            else:
                _refuse_changes(path, saved, record, free_keys)
        _delete(list(path.glob(f"{DRAFT_PREFIX}*")))
        write_json(path / _RECORD, record)
        yield


def read_record(path: Path) -> dict[str, Any]:
    """Read one of jaxspec's versioned JSON files."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by jaxspec") from error
    if newer:
        raise InputError(f"{path} has format version {record['format_version']}; upgrade jaxspec")
    return record


def library_versions() -> dict[str, str]:
    """Return the versions of the libraries that can affect a result."""
    return {name: version(name) for name in _LIBRARIES}


def _refuse_changes(
    path: Path, saved: dict[str, Any], wanted: dict[str, Any], free_keys: Collection[str]
) -> None:
    old, new = _flatten(saved["config"]), _flatten(wanted["config"])
    if keys := [key for key in _differences(old, new) if key not in free_keys]:
        changes = [f"{key} was {old.get(key)} and is now {new.get(key)}" for key in keys]
        raise InputError(f"{path} holds a run with other settings: {_first_few(changes)}; {_CURE}")
    old, new = saved["data"], wanted["data"]
    if names := _differences(old, new):
        changes = [
            f"{name} {'is new' if name not in old else 'is gone' if name not in new else 'differs'}"
            for name in names
        ]
        raise InputError(f"{path} holds a run on other data: {_first_few(changes)}; {_CURE}")


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_branch = isinstance(value, Mapping)
        flat |= _flatten(value, f"{prefix}{key}.") if is_branch else {prefix + key: value}
    return flat


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def _first_few(items: list[str], limit: int = 4) -> str:
    rest = f" (and {len(items) - limit} more)" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
