"""Running a grid's cells on every core and device, and keeping each as it finishes."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import jax
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from jaxspec.runs import devices
from jaxspec.runs.progress import progress
from jaxspec.study.best_models import save_model
from jaxspec.study.cells import Cell
from jaxspec.study.costs import cost
from jaxspec.study.data import StudyData
from jaxspec.study.fitting import fit_cell
from jaxspec.study.protocol import Protocol
from jaxspec.study.scoring import score_fits
from jaxspec.study.store import MODELS, Store

_ACCELERATOR_BYTES_A_CELL = 6 * 2**30
_TASKS_A_WORKER = 2


@dataclass(frozen=True)
class Runner:
    """Fits cells to the data, and keeps them in the store."""

    data: StudyData
    protocol: Protocol
    store: Store

    def run(self, cells: Sequence[Cell]) -> None:
        """Fit those that the store does not hold yet."""
        repeats, workers = self.protocol.repeats, worker_count()
        finished = {cell: repeats if self.store.has(cell) else 0 for cell in cells}
        tasks = _by_program([cell for cell in cells if not finished[cell]])
        waiting_cost = sum(cost(cell) for task in tasks for cell in task)
        total_work = max(1, repeats * sum(map(cost, cells)))
        work = sum(count * cost(cell) for cell, count in finished.items())
        stopping, reporting = threading.Event(), threading.Lock()
        worker, next_device = threading.local(), cycle(jax.local_devices())

        def note(cell: Cell, count: int) -> None:
            nonlocal work
            if stopping.is_set():
                raise CancelledError
            with reporting:
                work += (count - finished[cell]) * cost(cell)
                finished[cell] = count
                report(100 * work // total_work)

        def run_task(task: list[Cell]) -> None:
            # A task that is much of the work would leave the other cores idle at the end.
            share = _TASKS_A_WORKER * sum(map(cost, task)) / waiting_cost * devices.on_cpu()
            threads = max(1, min(math.ceil(share * workers), workers, repeats))
            with jax.default_device(worker.device):
                for cell in task:
                    self._run_cell(cell, threads=threads, on_progress=lambda n, c=cell: note(c, n))
                    note(cell, repeats)

        def take_device() -> None:
            worker.device = next(next_device)

        with (
            progress("per cent of the work", 100, 100 * work // total_work) as report,
            # One cell a core beats threads inside matrices this small.
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(workers, initializer=take_device) as pool,
        ):
            try:
                for future in as_completed([pool.submit(run_task, task) for task in tasks]):
                    future.result()
            finally:
                stopping.set()
                pool.shutdown(cancel_futures=True)

    def _run_cell(self, cell: Cell, **training: Any) -> None:
        started, pairs, tables = time.perf_counter(), self.data.pairs, []
        for fits in fit_cell(cell, pairs, self.protocol, **training):
            rows = score_fits(fits, pairs.spectra)
            rows["seconds"] = (time.perf_counter() - started) / len(rows)
            best = int(np.argmin(rows.mse_validation.to_numpy()))
            folder = f"{MODELS}/{fits.cell.folder}"
            save_model(self.store.workdir / folder, fits, best, self.data)
            model = np.where(rows.repeat == best, folder, "")
            tables.append(rows.assign(simulated=pairs.simulated, model=model))
        self.store.save_cell(cell, pd.concat(tables))


def worker_count() -> int:
    """Count the cells that run at once: one a core, as far as the GPUs' memory allows.

    A GPU runs one cell's kernels while its other cells compile or are saved.
    """
    if devices.on_cpu():
        return devices.core_count()
    gpus = jax.local_devices()
    room = sum(gpu.memory_stats()["bytes_limit"] // _ACCELERATOR_BYTES_A_CELL for gpu in gpus)
    return max(len(gpus), min(devices.core_count(), room))


def _by_program(cells: list[Cell]) -> list[list[Cell]]:
    """Gather the cells that share code, the longest first, so that the workers end together."""
    tasks = defaultdict(list)
    for cell in cells:
        tasks[cell.program].append(cell)
    return sorted(tasks.values(), key=lambda task: -sum(map(cost, task)))
