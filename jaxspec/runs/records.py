"""The versioned JSON files that describe runs and models, and how two of them differ."""

import json
import textwrap
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.runs.checksums import json_sha256

FORMAT_VERSION = 2
"""Raising it takes a migration: of configs in `read_record`, of trees in `checkpoints`, and of the
rest in `jaxspec.models.store`. The folders in tests/stored test them."""

METADATA = "model.json"
"""The file that makes a folder a model."""

_LIBRARIES = ("jaxspec", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "colour-science")
_LATER_SETTINGS = {
    "input_scaling": "half_step",
    "turns": True,
    "data.name": "",
    "data.folds": None,
    "data.fold": "",
    "data.validate_on_test": False,
    "scoring.clip": None,
    "scoring.rmse_scale": 1.0,
    "optimizer.schedule": "polynomial",
    "optimizer.final_rate": 0.0,
}
_LATER_NETWORK_SETTINGS: dict[str, dict[str, Any]] = {
    "hscnn_d": {"initialisation": "uniform", "bias": True},
    **{name: {"initialisation": "uniform"} for name in ("hscnn_r", "mstpp", "pdfn")},
}


def read_record(path: Path) -> dict[str, Any]:
    """Read one of jaxspec's versioned JSON files."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by jaxspec") from error
    if newer:
        raise InputError(f"{path} has format version {record['format_version']}; upgrade jaxspec")
    # A model's holds fitted numbers too, such as a camera's tone curves.
    if record.pop("sha256", None) not in (None, json_sha256(record)):
        raise InputError(
            f"{path} is damaged; restore it from a copy or, if you edited it, delete its sha256"
        )
    if "network" in record.get("config", ()):
        with wrap_read_errors(path, "a run's record"):
            _add_later_settings(record["config"])
    return record


def _add_later_settings(config: dict[str, Any]) -> None:
    """Give a training config each setting that came after it, at the value that it ran with."""
    for key, value in _LATER_SETTINGS.items():
        section, _, last = key.rpartition(".")
        if section != "optimizer" or section in config:
            (config[section] if section else config).setdefault(last, value)
    network = config["network"]
    network |= _LATER_NETWORK_SETTINGS.get(network["name"], {}) | network


def library_versions() -> dict[str, str]:
    """Return the versions of the libraries that can affect a result."""
    return {name: version(name) for name in _LIBRARIES}


def refuse_changes(
    path: Path,
    saved: dict[str, Any],
    wanted: dict[str, Any],
    free_keys: Collection[str],
    cure: str,
) -> None:
    """Refuse the run ``saved`` in ``path`` unless it is that ``wanted``, naming what differs."""
    old, new = flatten(saved["config"]), flatten(wanted["config"])
    if keys := [key for key in _differences(old, new) if key not in free_keys]:
        changes = [
            f"{key} was {_shown(old.get(key))} and is now {_shown(new.get(key))}" for key in keys
        ]
        raise InputError(f"{path} holds a run with other settings: {_first_few(changes)}; {cure}")
    old, new = saved["data"], wanted["data"]
    if names := _differences(old, new):
        changes = [
            f"{name} {'is new' if name not in old else 'is gone' if name not in new else 'differs'}"
            for name in names
        ]
        raise InputError(f"{path} holds a run on other data: {_first_few(changes)}; {cure}")


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_branch = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_branch else {prefix + key: value}
    return flat


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def _first_few(items: list[str], limit: int = 4) -> str:
    rest = f" (and {len(items) - limit} more)" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def _shown(value: Any) -> str:
    return textwrap.shorten(str(value), 60, placeholder=" ...")
