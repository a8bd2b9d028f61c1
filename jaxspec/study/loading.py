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
from jaxspec.study.protocol import FREE_KEYS
from jaxspec.study.store import Store


@dataclass(frozen=True)
class Study:
    """The models that are finished, with the plan of them all."""

    results: pd.DataFrame
    config: dict[str, Any]
    plan: pd.DataFrame
    """One row a cell: its columns, ``shard`` from 0, ``finished``, and the facts of the grid."""

    def unfinished_shards(self) -> list[str]:
        """Name the shards that still have cells to fit, as ``--shard`` takes them."""
        count = int(self.plan.shards.iloc[0])
        return [f"{i}/{count}" for i in sorted(set(self.plan.shard[~self.plan.finished]))]


def load_study(workdirs: Sequence[Path]) -> Study:
    """Read all that has been finished so far."""
    first, *_ = records = [read_run(workdir, "grid") for workdir in workdirs]
    for workdir, record in zip(workdirs, records, strict=True):
        cure = f"only shards of the grid in {workdirs[0]} can join it"
        refuse_changes(workdir, record, first, FREE_KEYS, cure)
    tables = [table for workdir in workdirs for table in Store(workdir).finished_tables()]
    if not tables:
        raise InputError(f"{workdirs[0]} has no finished cell yet; let its grid go on")
    results = pd.concat(tables).drop_duplicates([*CELL_COLUMNS, "repeat"], ignore_index=True)
    plan = Store(workdirs[0]).plan()
    return Study(results, first["config"], plan.assign(finished=Store.holds(results, plan)))
