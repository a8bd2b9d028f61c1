"""Whole grids: ``munsell.py:bench`` as a command, and larger ones from samples of their cells."""

import os
import tempfile
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.harness import Command, CompileClock, Machine, Row, duration, isolated, verdict
from benchmarks.lm_step import draw_problem, time_dense
from jaxspec.regression.levenberg_marquardt import Rules
from jaxspec.runs.configs import load_config
from jaxspec.study.cells import plan_cells
from jaxspec.study.runner import run_cells, worker_count
from jaxspec.study.splits import Sizes
from jaxspec.workflows.grid import RESULTS, load_pairs

_ALL_SHAPES = (*product(range(3, 49)), *product(range(3, 49, 3), repeat=2))
_PAPER_PERCENTS = (90, 50, 30, 20, 15)
_PAPER_SOLVERS = 2


class _Projection(NamedTuple):
    """A grid of Levenberg-Marquardt networks, with the seconds that it would take."""

    networks: int
    training: float
    compiling: float
    sample: str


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
    grid = isolated(_project, False, 5, 2 if machine.on_cpu else 41)
    total = grid.training + grid.compiling
    yield Row(
        f"All {len(_ALL_SHAPES)} shapes, projected from {grid.sample}",
        f"{duration(total)}, {grid.compiling / total:.1%} of it compiling",
        target=verdict("10%", grid.compiling < 0.1 * total) if machine.on_cpu else "",
    )


def projection_rows(machine: Machine) -> Iterator[Row]:
    """Project the paper's whole grid, as if both its solvers cost what Levenberg-Marquardt does."""
    grid = isolated(_project, True, 199, 2 if machine.on_cpu else 41)
    total = _PAPER_SOLVERS * (grid.training + grid.compiling)
    yield Row(
        f"The paper's {_PAPER_SOLVERS * grid.networks:,} networks, projected from {grid.sample}",
        f"{duration(total)}, {_PAPER_SOLVERS * grid.compiling / total:.1%} of it compiling",
        target="" if machine.on_cpu else verdict("2 h", total < 7200),
    )


def _project(all_data: bool, stride: int, repeats: int) -> _Projection:
    """Run every ``stride``-th cell in order of cost, and scale training and compiling apart."""
    config = load_config("configs/munsell.py:bench").config
    pairs = load_pairs(config)
    config.hidden = _ALL_SHAPES
    if all_data:
        choices = [names for n in (1, 2, 3) for names in combinations(pairs.readings, n)]
        config.cameras, config.learning_percents = tuple(map("+".join, choices)), _PAPER_PERCENTS
    cells = sorted(plan_cells(config, pairs), key=lambda cell: (cell.cost, cell.key))
    sample = cells[stride // 2 :: stride]

    clock = CompileClock()
    with tempfile.TemporaryDirectory() as folder:
        results = run_cells(sample, pairs, repeats, config.seed, Rules(), Path(folder))
    networks, workers = len(cells) * config.repeats, worker_count()
    programs, sampled = (len({cell.program for cell in some}) for some in (cells, sample))
    return _Projection(
        networks,
        training=(results.seconds.sum() - clock.seconds) * networks / len(results) / workers,
        compiling=clock.seconds * programs / sampled / workers,
        sample=f"{len(sample)} cells of {repeats} repeats",
    )
