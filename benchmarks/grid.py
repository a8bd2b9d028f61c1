"""Whole grids: ``munsell.py:bench`` as a command, and larger ones from samples of their cells."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from ml_collections import ConfigDict

from benchmarks.harness import Command, CompileClock, Machine, Row, isolated, verdict
from benchmarks.lm_step import draw_problem, time_dense
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import on_cpu
from jaxspec.runs.progress import duration
from jaxspec.study.costs import cost
from jaxspec.study.runner import Runner, worker_count
from jaxspec.study.splits import Sizes
from jaxspec.study.store import RESULTS, Store
from jaxspec.workflows.grid import plan_grid


class _Projection(NamedTuple):
    """A grid of networks, with the seconds that it would take."""

    networks: int
    training: float
    compiling: float
    sample: str

    @property
    def seconds(self) -> float:
        """The whole time, as if the two did not overlap."""
        return self.training + self.compiling

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.compiling / self.seconds:.1%} of it compiling"


def bench_rows(machine: Machine) -> Iterator[Row]:
    """Time the command cold, against its accepted steps at the dense step's time."""
    command, before = Command(), os.times()
    seconds = command.seconds("grid", "--config", "configs/munsell.py:bench")
    busy = (sum(os.times()[2:4]) - sum(before[2:4])) / seconds
    results = pd.read_parquet(command.workdir / RESULTS)
    samples = Sizes.of(0, int(results.learning_size[0])).training
    dense = 0.0
    for widths, steps in results.groupby(["hidden1", "hidden2"]).iterations.sum().items():
        problem = isolated(draw_problem, tuple(filter(None, widths)), samples)
        dense += steps * isolated(time_dense, problem)[0]
    yield Row(
        f"`munsell.py:bench`, cold, {results.iterations.sum():,} steps",
        f"{duration(seconds)}, {busy:.2f} cores busy",
        f"dense JAX {duration(dense)}",
        f"{dense / seconds:,.0f}",
        verdict("100", dense / seconds >= 100) if machine.on_cpu else "",
    )


def shape_rows(machine: Machine) -> Iterator[Row]:
    """Project the share of compilation in the bench's grid, given all the paper's shapes."""
    config = load_config("configs/munsell.py:bench")
    config.hidden = load_config("configs/munsell.py:paper").hidden
    grid = isolated(_project, config, 60 if machine.on_cpu else 30)
    yield Row(
        f"All {len(config.hidden)} shapes, projected from {grid.sample}",
        str(grid),
        target=verdict("10%", grid.compiling < 0.1 * grid.seconds) if machine.on_cpu else "",
    )


def projection_rows(machine: Machine) -> Iterator[Row]:
    """Project the paper's whole grid of networks, one solver at a time."""
    config, seconds = load_config("configs/munsell.py:paper"), 0.0
    for solver in ("lm", "scg"):
        config.methods = (solver,)
        grid = isolated(_project, config, 1 if machine.rehearsal else 53 if machine.on_cpu else 31)
        yield Row(f"The paper's {grid.networks:,} by {solver}, from {grid.sample}", str(grid))
        seconds += grid.seconds
    target = "" if machine.on_cpu else verdict("2 h", seconds < 7200)
    yield Row(f"The paper's {2 * grid.networks:,} networks", duration(seconds), target=target)


def _project(config: ConfigDict, count: int) -> _Projection:
    """Run ``count`` cells, evenly spread by cost, and scale training and compiling apart."""
    plan, workers, clock = plan_grid(config), worker_count(), CompileClock()
    cells = sorted(plan.cells, key=lambda cell: (cost(cell), cell.key))
    sample = [cells[int((index + 0.5) * len(cells) / count)] for index in range(count)]
    protocol = replace(plan.protocol, repeats=2) if on_cpu() else plan.protocol

    def run() -> tuple[float, float]:
        """Return the seconds on the clock, and their sum over the cells."""
        with tempfile.TemporaryDirectory() as folder:
            store, started = Store(Path(folder)), time.perf_counter()
            Runner(plan.data, protocol, store).run(sample)
            seconds = time.perf_counter() - started
            store.merge(sample)
            return seconds, pd.read_parquet(store.workdir / RESULTS).seconds.sum()

    summed = run()[1]
    compiling = clock.seconds / workers
    # The workers share a GPU, so their times do not add up. There, all the code is still at hand.
    training = summed / workers - compiling if on_cpu() else run()[0]
    programs, sampled = (len({cell.program for cell in some}) for some in (cells, sample))
    networks = len(cells) * config.repeats
    return _Projection(
        networks,
        training=training * networks / (count * protocol.repeats),
        compiling=compiling * programs / sampled,
        sample=f"{count} cells of {protocol.repeats} repeats",
    )
