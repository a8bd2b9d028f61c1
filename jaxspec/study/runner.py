"""Running a grid's cells on every core and device, and keeping each as it finishes."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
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
from jaxspec.study.costs import Task, plan_tasks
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
        tasks = plan_tasks([cell for cell in cells if not self.store.has(cell)], repeats)
        waiting = sum(task.seconds for task in tasks)
        total = max(waiting, sum(task.seconds for task in plan_tasks(cells, repeats)), 1e-9)
        done = {cell: 0.0 for task in tasks for cell in task.cells}
        work = total - waiting
        stopping, reporting = threading.Event(), threading.Lock()
        worker, next_device = threading.local(), cycle(jax.local_devices())

        def note(task: Task, cell: Cell, finished: int) -> None:
            nonlocal work
            if stopping.is_set():
                raise CancelledError
            with reporting:
                earlier, done[cell] = (
                    done[cell],
                    task.seconds / len(task.cells) * finished / repeats,
                )
                work += done[cell] - earlier
                report(int(100 * work / total))

        def run_task(task: Task) -> None:
            # A task that is much of the work would leave the other cores idle at the end.
            share = _TASKS_A_WORKER * task.seconds / waiting * devices.on_cpu()
            threads = max(1, min(math.ceil(share * workers), workers, repeats))
            with jax.default_device(worker.device):
                for cell in task.cells:
                    self._run_cell(cell, threads=threads, on_progress=partial(note, task, cell))
                    note(task, cell, repeats)

        def take_device() -> None:
            worker.device = next(next_device)

        with (
            progress("per cent of the work", 100, int(100 * work / total)) as report,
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
        for fits in fit_cell(cell, self.data, self.protocol, **training):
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
