"""A grid's results, read back from one workdir or from those of its shards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.runs.records import refuse_changes
from jaxspec.runs.workdir import read_run
from jaxspec.study.cells import CELL_COLUMNS
from jaxspec.study.protocol import FREE_KEYS, Protocol
from jaxspec.study.resuming import Inventory
from jaxspec.study.store import Store, cells_of


@dataclass(frozen=True)
class Study:
    """The models that are finished, with the plan of them all."""

    results: pd.DataFrame
    """While a grid is being extended, its unfinished cells have the rows that they had before."""
    config: dict[str, Any]
    plan: pd.DataFrame
    """One row a cell: its columns, ``shard`` from 0, ``finished``, and the facts of the grid."""

    def unfinished_shards(self) -> list[str]:
        """Name the shards that still have cells to fit, as ``--shard`` takes them."""
        count = int(self.plan.shards.iloc[0])
        return [f"{i}/{count}" for i in sorted(set(self.plan.shard[~self.plan.finished]))]


def load_study(workdirs: Sequence[Path]) -> Study:
    """Read all that has been finished so far."""
    records = [read_run(workdir, "grid") for workdir in workdirs]
    first = records[0]
    for workdir, record in zip(workdirs, records, strict=True):
        cure = f"only shards of the grid in {workdirs[0]} can join it"
        refuse_changes(workdir, record, first, FREE_KEYS, cure)
    protocol = Protocol.of(first["config"])
    tables = [table for workdir in workdirs for table in _tables(Store(workdir), protocol)]
    if not tables:
        raise InputError(f"{workdirs[0]} has no finished cell yet; let its grid go on")
    results = _most_complete(tables)
    plan = Store(workdirs[0]).plan()
    inventory = Inventory(results, protocol, int(plan.bands.iloc[0]))
    finished = [inventory.is_finished(cell) for cell in cells_of(plan)]
    return Study(results, first["config"], plan.assign(finished=finished))


def _tables(store: Store, protocol: Protocol) -> list[pd.DataFrame]:
    """Return the merged table, then the own tables of the cells that it does not finish."""
    plan, merged = store.plan(), store.merged()
    inventory = Inventory(merged, protocol, int(plan.bands.iloc[0]))
    later = store.rows([cell for cell in cells_of(plan) if not inventory.is_finished(cell)])
    return [table for table in (merged, later) if table is not None]


def _most_complete(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Take all of a cell's rows from one table: that with the most repeats, and then the last."""
    if len(tables) == 1:
        return tables[0]
    rows = pd.concat(
        [table.assign(table=index) for index, table in enumerate(tables)], ignore_index=True
    )
    # An ensemble is always one row, but its coefficients grow with its members.
    versions = rows.groupby([*CELL_COLUMNS, "table"], as_index=False).agg(
        rows=("repeat", "size"), coefficients=("coefficients", "max")
    )
    versions = versions.sort_values(["rows", "coefficients", "table"])
    chosen = versions.drop_duplicates(CELL_COLUMNS, keep="last")[[*CELL_COLUMNS, "table"]]
    return rows.merge(chosen).drop(columns="table")
