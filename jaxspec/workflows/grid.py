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
from jaxspec.runs.workdir import GrowthCheck, check_resumable, claim_workdir, one_at_a_time
from jaxspec.spectra.containers import Pairs, describe_bands
from jaxspec.study import costs, findings, profiling
from jaxspec.study.cells import GRID_METHODS, SOLVERS, Cell
from jaxspec.study.data import StudyData, load_data
from jaxspec.study.loading import load_study
from jaxspec.study.plan import assign_shards, plan_cells
from jaxspec.study.protocol import FREE_KEYS, Protocol, check_config
from jaxspec.study.resuming import PROFILE, Inventory, check_growth, code_hashes, work_left
from jaxspec.study.runner import Runner
from jaxspec.study.splits import draw_learning_set
from jaxspec.study.store import OUTPUTS, Store
from jaxspec.study.store import RESULTS as RESULTS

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
    fits: dict[Cell, int]
    """The cells of this shard, each with the number of its repeats to fit."""

    @property
    def cells(self) -> list[Cell]:
        """The cells of this shard."""
        return list(self.fits)

    @property
    def bands(self) -> int:
        """The number of bands in the spectra."""
        return len(self.data.pairs.spectra.wavelengths)

    def model_counts(self) -> dict[str, int]:
        """Count the models of each kind."""
        counts: Counter[str] = Counter()
        for cell, fits in self.fits.items():
            for output in self.protocol.outputs(cell):
                counts[_kind(output)] += 1 if output.method == "ensemble" else fits
        return {kind: count for kind, count in counts.most_common() if count}

    def core_seconds(self) -> float:
        """Estimate the time on one CPU core."""
        return sum(task.seconds for task in costs.plan_tasks(self.fits))

    def describe(self) -> str:
        """Return two lines: the data, and the models."""
        pairs = self.data.pairs
        return (
            f"{len(pairs.spectra.values)} samples, {describe_bands(pairs.spectra.wavelengths)}, "
            f"{'simulated' if pairs.simulated else 'measured'} readings\n{self.describe_models()}"
        )

    def describe_models(self) -> str:
        """Return a line that counts the models and their cells."""
        counts = self.model_counts()
        kinds = ", ".join(counted(count, kind) for kind, count in counts.items())
        models = counted(sum(counts.values()), "model")
        return f"{models} in {counted(len(self.fits), 'cell')}: {kinds or 'none'}"


def plan_grid(
    config: ConfigDict, data: str | Path | Pairs | None = None, shard: Shard = (0, 1)
) -> GridPlan:
    """Check a config and its data, and list the work. Nothing is written."""
    check_config(config)
    index, count = shard
    if not 0 <= index <= count or count < 1:
        raise InputError(f"--shard I/N needs an I from 0 to N, not {index}/{count}")
    loaded = load_data(config, data)
    shapes = None
    if config.profile.study:
        study = load_study([Path(config.profile.study)])
        if not study.plan.finished.all():
            raise InputError(
                f"the study in {config.profile.study} is not finished; resume it first"
            )
        shapes = partial(profiling.neighbourhood, findings.profile(study, (config.profile.reach,)))
    cells = plan_cells(config, loaded.input_counts(), len(loaded.pairs.spectra.values), shapes)
    shards = assign_shards(cells, count)
    protocol = Protocol.of(config)
    fits = {cell: protocol.repeats_of(cell) for cell in cells if shards[cell] == index % count}
    return GridPlan(loaded, protocol, shards, fits)


def unfinished(config: ConfigDict, plan: GridPlan, workdir: Path) -> GridPlan:
    """Return what is left of a plan in a workdir, or refuse it as `grid` would."""
    store = Store(workdir)
    identity = _identity(config, plan)
    if not check_resumable(workdir, "grid", config.to_dict(), identity, _growth_check(store, plan)):
        return plan
    work = work_left(store, plan.cells, plan.protocol, plan.bands)
    return replace(plan, fits={cell: needs.fits for cell, needs in work.items()})


def grid(
    config: ConfigDict,
    workdir: str | Path,
    data: str | Path | Pairs | None = None,
    overwrite: bool = False,
    shard: Shard = (0, 1),
) -> pd.DataFrame:
    """Run, resume or extend a grid of small models on colour chips.

    A workdir that holds a grid takes more repeats, shapes, cameras, methods or learning sets, and
    only what is new is fitted. A config that would drop or change finished models is refused.

    Args:
        config: See ``configs/munsell.py``.
        workdir: Receives ``results.parquet``, and each cell with its best model as it finishes.
        data: A spectra table, a pairs table, or `Pairs`; by default the Munsell chips. Spectra
            without readings are photographed in simulation.
        overwrite: Discard the grid that the workdir holds.
        shard: The part of the cells to fit, and the number of parts. They may share a workdir.

    Returns:
        All that the workdir then holds, one row a model. ``docs/stored.md`` lists the columns.

    Example:
        >>> values = np.random.default_rng(0).uniform(0.1, 0.9, (24, 4))
        >>> spectra = api.Spectra(values, np.array([400.0, 500, 600, 700]), ("",) * 24)
        >>> pairs = api.Pairs(spectra, {"camera": values[:, :3]})
        >>> config = api.load_config("configs/munsell.py", {"methods": "polynomial"})
        >>> config.repeats = 2
        >>> api.grid(config, "my-grid", pairs).repeat.tolist()
        [0, 1]
        >>> config.repeats = 4  # This fits only the two new ones.
        >>> api.grid(config, "my-grid", pairs).repeat.tolist()
        [0, 1, 2, 3]
    """
    plan = plan_grid(config, data, shard)
    store = Store(Path(workdir))
    index, count = shard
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
        check_growth=_growth_check(store, plan),
    ):
        logger.info("%s", plan.describe())
        store.save_plan(plan.shards, shards=count, samples=len(spectra.values), bands=plan.bands)
        sizes = sorted({cell.learning_size for cell in plan.shards})
        held = {size: draw_learning_set(plan.data.groups, size, config.seed)[1] for size in sizes}
        store.save_samples(spectra.names, held)
        Runner(plan.data, plan.protocol, store).run(plan.cells)
        # So that the last shard to write has seen all the others' cells.
        with one_at_a_time(store.workdir):
            store.merge(list(plan.shards))
            results = store.merged()
    inventory = Inventory(results, plan.protocol, plan.bands)
    finished = sum(map(inventory.is_finished, plan.shards))
    if finished < len(plan.shards):
        logger.info(
            "%d of %d cells are finished; other shards hold the rest", finished, len(plan.shards)
        )
    return pd.DataFrame() if results is None else results


def counted(count: int, thing: str) -> str:
    """Return a number with its noun, as in ``1 cell`` or ``1,200 cells``."""
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def _identity(config: ConfigDict, plan: GridPlan) -> dict[str, str]:
    identity = plan.data.identity() | code_hashes(config.methods)
    if config.profile.study:
        keys = " ".join(cell.key for cell in plan.shards)
        identity[PROFILE] = hashlib.sha256(keys.encode()).hexdigest()
    return identity


def _growth_check(store: Store, plan: GridPlan) -> GrowthCheck:
    return partial(check_growth, store, list(plan.shards), plan.bands)


def _kind(cell: Cell) -> str:
    if cell.method in SOLVERS:
        return "two-layer network" if cell.hidden2 else "one-layer network"
    return cell.method if cell.method in GRID_METHODS else f"{cell.method} model"
