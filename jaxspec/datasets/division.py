"""The division of a data set into scenes for training, validation and test."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import layout
from jaxspec.datasets.folds import split_at_fold
from jaxspec.datasets.layout import UNSORTED, Data, Splits
from jaxspec.datasets.sources import SPLITS, Source
from jaxspec.errors import InputError

logger = logging.getLogger(__name__)


def divide(data: Data | None, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> Splits:
    """Return all three splits, as a config's ``data`` says.

    Without validation scenes, the share ``held_out`` of the training scenes is set aside for them,
    and without test scenes either, as many again. With ``validate_on_test``, ``valid`` is empty.
    A setting that is changed from its ``defaults`` to no effect is refused.
    """
    subject = str(data) if isinstance(data, str | Path) else "the data"
    found = layout.find_splits(data, settings)
    splits = {"train" if name == UNSORTED else name: scenes for name, scenes in found.items()}
    if settings["folds"]:
        if len(splits) > 1:
            logger.info("the folds take the place of the splits of %s", subject)
        every = sorted((scene for scenes in splits.values() for scene in scenes), key=_order)
        splits["train"], splits["test"] = split_at_fold(every, settings)
        splits["valid"] = []
    if not splits.get("train"):
        raise InputError(f"{subject} has {' and '.join(splits)} scenes but none to train on")
    if settings["validate_on_test"]:
        splits["train"] = splits["train"] + splits.pop("valid", [])
        missing = [] if splits.get("test") else ["test"]
    else:
        missing = [] if splits.get("valid") else ["valid"] + ([] if "test" in splits else ["test"])
    if missing:
        splits |= _set_aside(splits["train"], missing, settings, subject)
    else:
        _refuse_idle_settings(data, settings, defaults, subject)
    return {split: sorted(splits.get(split, []), key=_order) for split in SPLITS}


def _set_aside(
    pool: list[Source], missing: list[str], settings: Mapping[str, Any], subject: str
) -> Splits:
    count = max(1, round(settings["held_out"] * len(pool)))
    if len(pool) <= count * len(missing):
        raise InputError(
            f"{subject} has too few scenes to train on ({len(pool)}) to set {count} aside for "
            f"{' and for '.join(missing)}; add scenes, or sort them into train/ and valid/"
        )
    shuffled = [pool[i] for i in np.random.default_rng(settings["seed"]).permutation(len(pool))]
    splits = {}
    for split in missing:
        splits[split], shuffled = shuffled[:count], shuffled[count:]
    return splits | {"train": shuffled}


def _refuse_idle_settings(
    data: Data | None, settings: Mapping[str, Any], defaults: Mapping[str, Any], subject: str
) -> None:
    """Refuse a change to how scenes are set aside, where none is."""
    used = layout.settings_read(data, settings)
    if isinstance(settings["folds"], int):
        used.add("seed")
    for key in ("held_out", "seed"):
        if settings[key] != (default := defaults[key]) and key not in used:
            raise InputError(
                f"config.data.{key} would do nothing, since no scene of {subject} has to be set "
                f"aside; leave it at {default}. For other splits, set config.data.folds; for "
                "another run on the same, config.seed"
            )


def _order(source: Source) -> tuple[int, str]:
    # The order decides which patches a seed draws. Built-in scenes count up: 9 comes before 10.
    return len(source.name) if source.synthetic else 0, source.name
