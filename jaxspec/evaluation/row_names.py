"""What a table calls a group of runs: its network, and the settings that set it apart."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jaxspec.evaluation.runs import runs_of, settings_of, workdir_of
from jaxspec.models.base import Model

# Where more settings than this differ, a name has only as many as tell the rows apart.
_MOST_SETTINGS = 3


class RowName(NamedTuple):
    """A row's name, which no other row of its table has."""

    name: str
    network: str
    settings: str
    """All in which it differs from the other rows of its network."""


def name_rows(models: Sequence[Model], free_keys: Collection[str]) -> list[RowName]:
    """Name a row for each model. Those that no setting tells apart get their workdirs' names."""
    rows = [_named_settings(model, free_keys) for model in models]
    named = []
    for model, row in zip(models, rows, strict=True):
        metadata, network = runs_of(model)[0].metadata, row["network.name"]
        rivals = [other for other in rows if other.keys() == row.keys()]
        rivals = [other for other in rivals if other["network.name"] == network]
        keys = [key for key in row if any(other[key] != row[key] for other in rivals)]
        keys.sort(key=lambda key: not key.startswith("network."))
        shown = keys if len(keys) <= _MOST_SETTINGS else _telling(keys, row, rivals)
        words = [network, *(f"{_short(key, row)}={row[key]}" for key in shown)]
        if metadata.imported:
            words.append(f"from {metadata.imported['file']}")
        if metadata.init:
            words.append("fine-tuned")
        if metadata.chosen_on_test:
            words.append("(chosen on test)")
        named.append(RowName(" ".join(words), network, " ".join(f"{k}={row[k]}" for k in keys)))
    counts = Counter(one.name for one in named)
    return [
        one._replace(name=f"{one.name} ({place})") if counts[one.name] > 1 else one
        for one, place in zip(named, _places(models), strict=True)
    ]


def _named_settings(model: Model, free_keys: Collection[str]) -> dict[str, str]:
    run = runs_of(model)[0]
    settings = settings_of(run, (*free_keys, "data.validate_on_test"))
    if run.metadata.imported:  # Its recipe is unknown.
        return {key: _text(x) for key, x in settings.items() if key.startswith("network.")}
    texts = {key: _text(x) for key, x in settings.items() if not key.startswith("data.folds")}
    data = run.metadata.config["data"]
    folds = list(data["folds"]) if isinstance(data["folds"], Mapping) else data["folds"]
    division = {"data.folds": folds, "data.seed": data["seed"], "data.held_out": data["held_out"]}
    return texts | {key: _text(value) for key, value in division.items()}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({','.join(map(_text, value))})"
    return "none" if value is None or value == "" else str(value)


def _telling(keys: list[str], row: dict[str, str], rivals: list[dict[str, str]]) -> list[str]:
    """Return the first keys by which each rival in turn is told from a row."""
    telling = []
    for key in keys:
        alike = [other for other in rivals if other[key] == row[key]]
        if len(alike) < len(rivals):
            telling.append(key)
        rivals = alike
    return telling


def _short(key: str, keys: Collection[str]) -> str:
    """Leave out a key's section, if that leaves no doubt."""
    last = key.rpartition(".")[2]
    is_clear = (
        last not in ("name", "seed") and sum(one.rpartition(".")[2] == last for one in keys) == 1
    )
    return last if is_clear else key


def _places(models: Sequence[Model]) -> list[str]:
    """Return each model's workdir, with as few of the folders above it as make them all differ."""
    paths = [workdir_of(model).parts for model in models]
    depth = next(
        depth
        for depth in range(1, max(map(len, paths)) + 1)
        if len({path[-depth:] for path in paths}) == len(set(paths))
    )
    return ["/".join(path[-depth:]) for path in paths]
