"""Training runs side by side: those that differ only in their seed form a group."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import pandas as pd

from jaxspec.evaluation.scenes import METRICS, Scores
from jaxspec.models.network_folder import Description, SavedModel
from jaxspec.networks.build import parameter_count
from jaxspec.networks.flops import count_flops
from jaxspec.networks.layers import Compute
from jaxspec.runs.records import flatten


@dataclass(frozen=True)
class Group:
    """Runs of one config on the same scenes."""

    name: str
    folders: list[Path]
    runs: list[SavedModel]


def group_runs(runs: Mapping[Path, SavedModel], free_keys: Collection[str]) -> list[Group]:
    """Group runs, in the order given. A repeat of a seed, or an unfinished run, stands apart."""
    members: dict[tuple[str, int], list[Path]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for folder, run in runs.items():
        config = flatten(run.description.config)
        kept = {key: value for key, value in config.items() if key not in ("seed", *free_keys)}
        key = json.dumps([kept, run.description.scenes, run.latest], sort_keys=True)
        repeats[key, config["seed"]] += 1
        members[key, repeats[key, config["seed"]]].append(folder)
    groups: dict[str, Group] = {}
    for folders in members.values():
        name = _shared_name(folders)
        name = str(folders[0]) if name in groups else name
        groups[name] = Group(name, folders, [runs[folder] for folder in folders])
    return list(groups.values())


def _shared_name(folders: Sequence[Path]) -> str:
    """Return the first folder's name, less the seed, or the number in which the folders differ."""
    names = [re.sub(r"(?<=.)[-_]seed[-_]?\d+$", "", folder.resolve().name) for folder in folders]
    stems = {name.rstrip("0123456789").rstrip("-_") for name in names}
    return (stems.pop() if len(stems) == 1 < len(set(names)) else "") or names[0]


def multiply_adds(model: Description, size: tuple[int, int]) -> float:
    """Count those of an image's convolutions and matrix products, as they are defined."""
    image = jax.ShapeDtypeStruct((1, *size, 3), jnp.float32)
    network = model.build(compute=Compute())
    return count_flops(jax.make_jaxpr(lambda network, x: network(x))(network, image).jaxpr) / 2


def comparison(
    groups: Sequence[Group],
    scores: Sequence[Sequence[Scores]],
    ensembles: Sequence[Scores],
    size: tuple[int, int],
) -> pd.DataFrame:
    """Return a row a group, with each metric's mean and sample deviation over its runs.

    A group of several also gets the row ``NAME+``, for its entry in ``ensembles``.
    """
    rows: list[dict[str, Any]] = []
    for group, alone, together in zip(groups, scores, ensembles, strict=True):
        first, count = group.runs[0], len(group.runs)
        cost = {
            "parameters": parameter_count(first.model.network),
            "multiply_adds": multiply_adds(first.description, size),
        }
        means = pd.DataFrame([one.mean for one in alone])
        spreads = means.std().add_suffix("_spread").to_dict()
        rows.append({"model": group.name, "runs": count, **cost, **means.mean(), **spreads})
        if count > 1:
            total = {key: count * value for key, value in cost.items()}
            unknown = {f"{metric}_spread": math.nan for metric in METRICS}
            rows.append(
                {"model": f"{group.name}+", "runs": count, **total, **together.mean, **unknown}
            )
    return pd.DataFrame(rows).set_index("model")
