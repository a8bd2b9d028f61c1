"""Checks of a config's values, with errors that name the key."""

import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from ml_collections import ConfigDict

from jaxspec.errors import InputError


def require_keys(config: ConfigDict, command: str, *keys: str) -> None:
    """Refuse a config that was written for another command."""
    for key in keys:
        if key not in config:
            raise InputError(f"this config is not for {command}: it has no key {key!r}")


def require_known(given: Mapping[str, Any], known: Mapping[str, Any], cure: str = "") -> None:
    """Refuse a dotted key that is not ``known``, which would do nothing, and a missing one."""
    for key in (key for key in given if key not in known):
        close = get_close_matches(key, known, n=1)
        hint = f"; did you mean {close[0]}?" if close else cure
        raise InputError(f"the config sets {key}, which is no setting{hint}")
    for key in (key for key in known if key not in given):
        raise InputError(f"the config does not set {key}; start from one in configs/")
    for key, value in given.items():
        if isinstance(known[key], tuple | list) and not isinstance(value, tuple | list):
            raise InputError(f"config.{key} must be a tuple; write ({value!r},) with the comma")


def require_at_least(config: ConfigDict, minimum: float, *keys: str) -> None:
    """Refuse a value below ``minimum`` at any of the dotted keys. Unset ones pass."""
    for key in keys:
        if config[key] is not None and not minimum <= config[key] < math.inf:
            raise InputError(f"config.{key} must be at least {minimum}, not {config[key]}")


def require_positive(config: ConfigDict, *keys: str) -> None:
    """Refuse a value of 0 or less at any of the dotted keys. Unset ones pass."""
    for key in keys:
        if config[key] is not None and not 0 < config[key] < math.inf:
            raise InputError(f"config.{key} must be above 0, not {config[key]}")


def require_share(config: ConfigDict, *keys: str) -> None:
    """Refuse a value outside [0, 1) at any of the dotted keys."""
    for key in keys:
        if not 0 <= config[key] < 1:
            raise InputError(f"config.{key} must be at least 0 and below 1, not {config[key]}")


def require_choice(config: ConfigDict, key: str, choices: Collection[str]) -> None:
    """Refuse a value that is not among ``choices``."""
    if config[key] not in choices:
        raise InputError(f"config.{key} must be one of {', '.join(choices)}, not {config[key]!r}")


def require_band_range(config: ConfigDict, key: str) -> None:
    """Refuse anything but ``(first, last, step)`` in nm. An unset value passes."""
    match config[key]:
        case None:
            return
        case (int() | float() as first, int() | float() as last, int() | float() as step):
            if first > 0 and 0 < step <= last - first:
                return
    raise InputError(f"config.{key} must be (first, last, step) in nm, not {config[key]}")
