"""The cost of ten times the repeats, the samples and the pixels."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.drnda import time_picture
from benchmarks.harness import CompileClock, Machine, Row, duration, isolated, peak_bytes
from jaxspec.regression.levenberg_marquardt import Rules
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study.cells import Cell
from jaxspec.study.fitting import fit_cell
from jaxspec.workflows.grid import load_pairs

_PICTURES = {"small": [(248, 248), (784, 784)], "paper": [(152, 162), (482, 512)]}


def cell_rows(machine: Machine) -> Iterator[Row]:
    """Time one cell of a grid at ten times the repeats, and at ten times the samples."""
    usual = isolated(_time_cell, 41, 1)
    yield _row("A 12-24 cell, 41 to 410 repeats", usual, isolated(_time_cell, 410, 1))
    yield _row("A 12-24 cell, 1,268 to 12,680 samples", usual, isolated(_time_cell, 41, 10))


def picture_rows(machine: Machine) -> Iterator[Row]:
    """Time DRN-DA at ten times the pixels."""
    for variant, sizes in _PICTURES.items():
        pictures = [np.random.default_rng(0).random((*size, 3), np.float32) for size in sizes]
        timed = [isolated(time_picture, variant, picture, machine.runs) for picture in pictures]
        span = " to ".join(f"{height}x{width}" for height, width in sizes)
        yield _row(f"DRN-DA `{variant}`, {span}", *((one.seconds, one.peak) for one in timed))


def _time_cell(repeats: int, copies: int) -> tuple[float, int]:
    """Time 50 steps a network, on one core. With copies of the chips they would not stop early."""
    chips = load_pairs(load_config("configs/munsell.py").config)
    values = np.tile(chips.spectra.values, (copies, 1))
    spectra = Spectra(values, chips.spectra.wavelengths, chips.spectra.names * copies)
    pairs = Pairs(spectra, {"nikon": np.tile(chips.readings["nikon_5100"], (copies, 1))})
    cell, rules = Cell("nikon", len(values) // 2, "lm", 12, 24), Rules(max_epochs=50, patience=50)
    clock = CompileClock()
    with threadpool_limits(1, "blas"):
        seconds = fit_cell(cell, pairs, repeats, 0, rules).seconds.sum()
    return seconds - clock.seconds, peak_bytes()


def _row(work: str, usual: tuple[float, int], tenfold: tuple[float, int]) -> Row:
    costs = [f"{duration(seconds)}, {peak / 1e9:.1f} GB" for seconds, peak in (usual, tenfold)]
    return Row(work, " to ".join(costs), ratio=f"{tenfold[0] / usual[0]:.1f}")
