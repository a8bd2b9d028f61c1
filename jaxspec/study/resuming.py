"""What a grid's workdir has finished, what is left to fit, and how its config may grow."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.registry import METHODS
from jaxspec.regression.mlp import coefficient_count
from jaxspec.runs.records import flatten, refuse_changes
from jaxspec.runs.workdir import START_AGAIN
from jaxspec.study.cells import CELL_COLUMNS, GRID_METHODS, SOLVERS, Cell, model_name
from jaxspec.study.protocol import FREE_KEYS, Protocol
from jaxspec.study.store import Store

PROFILE = "the profile"
"""The name, among the data's hashes, of that of the shapes that a profile chose."""

_CAMERA_KEYS = ("cameras", "every_combination")
_SIZE_KEYS = ("learning_percents", "learning_sizes")
_SHAPE_KEYS = ("hidden", "profile.study", "profile.reach")
# These decide which models there are, and change none of them.
_GROWING_KEYS = ("repeats", "methods", *_CAMERA_KEYS, *_SIZE_KEYS, *_SHAPE_KEYS)
_MAY_GROW = "a grid may gain repeats, shapes, cameras, methods and learning sets"
_MOST_NAMED = 4


class Work(NamedTuple):
    """What an unfinished cell still needs."""

    repeats: list[int]
    """Those that must be scored or averaged."""
    fits: int
    """How many of them must be fitted first. The weights of the others were kept."""


class Inventory:
    """How far each cell has come, going by some rows of results."""

    def __init__(self, rows: pd.DataFrame | None, protocol: Protocol, bands: int) -> None:
        self._protocol = protocol
        self._bands = bands
        self.held: dict[tuple[Any, ...], Any] = {}
        """A summary of each cell's rows, by `Cell.columns`. An ensemble has its own."""
        if rows is not None:
            cells = rows.assign(saved=rows.model != "").groupby(CELL_COLUMNS, as_index=False)
            summary = cells.agg(
                rows=("repeat", "size"),
                coefficients=("coefficients", "max"),
                saved=("saved", "any"),
            )
            self.held = {row[: len(CELL_COLUMNS)]: row for row in summary.itertuples(index=False)}

    def repeats_held(self, output: Cell) -> int:
        """Count the repeats that have rows, or that an ensemble is the mean of."""
        held = self.held.get(output.columns)
        if held is None:
            return 0
        if output.method == "ensemble":
            member = coefficient_count((output.inputs, *output.hidden, self._bands))
            return held.coefficients // member
        return held.rows

    def repeats_needed(self, cell: Cell) -> list[int]:
        """List the repeats whose models it takes to finish a cell."""
        wanted = self._protocol.repeats_of(cell)
        first = wanted
        for output in self._protocol.outputs(cell):
            held = self.repeats_held(output)
            if not held or not self.held[output.columns].saved:
                # Without a saved model, the best of the old repeats may be needed again.
                first = 0
            elif held < wanted:
                first = 0 if output.method == "ensemble" else min(first, held)
        return list(range(first, wanted))

    def is_finished(self, cell: Cell) -> bool:
        """Say whether a cell has all its rows and its saved models."""
        return not self.repeats_needed(cell)


def work_left(
    store: Store, cells: Sequence[Cell], protocol: Protocol, bands: int
) -> dict[Cell, Work]:
    """Return the unfinished ones among some cells, each with what it needs."""
    inventory = Inventory(store.rows(cells), protocol, bands)
    work = {}
    for cell in cells:
        if repeats := inventory.repeats_needed(cell):
            work[cell] = Work(repeats, fits=len(set(repeats) - set(store.networks(cell))))
    return work


def code_hashes(methods: Iterable[str]) -> dict[str, str]:
    """Return a hash of the code of each method of the user's, to go with those of the data."""
    entries = [METHODS[name] for name in methods if name not in GRID_METHODS]
    return {
        _code_of(entry.name): entry.provenance()["source_hash"] or "unknown"
        for entry in entries
        if not entry.built_in
    }


