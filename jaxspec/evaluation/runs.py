"""Training runs side by side: those that differ only in their seed form a group."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import pandas as pd

from jaxspec.evaluation.scenes import Scores
from jaxspec.models.runs import Run
from jaxspec.models.trained import TrainedModel
from jaxspec.networks.flops import count_flops
from jaxspec.runs.records import flatten


@dataclass(frozen=True)
class Group:
    """Runs of the same code and config, from the same start, on the same scenes."""

    name: str
    models: list[TrainedModel]


def run_of(model: TrainedModel) -> Run:
    """Return the run of a model that was opened from its workdir."""
    assert model.run is not None
    return model.run


def group_runs(models: Sequence[TrainedModel], free_keys: Collection[str]) -> list[Group]:
    """Group runs, in the order given. A repeat of a seed, or an unfinished run, stands apart."""
    members: dict[tuple[str, int], list[TrainedModel]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for model in models:
        recipe, seed = _recipe(run_of(model), free_keys), model.metadata.config["seed"]
        repeats[recipe, seed] += 1
        members[recipe, repeats[recipe, seed]].append(model)
    groups: dict[str, Group] = {}
    for alike in members.values():
        name = _shared_name([run_of(model).folder.resolve().name for model in alike])
        name = alike[0].name if name in groups else name
        groups[name] = Group(name, alike)
    return list(groups.values())


def comparison(
    groups: Sequence[Group], scores: Mapping[str, Sequence[Scores]], size: tuple[int, int]
) -> pd.DataFrame:
    """Return a row a group, with each metric's mean and sample deviation over its runs.

    ``scores`` has, by group, those of each run. For a group of several, those of their ensemble
    follow, and give the row ``NAME+``. Multiply-adds are for an image of this ``size``.
    """
    rows: list[dict[str, Any]] = []
    for group in groups:
        first, count = group.models[0], len(group.models)
        cost = {
            "parameters": sum(x.size for x in jax.tree.leaves(first.trees()["weights"])),
            "multiply_adds": count_flops(first.traced(size)) / 2,
        }
        means = pd.DataFrame([one.mean for one in scores[group.name][:count]])
        spreads = means.std().add_suffix("_spread")
        rows.append({"model": group.name, "runs": count, **cost, **means.mean(), **spreads})
        for ensemble in scores[group.name][count:]:
            total = {key: count * value for key, value in cost.items()}
            rows.append({"model": f"{group.name}+", "runs": count, **total, **ensemble.mean})
    return pd.DataFrame(rows).set_index("model")


def _recipe(run: Run, free_keys: Collection[str]) -> str:
    """Return all that shaped a run but its seed."""
    metadata = run.metadata
    config = flatten(metadata.config)
    facts = [
        {key: value for key, value in config.items() if key not in ("seed", *free_keys)},
        {kind: part | {"file": None} for kind, part in metadata.parts.items()},
        metadata.init and metadata.init["hash"],
        [metadata.scenes, metadata.earlier_steps, metadata.microbatch, run.latest],
    ]
    return json.dumps(facts, sort_keys=True)


def _shared_name(folders: Sequence[str]) -> str:
    """Return the first folder's name, less the seed, or the number in which the folders differ."""
    names = [re.sub(r"(?<=.)[-_]seed[-_]?\d+$", "", folder) for folder in folders]
    stem, *other_stems = {name.rstrip("0123456789").rstrip("-_") for name in names}
    differ_by_a_number = len(set(names)) > 1 and not other_stems
    return stem if stem and differ_by_a_number else names[0]
