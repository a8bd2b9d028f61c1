"""A grid's workdir: its plan, its finished cells, its models and the merged table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jaxspec.errors import InputError
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.workdir import REPORT, REPORT_TABLES
from jaxspec.study.cells import CELL_COLUMNS, Cell
from jaxspec.study.fitting import TrainedNetwork

RESULTS = "results.parquet"
MODELS = "models"
_PLAN = "plan.parquet"
_SAMPLES = "samples.parquet"
_CELLS = "cells"
OUTPUTS = (RESULTS, MODELS, REPORT, REPORT_TABLES, _SAMPLES, _CELLS, _PLAN)

_CELLS_PER_ROW_GROUP = 512
_NETWORK_COUNTS = ("epochs", "trials", "stop")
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
        cells = cells_of(self.plan()) if (self.workdir / _PLAN).exists() else []
        cells += [replace(cell, method="ensemble") for cell in cells if cell.method == "lm"]
        models = [self.workdir / MODELS / cell.folder for cell in cells]
        return models + [self.workdir / name for name in OUTPUTS if name != MODELS]

    def plan(self) -> pd.DataFrame:
        """Return what `save_plan` recorded."""
        plan = _read(self.workdir / _PLAN, _RERUN).to_pandas()
        if "inputs" not in plan:
            # In format 1, every camera had three channels.
            plan["inputs"] = 3 * (plan.cameras.str.count(r"\+") + 1)
        return plan

    def has(self, cell: Cell) -> bool:
        """Say whether a cell has a table, which may be of fewer repeats than are now wanted."""
        return self._table_path(cell).exists()

    def rows(self, cells: Sequence[Cell] | None = None) -> pd.DataFrame | None:
        """Return the tables of some cells, or of all, or None if there are none."""
        if cells is None:
            paths = sorted((self.workdir / _CELLS).glob("[!.]*.parquet"))
        else:
            paths = [self._table_path(cell) for cell in cells if self.has(cell)]
        return _read_cells(paths).to_pandas() if paths else None

    def save_rows(self, cell: Cell, rows: pd.DataFrame) -> None:
        """Write a cell's table."""
        with atomic_path(self._table_path(cell)) as temporary:
            rows.to_parquet(temporary, index=False)

    def networks(self, cell: Cell) -> dict[int, TrainedNetwork]:
        """Return the networks that a cell has kept, by repeat."""
        # Without a table they may be left from other settings, which only a table holds fixed.
        if not self.has(cell):
            return {}
        try:
            with self._weights_path(cell).open("rb") as file, np.load(file) as arrays:
                repeats = arrays["repeat"].tolist()
                layers = [arrays[f"layer{index}"] for index in range(len(cell.hidden) + 1)]
                counts = [arrays[name].tolist() for name in _NETWORK_COUNTS]
        except (OSError, EOFError, KeyError, ValueError, BadZipFile):
            # They only save time: the seed gives them again.
            return {}
        return {
            repeat: TrainedNetwork([layer[index] for layer in layers], *(c[index] for c in counts))
            for index, repeat in enumerate(repeats)
        }

    def save_networks(self, cell: Cell, networks: Mapping[int, TrainedNetwork]) -> None:
        """Keep a cell's networks, so that an ensemble can be made or enlarged later."""
        trained = networks.values()
        arrays: dict[str, Any] = {"repeat": list(networks)}
        for name in _NETWORK_COUNTS:
            arrays[name] = [getattr(network, name) for network in trained]
        for index in range(len(cell.hidden) + 1):
            arrays[f"layer{index}"] = np.stack([network.layers[index] for network in trained])
        with atomic_path(self._weights_path(cell)) as temporary:
            np.savez(temporary, **arrays)

    def merged(self) -> pd.DataFrame | None:
        """Return what `merge` last wrote, which the cells' own tables may have overtaken."""
        path = self.workdir / RESULTS
        return _read(path, _RERUN).to_pandas() if path.exists() else None

    def merge(self, cells: Sequence[Cell]) -> None:
        """Join the cells' tables in one file, a few hundred at a time."""
        if not (paths := [self._table_path(cell) for cell in cells if self.has(cell)]):
            return
        schema = _read_cells(paths[:1]).schema
        with (
            atomic_path(self.workdir / RESULTS) as temporary,
            pq.ParquetWriter(temporary, schema) as file,
        ):
            for start in range(0, len(paths), _CELLS_PER_ROW_GROUP):
                rows = _read_cells(paths[start : start + _CELLS_PER_ROW_GROUP])
                file.write_table(rows.cast(schema))

    def _table_path(self, cell: Cell) -> Path:
        return self.workdir / _CELLS / f"{cell.key}.parquet"

    def _weights_path(self, cell: Cell) -> Path:
        return self.workdir / _CELLS / f"{cell.key}.npz"


def cells_of(plan: pd.DataFrame) -> list[Cell]:
    """Return the cells of `Store.plan`."""
    rows = plan[[*CELL_COLUMNS, "inputs"]].itertuples(index=False)
    return [Cell(*columns, inputs=inputs) for *columns, inputs in rows]


def _read_cells(paths: Sequence[Path]) -> pa.Table:
    tables = (_read(path, f"delete it, and {_RERUN}") for path in paths)
    # Versions of pandas differ in the type that they give to text.
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()


def _read(path: Path, cure: str) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is missing or damaged; {cure}") from error
