"""A grid's workdir: its plan, its finished cells, its models and the merged table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Bool

from jaxspec.errors import InputError
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.workdir import REPORT
from jaxspec.study.cells import CELL_COLUMNS, Cell

RESULTS, MODELS = "results.parquet", "models"
_PLAN, _SAMPLES, _CELLS = "plan.parquet", "samples.parquet", "cells"
OUTPUTS = (RESULTS, MODELS, REPORT, _SAMPLES, _CELLS, _PLAN)

_CELLS_A_ROW_GROUP = 512
_RERUN = "run the grid's command again"


@dataclass(frozen=True)
class Store:
    """Each file appears whole, and a cell's table appears after its models."""

    workdir: Path

    def save_plan(self, cells: dict[Cell, int], **facts: int) -> None:
        """Record every cell with its shard, and some ``facts`` of the whole grid."""
        plan = pd.DataFrame([asdict(cell) | {"shard": shard} for cell, shard in cells.items()])
        with atomic_path(self.workdir / _PLAN) as temporary:
            plan.assign(**facts).to_parquet(temporary)

    def save_samples(self, names: Sequence[str], independent: Mapping[int, np.ndarray]) -> None:
        """Record which rows of the data are independent, for each size of learning set."""
        rows = np.arange(len(names))
        columns = {f"independent_{size}": np.isin(rows, one) for size, one in independent.items()}
        with atomic_path(self.workdir / _SAMPLES) as temporary:
            pd.DataFrame({"id": names, **columns}).to_parquet(temporary)

    def own_paths(self) -> list[Path]:
        """List what the grid has written. Of ``models``, that is its cells' folders alone."""
        cells = _cells_of(self.plan()) if (self.workdir / _PLAN).exists() else []
        cells += [replace(cell, method="ensemble") for cell in cells if cell.method == "lm"]
        models = [self.workdir / MODELS / cell.folder for cell in cells]
        return models + [self.workdir / name for name in OUTPUTS if name != MODELS]

    def plan(self) -> pd.DataFrame:
        """Return what `save_plan` recorded."""
        return _read(self.workdir / _PLAN, _RERUN).to_pandas()

    def finished_tables(self) -> list[pd.DataFrame]:
        """Return the merged table, and the rows of the cells that have finished since."""
        plan, merged, tables = self.plan(), self.workdir / RESULTS, []
        if merged.exists():
            tables.append(_read(merged, _RERUN).to_pandas())
            plan = plan[~self.holds(tables[0], plan)]
        if later := [cell for cell in _cells_of(plan) if self.has(cell)]:
            tables.append(self._rows(later).to_pandas())
        return tables

    @staticmethod
    def holds(results: pd.DataFrame, plan: pd.DataFrame) -> Bool[np.ndarray, " cells"]:
        """Say which cells of a plan have rows. Those of an ensemble come from its ``lm`` cell."""
        cells = results[CELL_COLUMNS].drop_duplicates().replace({"method": {"ensemble": "lm"}})
        return pd.MultiIndex.from_frame(plan[CELL_COLUMNS]).isin(pd.MultiIndex.from_frame(cells))

    def has(self, cell: Cell) -> bool:
        """Say whether a cell is finished."""
        return self._path(cell).exists()

    def save_cell(self, cell: Cell, rows: pd.DataFrame) -> None:
        """Keep a finished cell."""
        with atomic_path(self._path(cell)) as temporary:
            rows.to_parquet(temporary, index=False)

    def merge(self, cells: Sequence[Cell]) -> int:
        """Write the table of all that are finished, a few hundred at a time, and count them."""
        if not (finished := [cell for cell in cells if self.has(cell)]):
            return 0
        schema = self._rows(finished[:1]).schema
        with (
            atomic_path(self.workdir / RESULTS) as temporary,
            pq.ParquetWriter(temporary, schema) as file,
        ):
            for start in range(0, len(finished), _CELLS_A_ROW_GROUP):
                file.write_table(self._rows(finished[start : start + _CELLS_A_ROW_GROUP]))
        return len(finished)

    def _rows(self, cells: Sequence[Cell]) -> pa.Table:
        tables = (_read(self._path(cell), f"delete it, and {_RERUN}") for cell in cells)
        return pa.concat_tables(tables).combine_chunks()

    def _path(self, cell: Cell) -> Path:
        return self.workdir / _CELLS / f"{cell.key}.parquet"


def _cells_of(plan: pd.DataFrame) -> list[Cell]:
    return [Cell(*row) for row in plan[CELL_COLUMNS].itertuples(index=False)]


def _read(path: Path, cure: str) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is missing or damaged; {cure}") from error
