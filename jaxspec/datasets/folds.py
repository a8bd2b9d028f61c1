"""Cross-validation: which scenes each fold holds out, by ``data.folds`` and ``data.fold``."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxspec.datasets.sources import Source
from jaxspec.errors import InputError, refuse_all

_MOST_FOLDS = 10_000


def fold_names(folds: Any) -> list[str]:
    """Return the names of ``data.folds``: none, 0 to K - 1, or a mapping's keys."""
    if folds is None:
        return []
    if type(folds) is int and 2 <= folds <= _MOST_FOLDS:
        return [str(number) for number in range(folds)]
    if isinstance(folds, Mapping) and len(folds) > 1 and all(map(_is_named_fold, folds.items())):
        return sorted(folds)
    raise InputError(
        "config.data.folds is a number, 2 or more; or names two or more folds and their scenes, "
        "such as {'A': ['cd', 'clay'], 'B': ['face']}, with only letters, digits, - and _ in a "
        "fold's name"
    )


def split_at_fold(
    scenes: Sequence[Source], settings: Mapping[str, Any]
) -> tuple[list[Source], list[Source]]:
    """Return the scenes outside the fold ``data.fold``, and those in it."""
    folds, held_out = settings["folds"], settings["fold"]
    if not held_out:
        raise InputError("with config.data.folds, say in config.data.fold which is the test")
    if isinstance(folds, Mapping):
        homes = _named_homes(scenes, folds)
    elif folds > len(scenes):
        raise InputError(f"config.data.folds is {folds}, but there are only {len(scenes)} scenes")
    else:
        places = np.random.default_rng(settings["seed"]).permutation(len(scenes))
        homes = [str(place % folds) for place in places]
    return (
        [scene for scene, home in zip(scenes, homes, strict=True) if home != held_out],
        [scene for scene, home in zip(scenes, homes, strict=True) if home == held_out],
    )


def _is_named_fold(item: tuple[Any, Any]) -> bool:
    name, scenes = item
    lists_scenes = isinstance(scenes, tuple | list) and {type(one) for one in scenes} == {str}
    return lists_scenes and isinstance(name, str) and bool(re.fullmatch(r"[\w-]+", name, re.ASCII))


def _named_homes(scenes: Sequence[Source], folds: Mapping[str, Sequence[str]]) -> list[str]:
    """Return each scene's fold. A scene may be named without the folders above it."""
    listed = Counter(name for names in folds.values() for name in names)
    home_of = {name: fold for fold, names in folds.items() for name in names}
    names = [one.name if one.name in listed else one.name.rpartition("/")[2] for one in scenes]
    bearers = defaultdict(list)
    for name, scene in zip(names, scenes, strict=True):
        bearers[name].append(scene.name)
    faults = [f"{name} is listed {count} times" for name, count in listed.items() if count > 1]
    faults += [f"the data has no scene {name}" for name in listed if name not in bearers]
    for name, found in bearers.items():
        if name not in listed:
            faults.append(f"{found[0]} is in no fold")
        elif len(found) > 1:
            faults.append(f"{name} could be {found[0]} or {found[1]}")
    refuse_all(faults, "; config.data.folds must name each scene of the data once")
    return [home_of[name] for name in names]
