"""Running a grid's cells on every core, and keeping each as it finishes."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from jaxspec.regression.levenberg_marquardt import Rules
from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import term_count
from jaxspec.runs import devices
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Pairs
from jaxspec.study.cells import Cell
from jaxspec.study.fitting import fit_cell


def run_cells(
    cells: Sequence[Cell], pairs: Pairs, repeats: int, seed: int, rules: Rules, folder: Path
) -> pd.DataFrame:
    """Fit the cells that ``folder`` does not hold yet, and return the rows of all."""
    paths = {cell: folder / f"{cell.key}.parquet" for cell in cells}
    finished = {cell: repeats if path.exists() else 0 for cell, path in paths.items()}
    # The longest go first, so that the cores finish together.
    waiting = sorted((cell for cell in cells if not finished[cell]), key=_cost, reverse=True)
    stopping, reporting = threading.Event(), threading.Lock()

    def percent_done() -> int:
        work = sum(count * _cost(cell) for cell, count in finished.items())
        return 100 * work // (repeats * sum(map(_cost, cells)))

    def run(cell: Cell) -> None:
        def on_progress(count: int) -> None:
            if stopping.is_set():
                raise CancelledError
            with reporting:
                finished[cell] = count
                report(percent_done())

        rows = fit_cell(cell, pairs, repeats, seed, rules, on_progress)
        with atomic_path(paths[cell]) as draft:
            rows.to_parquet(draft)
        on_progress(repeats)

    with (
        progress("per cent of the work", 100, percent_done()) as report,
        # One cell a core beats threads inside matrices this small.
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(devices.core_count() if devices.on_cpu() else 2) as pool,
    ):
        try:
            for future in as_completed([pool.submit(run, cell) for cell in waiting]):
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    return pd.concat([pd.read_parquet(path) for path in paths.values()], ignore_index=True)


def _cost(cell: Cell) -> int:
    """Estimate a model's time: a network's from its hidden weights, as larger ones stop sooner."""
    inputs = 3 * len(cell.cameras.split("+"))
    if cell.hidden:
        return coefficient_count((inputs, *cell.hidden))
    return 1 + term_count(inputs, cell.degree) // 6
