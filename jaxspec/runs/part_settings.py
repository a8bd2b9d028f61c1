"""Which keys of a training config belong to its registered parts.

A part's keyword arguments are config keys: ``network.NAME``, ``loss_NAME``, ``optimizer.NAME`` and
``data.NAME``.
"""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.registry import DATASETS, LOSSES, NETWORKS, OPTIMIZERS, Entry, Registry
from jaxspec.runs.records import flatten


class Slot(NamedTuple):
    """A place in a config for one registered part."""

    registry: Registry
    name_key: str
    prefix: str
    """Of its settings' keys."""
    positional: int
    """How many of its arguments come first, by position."""
    supplied: tuple[str, ...] = ()
    """Its keyword arguments that jaxspec supplies."""

    def entry(self, config: Mapping[str, Any]) -> Entry | None:
        """Return the part that a config names here, if it names one."""
        name = flatten(config).get(self.name_key)
        return self.registry[name] if name else None

    def parameters(self, entry: Entry) -> dict[str, inspect.Parameter]:
        """Return a part's settings by their config keys."""
        keywords = entry.keywords(self.positional).items()
        return {self.prefix + name: one for name, one in keywords if name not in self.supplied}


NETWORK = Slot(NETWORKS, "network.name", "network.", 2, ("rngs", "dtype"))
LOSS = Slot(LOSSES, "loss", "loss_", 2, ("inputs", "camera", "wavelengths"))
OPTIMIZER = Slot(OPTIMIZERS, "optimizer.name", "optimizer.", 1)
DATASET = Slot(DATASETS, "data.name", "data.", 1)


def slots_of(config: ConfigDict | Mapping[str, Any]) -> tuple[Slot, ...]:
    """Return the slots of a config. A model that is fitted without an optimizer has only data."""
    return (NETWORK, LOSS, OPTIMIZER, DATASET) if "optimizer" in config else (DATASET,)


def add_defaults(config: ConfigDict) -> None:
    """Add the default of each setting of a registered part, so that it is named and saved."""
    for slot in slots_of(config):
        given = config.to_dict()
        name = flatten(given).get(slot.name_key)
        if not isinstance(name, str) or not name or name not in slot.registry:
            continue
        for key, parameter in slot.parameters(slot.registry[name]).items():
            section, _, last = key.rpartition(".")
            target = config[section] if section else config
            if last not in target and is_plain(parameter.default):
                with config.unlocked():
                    target[last] = parameter.default


def add_open_setting(config: ConfigDict, key: str) -> None:
    """Add a key such as ``network.width`` if the network takes ``**settings``, and so any name."""
    name, setting = (
        flatten(config.to_dict()).get(NETWORK.name_key),
        key.removeprefix(NETWORK.prefix),
    )
    is_open = isinstance(name, str) and name in NETWORKS and NETWORKS[name].takes_any_keyword
    if is_open and setting != key and setting.isidentifier() and setting not in config.network:
        with config.unlocked():
            config.network[setting] = None


def provenance(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return, by kind, what identifies each of a config's parts that is not built in."""
    entries = {slot.registry.kind: slot.entry(config) for slot in slots_of(config)}
    return {kind: one.provenance() for kind, one in entries.items() if one and not one.built_in}


def is_plain(value: Any) -> bool:
    """Say whether JSON can hold a value."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(inner) for key, inner in value.items())
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def require_plain(config: ConfigDict) -> None:
    """Refuse a value that a model folder could not store."""
    for key, value in flatten(config.to_dict()).items():
        if not is_plain(value):
            raise InputError(
                f"config.{key} is a {type(value).__name__}, but a run stores only numbers, text "
                "and tuples of them; pass a name, and look it up in your code"
            )
