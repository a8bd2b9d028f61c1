"""Whatever ``--data`` names, as scenes for training, validation and test."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import challenges, folders, tfds_records
from jaxspec.datasets.sources import SPLITS, Source
from jaxspec.errors import InputError

UNSORTED = "unsorted"

Splits = Mapping[str, Sequence[Source]]

logger = logging.getLogger(__name__)


def find_splits(root: Path, settings: Mapping[str, Any]) -> Splits:
    """Return the splits that the data has, or all its scenes as `UNSORTED`.

    ``settings`` are a config's ``data``.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; --data takes a folder of scenes")
    if prepared := tfds_records.find_prepared(root):
        splits = tfds_records.find_splits(prepared)
        for track in {record.track for split in splits.values() for record in split} - {""}:
            _check_track(root, track, settings)
        return splits
    challenge = challenges.recognise(root)
    if settings["challenge"] not in ("", challenge and challenge.name):
        raise InputError(
            f"the config is for {settings['challenge']}, but {root} does not hold its folders; "
            "give the folder into which they were unpacked, or choose another variant"
        )
    if challenge:
        return challenges.find_splits(challenge, root, settings["track"], settings["simulate"])
    found = folders.find_splits(root, paired=not settings["simulate"])
    if None in found and len(found) > 1:
        stray = found.pop(None)
        logger.info("left out, as in no split's folder: %d, such as %s", len(stray), stray[0].name)
    return {split or UNSORTED: scenes for split, scenes in found.items()}


def _check_track(root: Path, track: str, settings: Mapping[str, Any]) -> None:
    other_track = len({challenges.track_setting(track), settings["track"]} - {""}) > 1
    if not track.startswith(settings["challenge"]) or (other_track and not settings["simulate"]):
        wanted = f"{settings['challenge']} {settings['track']}".strip()
        raise InputError(f"{root} was prepared from {track}, not from {wanted}; prepare that too")


def divide(root: Path, settings: Mapping[str, Any]) -> Splits:
    """Return all three splits.

    Without validation scenes, the share ``held_out`` of the training scenes is set aside for them,
    and without test scenes either, as many again.
    """
    found = find_splits(root, settings)
    splits = {"train" if name == UNSORTED else name: list(one) for name, one in found.items()}
    if "train" not in splits:
        raise InputError(f"{root} has {' and '.join(splits)} scenes but none to train on")
    missing = [] if "valid" in splits else [split for split in SPLITS if split not in splits]
    pool = splits["train"]
    count = max(1, round(settings["held_out"] * len(pool)))
    if len(pool) <= count * len(missing):
        raise InputError(
            f"{root} has too few scenes to train on ({len(pool)}) to set {count} aside for "
            f"{' and for '.join(missing)}; add scenes, or sort them into train/ and valid/"
        )
    shuffled = [pool[i] for i in np.random.default_rng(settings["seed"]).permutation(len(pool))]
    for split in missing:
        splits[split], shuffled = shuffled[:count], shuffled[count:]
    splits["train"] = shuffled
    return {split: sorted(splits.get(split, []), key=lambda s: s.name) for split in SPLITS}