def check_growth(
    store: Store, cells: Sequence[Cell], bands: int, saved: dict[str, Any], wanted: dict[str, Any]
) -> None:
    """Refuse to turn the ``saved`` grid into that ``wanted``, if a model would change or be lost.

    Only finished work counts, so a config that grew by mistake can be taken back. ``cells`` are
    all those of the wanted grid.
    """
    if all(saved[part] == wanted[part] for part in ("config", "data")):
        return
    path, protocol = store.workdir, Protocol.of(wanted["config"])
    free_keys = {*FREE_KEYS, *_GROWING_KEYS, *_keys_of_new_solvers(saved, wanted)}
    code = {_code_of(method): method for method in protocol.methods}
    shared = (saved["data"].keys() & wanted["data"].keys()) - {PROFILE, *code}
    old, new = ({**run, "data": {n: run["data"][n] for n in shared}} for run in (saved, wanted))
    refuse_changes(path, old, new, free_keys, f"{_MAY_GROW}, and nothing else; {START_AGAIN}")

    inventory = Inventory(_all_rows(store), protocol, bands)
    fitted = {held.method for held in inventory.held.values()}
    for name, method in code.items():
        if method in fitted and saved["data"].get(name) != wanted["data"].get(name):
            raise InputError(
                f"{path} holds models of the method {method}, whose code has changed since; "
                f"restore it and register the new code under another name, or {START_AGAIN}"
            )
    if lost := _lost_work(inventory, cells, protocol):
        names = list(lost)
        listed = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            listed += f" and {len(names) - _MOST_NAMED} more"
        cure = f"{_MAY_GROW}, but not lose finished ones: keep {listed}, or {START_AGAIN}"
        to_blame = {key for keys in lost.values() for key in keys}
        refuse_changes(path, old, new, free_keys - to_blame, cure)
        # No setting is to blame, so the table's cameras or the profile's study have changed.
        raise InputError(f"{path} holds cells that this config no longer gives; {cure}")


def _code_of(method: str) -> str:
    return f"{method} (code)"


def _keys_of_new_solvers(saved: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """A solver that joins the grid has fitted nothing, so it may bring its own settings."""
    old, new = (
        {"lm" if method == "ensemble" else method for method in run["config"]["methods"]}
        for run in (saved, wanted)
    )
    added = (new - old) & set(SOLVERS)
    return list(flatten({solver: wanted["config"][solver] for solver in added}))


def _all_rows(store: Store) -> pd.DataFrame | None:
    tables = [store.rows()]
    with suppress(InputError):  # The run writes a damaged one again.
        tables.append(store.merged())
    if not (found := [table for table in tables if table is not None]):
        return None
    return pd.concat(found).drop_duplicates([*CELL_COLUMNS, "repeat"])


def _lost_work(
    inventory: Inventory, cells: Sequence[Cell], protocol: Protocol
) -> dict[str, tuple[str, ...]]:
    """Name what is finished and no longer wanted, each with the keys that could have dropped it."""
    outputs = {output.columns: output for cell in cells for output in protocol.outputs(cell)}
    cameras = {cell.cameras for cell in cells}
    sizes = {cell.learning_size for cell in cells}
    lost: dict[str, tuple[str, ...]] = {}
    most_repeats = 0
    for columns, held in inventory.held.items():
        if columns in outputs:
            most_repeats = max(most_repeats, inventory.repeats_held(outputs[columns]))
        elif held.cameras not in cameras:
            lost[f"{held.cameras} in config.cameras"] = _CAMERA_KEYS
        elif held.learning_size not in sizes:
            lost[f"the learning set of {held.learning_size}"] = _SIZE_KEYS
        elif held.method not in protocol.methods:
            lost[f"the method {held.method}"] = ("methods",)
        else:
            lost[f"the shape of {model_name(held)}"] = _SHAPE_KEYS
    if most_repeats > protocol.repeats:
        lost[f"at least {most_repeats} repeats"] = ("repeats",)
    return lost
