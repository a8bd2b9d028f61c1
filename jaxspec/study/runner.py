"""Running a grid's cells on every core, and keeping each as it finishes."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path

import jax
import pandas as pd
from threadpoolctl import threadpool_limits

from jaxspec.regression.levenberg_marquardt import Rules
from jaxspec.runs import devices
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Pairs
from jaxspec.study.cells import Cell
from jaxspec.study.fitting import fit_cell

_ACCELERATOR_BYTES_A_CELL = 6 * 2**30
_CELLS_A_WORKER = 2


def run_cells(
    cells: Sequence[Cell], pairs: Pairs, repeats: int, seed: int, rules: Rules, folder: Path
) -> pd.DataFrame:
    """Fit the cells that ``folder`` does not hold yet, and return the rows of all."""
    paths = {cell: folder / f"{cell.key}.parquet" for cell in cells}
    finished = {cell: repeats if path.exists() else 0 for cell, path in paths.items()}
    waiting = _in_order([cell for cell in cells if not finished[cell]])
    waiting_cost = sum(cell.cost for cell in waiting)
    total_work = repeats * sum(cell.cost for cell in cells)
    work = sum(count * cell.cost for cell, count in finished.items())
    stopping, reporting = threading.Event(), threading.Lock()

    def percent_done() -> int:
        return 100 * work // total_work

    def run(cell: Cell) -> None:
        def on_progress(count: int) -> None:
            nonlocal work
            if stopping.is_set():
                raise CancelledError
            with reporting:
                work += (count - finished[cell]) * cell.cost
                finished[cell] = count
                report(percent_done())

        # A cell that is much of the work would leave the other cores idle at the end.
        share = _CELLS_A_WORKER * cell.cost / waiting_cost if devices.on_cpu() else 0
        threads = max(1, min(math.ceil(share * worker_count()), worker_count(), repeats))
        rows = fit_cell(cell, pairs, repeats, seed, rules, on_progress, threads)
        with atomic_path(paths[cell]) as draft:
            rows.to_parquet(draft)
        on_progress(repeats)

    with (
        progress("per cent of the work", 100, percent_done()) as report,
        # One cell a core beats threads inside matrices this small.
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(worker_count()) as pool,
    ):
        try:
            for future in as_completed([pool.submit(run, cell) for cell in waiting]):
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    return pd.concat([pd.read_parquet(path) for path in paths.values()], ignore_index=True)


def worker_count() -> int:
    """Count the cells that run at once: one a core, as far as a GPU's memory allows.

    A GPU runs one cell's kernels while the other cells compile or are scored.
    """
    if devices.on_cpu():
        return devices.core_count()
    memory = jax.local_devices()[0].memory_stats()["bytes_limit"]
    return max(1, min(devices.core_count(), memory // _ACCELERATOR_BYTES_A_CELL))


def _in_order(cells: list[Cell]) -> list[Cell]:
    # The longest go first, so that the workers finish together.
    cells = sorted(cells, key=lambda cell: cell.cost, reverse=True)
    if devices.on_cpu():
        return cells
    # Compiling takes longer than training there. One cell of each program leads, so that the
    # workers compile different programs, and not all the same one.
    leaders = {cell.program: cell for cell in reversed(cells)}
    return sorted(cells, key=lambda cell: leaders[cell.program] != cell)
