"""The cost of ten times the repeats, the samples and the pixels."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import CompileClock, Machine, Row, isolated, peak_bytes
from benchmarks.networks import time_image
from jaxspec.runs.configs import load_config
from jaxspec.runs.progress import duration
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study.cells import Cell
from jaxspec.study.data import load_data
from jaxspec.study.fitting import fit_cell
from jaxspec.study.protocol import Protocol
from jaxspec.study.scoring import score_fits

_IMAGES = {"small": [(248, 248), (784, 784)], "paper": [(152, 162), (482, 512)]}


def cell_rows(machine: Machine) -> Iterator[Row]:
    """Time one cell of a grid at ten times the repeats, and at ten times the samples."""
    usual = isolated(_time_cell, 41, 1)
    yield _row("A 12-24 cell, 41 to 410 repeats", usual, isolated(_time_cell, 410, 1))
    yield _row("A 12-24 cell, 1,268 to 12,680 samples", usual, isolated(_time_cell, 41, 10))


def image_rows(machine: Machine) -> Iterator[Row]:
    """Time DRN-DA at ten times the pixels."""
    for variant, sizes in _IMAGES.items():
        images = [np.random.default_rng(0).random((*size, 3), np.float32) for size in sizes]
        config = load_config(f"configs/drnda.py:{variant}")
        timed = [isolated(time_image, config, image, machine.runs) for image in images]
        span = " to ".join(f"{height}x{width}" for height, width in sizes)
        yield _row(f"DRN-DA `{variant}`, {span}", *((one.seconds, one.peak) for one in timed))


def _time_cell(repeats: int, copies: int) -> tuple[float, int]:
    """Time 50 steps a network, on one core. With copies of the chips they would not stop early."""
    config = load_config("configs/munsell.py:bench")
    config.repeats, config.lm.max_epochs, config.lm.patience = repeats, 50, 50
    data = load_data(config)
    chips = data.pairs
    values = np.tile(chips.spectra.values, (copies, 1))
    spectra = Spectra(values, chips.spectra.wavelengths, chips.spectra.names * copies)
    pairs = Pairs(spectra, {"nikon": np.tile(chips.readings["nikon_5100"], (copies, 1))})
    cell = Cell("nikon", len(values) // 2, "lm", 12, 24, inputs=3)
    copied = replace(data, pairs=pairs, groups=np.arange(len(values)))
    clock, started = CompileClock(), time.perf_counter()
    with threadpool_limits(1, "blas"):
        score_fits(next(fit_cell(cell, copied, Protocol.of(config), range(repeats), {})), spectra)
    return time.perf_counter() - started - clock.seconds, peak_bytes()


def _row(work: str, usual: tuple[float, int], tenfold: tuple[float, int]) -> Row:
    costs = [f"{duration(seconds)}, {peak / 1e9:.1f} GB" for seconds, peak in (usual, tenfold)]
    return Row(work, " to ".join(costs), ratio=f"{tenfold[0] / usual[0]:.1f}")
