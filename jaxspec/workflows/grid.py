"""Train and score a grid of small networks and polynomials on colour chips."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.runs.workdir import check_resumable, claim_workdir, one_at_a_time
from jaxspec.spectra.containers import Pairs, describe_bands
from jaxspec.study import costs, findings, profiling
from jaxspec.study.cells import SOLVERS, Cell
from jaxspec.study.data import StudyData, load_data
from jaxspec.study.loading import load_study
from jaxspec.study.plan import assign_shards, plan_cells
from jaxspec.study.protocol import FREE_KEYS, Protocol, check_config
from jaxspec.study.runner import Runner
from jaxspec.study.splits import draw_learning_set
from jaxspec.study.store import OUTPUTS, RESULTS, Store

Shard = tuple[int, int]
"""Which part, and of how many. Parts may be counted from 0 or from 1: part N is part 0."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridPlan:
    """What a grid, or one shard of it, would fit."""

    data: StudyData
    protocol: Protocol
    shards: dict[Cell, int]
    """Every cell of the whole grid, in the order of the results, with its shard."""
    cells: list[Cell]
    """Those of this shard."""

    def model_counts(self) -> dict[str, int]:
        """Count the models of each kind."""
        counts: Counter[str] = Counter()
        for cell in self.cells:
            for method, count in self.protocol.model_counts(cell).items():
                depth = "two-layer" if cell.hidden2 else "one-layer"
                counts[f"{depth} network" if method in SOLVERS else method] += count
        return dict(counts.most_common())

    def core_seconds(self) -> float:
        """Estimate the time on one CPU core."""
        return sum(task.seconds for task in costs.plan_tasks(self.cells, self.protocol.repeats))

    def describe(self) -> str:
        """Return two lines: the data, and the models."""
        pairs, counts = self.data.pairs, self.model_counts()
        kinds = ", ".join(_counted(n, kind) for kind, n in counts.items())
        models, cells = _counted(sum(counts.values()), "model"), _counted(len(self.cells), "cell")
        return (
            f"{len(pairs.spectra.values)} samples, {describe_bands(pairs.spectra.wavelengths)}, "
            f"{'simulated' if pairs.simulated else 'measured'} readings\n"
            f"{models} in {cells}: {kinds or 'none'}"
        )


def plan_grid(
    config: ConfigDict, data: str | Path | Pairs | None = None, shard: Shard = (0, 1)
) -> GridPlan:
    """Check a config and its data, and list the work. Nothing is written."""
    check_config(config)
    index, count = shard
    if not 0 <= index <= count or count < 1:
        raise InputError(f"--shard I/N needs an I from 0 to N, not {index}/{count}")
    loaded, shapes = load_data(config, data), None
    if config.profile.study:
        study = load_study([Path(config.profile.study)])
        if not study.plan.finished.all():
            raise InputError(
                f"the study in {config.profile.study} is not finished; resume it first"
            )
        shapes = partial(profiling.neighbourhood, findings.profile(study, (config.profile.reach,)))
    cells = plan_cells(config, loaded.choices, len(loaded.pairs.spectra.values), shapes)
    shards = assign_shards(cells, count)
    mine = [cell for cell in cells if shards[cell] == index % count]
    return GridPlan(loaded, Protocol.of(config), shards, mine)


def unfinished(config: ConfigDict, plan: GridPlan, workdir: Path) -> GridPlan:
    """Return what is left of a plan in a workdir, or refuse it as `grid` would."""
    if not check_resumable(workdir, "grid", config.to_dict(), _identity(config, plan), FREE_KEYS):
        return plan
    return replace(plan, cells=[cell for cell in plan.cells if not Store(workdir).has(cell)])


def grid(
    config: ConfigDict,
    workdir: str | Path,
    data: str | Path | Pairs | None = None,
    overwrite: bool = False,
    shard: Shard = (0, 1),
) -> pd.DataFrame:
    """Run or resume a grid, and return all that its workdir then holds, one row a model.

    Args:
        config: See ``configs/munsell.py``.
        workdir: Receives ``results.parquet``, and each cell with its best model as it finishes.
        data: A spectra table, a pairs table, or `Pairs`; by default the Munsell chips. Spectra
            without readings are photographed in simulation.
        overwrite: Discard the grid that the workdir holds.
        shard: The part of the cells to fit. The parts may share a workdir.
    """
    plan, store, (index, count) = plan_grid(config, data, shard), Store(Path(workdir)), shard
    if overwrite and count > 1:
        raise InputError("--overwrite would discard the other shards' work; use another --workdir")
    spectra = plan.data.pairs.spectra
    with claim_workdir(
        store.workdir,
        command="grid",
        config=config.to_dict(),
        data=_identity(config, plan),
        free_keys=FREE_KEYS,
        outputs=OUTPUTS,
        overwrite=overwrite,
        shard=(index % count, count),
        own=store.own_paths,
    ):
        logger.info("%s", plan.describe())
        samples, bands = spectra.values.shape
        store.save_plan(plan.shards, shards=count, samples=samples, bands=bands)
        sizes = sorted({cell.learning_size for cell in plan.shards})
        held = {size: draw_learning_set(plan.data.groups, size, config.seed)[1] for size in sizes}
        store.save_samples(spectra.names, held)
        Runner(plan.data, plan.protocol, store).run(plan.cells)
        # So that the last shard to write has seen all the others' cells.
        with one_at_a_time(store.workdir):
            merged = store.merge(list(plan.shards))
    if merged < len(plan.shards):
        logger.info(
            "%d of %d cells are finished; other shards hold the rest", merged, len(plan.shards)
        )
    return pd.read_parquet(store.workdir / RESULTS) if merged else pd.DataFrame()


def _identity(config: ConfigDict, plan: GridPlan) -> dict[str, str]:
    identity = plan.data.identity()
    if config.profile.study:
        keys = " ".join(cell.key for cell in plan.shards)
        identity["the profile"] = hashlib.sha256(keys.encode()).hexdigest()
    return identity


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
