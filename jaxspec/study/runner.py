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
from jaxspec.study.fitting import Fits, fit_cell
from jaxspec.study.protocol import Protocol
from jaxspec.study.resuming import work_left
from jaxspec.study.scoring import score_fits
from jaxspec.study.store import MODELS, Store

_ACCELERATOR_BYTES_PER_CELL = 6 * 2**30
_TASKS_PER_WORKER = 2


@dataclass(frozen=True)
class Runner:
    """Fits cells to the data, and keeps them in the store."""

    data: StudyData
    protocol: Protocol
    store: Store

    def run(self, cells: Sequence[Cell]) -> None:
        """Fit whatever the store lacks of some cells."""
        bands = len(self.data.pairs.spectra.wavelengths)
        work = work_left(self.store, cells, self.protocol, bands)
        tasks = plan_tasks({cell: needs.fits for cell, needs in work.items()})
        all_tasks = plan_tasks({cell: self.protocol.repeats_of(cell) for cell in cells})
        seconds_left = sum(task.seconds for task in tasks)
        seconds_in_all = max(seconds_left, sum(task.seconds for task in all_tasks), 1e-9)
        seconds_done = seconds_in_all - seconds_left
        fraction_done = dict.fromkeys(work, 0.0)
        workers = worker_count()
        stopping = threading.Event()
        reporting = threading.Lock()
        worker = threading.local()
        next_device = cycle(jax.local_devices())

        def percent_done() -> int:
            return int(100 * seconds_done / seconds_in_all)

        def on_progress(task: Task, cell: Cell, fitted: int) -> None:
            nonlocal seconds_done
            if stopping.is_set():
                raise CancelledError
            fraction = fitted / work[cell].fits if fitted < work[cell].fits else 1.0
            with reporting:
                seconds_done += (fraction - fraction_done[cell]) * task.seconds / len(task.cells)
                fraction_done[cell] = fraction
                report(percent_done())

        def run_task(task: Task) -> None:
            threads = 1
            if devices.on_cpu():
                # A task that is much of the work would leave the other cores idle at the end.
                share = _TASKS_PER_WORKER * task.seconds / seconds_left
                threads = min(math.ceil(share * workers), workers)
            with jax.default_device(worker.device):
                for cell in task.cells:
                    self._run_cell(
                        cell,
                        work[cell].repeats,
                        threads=max(1, min(threads, work[cell].fits)),
                        on_progress=partial(on_progress, task, cell),
                    )
                    on_progress(task, cell, work[cell].fits)

        def take_device() -> None:
            worker.device = next(next_device)

        with (
            progress("per cent of the work", 100, percent_done()) as report,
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

    def _run_cell(self, cell: Cell, repeats: Sequence[int], **training: Any) -> None:
        """Fit some repeats, and add them to those that the cell has."""
        started = time.perf_counter()
        old = self.store.rows([cell])
        networks = self.store.networks(cell)
        fitted = list(fit_cell(cell, self.data, self.protocol, repeats, networks, **training))
        scored = [score_fits(fits, self.data.pairs.spectra) for fits in fitted]
        new = pd.concat(scored, ignore_index=True)
        rows = _add_rows(old, new, time.perf_counter() - started, self.data.pairs.simulated)

        to_save = []
        for method, candidates in rows.groupby("method"):
            best = candidates.index[np.argmin(candidates.mse_validation.to_numpy())]
            # If it is not among those just fitted, it was the best before, and is saved already.
            if found := _find(fitted, method, rows.repeat[best]):
                fits, index = found
                folder = f"{MODELS}/{fits.cell.folder}"
                rows.loc[candidates.index, "model"] = np.where(candidates.index == best, folder, "")
                to_save.append((folder, fits, index))

        if old is not None and to_save:
            # Or else a kill could leave a row that names the folder of another repeat's model.
            replaced = old.model.isin([folder for folder, _, _ in to_save])
            self.store.save_rows(cell, old.assign(model=old.model.mask(replaced, "")))
        if cell.method == "lm":
            self.store.save_networks(cell, networks)
        for folder, fits, index in to_save:
            save_model(self.store.workdir / folder, fits, index, self.data)
        self.store.save_rows(cell, rows)


def _add_rows(
    old: pd.DataFrame | None, new: pd.DataFrame, seconds: float, simulated: bool
) -> pd.DataFrame:
    """Return a cell's table, in which rows that took ``seconds`` join or replace the old ones."""
    key = ["method", "repeat"]
    is_ensemble = new.method == "ensemble"
    new = new.assign(seconds=0.0, simulated=simulated, model="")
    is_first = pd.Series(True, new.index)
    if old is not None:
        earlier = new[key].merge(old, how="left").seconds
        is_first = earlier.isna()
        new["seconds"] = earlier.fillna(0.0)
    # The new repeats share the time. An ensemble took that of all its members.
    sharing = is_first & ~is_ensemble
    new.loc[sharing, "seconds"] = seconds / max(1, sharing.sum())
    new.loc[is_ensemble, "seconds"] += seconds
    if old is None:
        return new
    rows = pd.concat([old, new]).drop_duplicates(key, keep="last")
    rows = rows.assign(is_ensemble=rows.method == "ensemble")
    return rows.sort_values(["is_ensemble", "repeat"], ignore_index=True)[new.columns]


def _find(fitted: Sequence[Fits], method: str, repeat: int | np.integer) -> tuple[Fits, int] | None:
    """Return the fits that hold one model, and its index there."""
    for fits in fitted:
        if fits.cell.method == method and repeat in fits.repeats:
            return fits, fits.repeats.index(repeat)
    return None


def worker_count() -> int:
    """Count the cells that run at once: one a core, as far as the GPUs' memory allows.

    A GPU runs one cell's kernels while its other cells compile or are saved.
    """
    if devices.on_cpu():
        return devices.core_count()
    gpus = jax.local_devices()
    room = sum(gpu.memory_stats()["bytes_limit"] // _ACCELERATOR_BYTES_PER_CELL for gpu in gpus)
    return max(len(gpus), min(devices.core_count(), room))
