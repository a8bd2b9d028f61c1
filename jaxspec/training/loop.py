"""The training loop: steps, validation, checkpoints and resume."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import jax
import numpy as np

from jaxspec.datasets.patches import PatchSampler
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import DivergedError
from jaxspec.evaluation.scenes import Scoring, validation_errors
from jaxspec.models.trained import MODEL_TREES, TrainedModel
from jaxspec.runs import processes
from jaxspec.runs.checkpoints import Checkpoints
from jaxspec.runs.preemption import preemption_notice, stop_for
from jaxspec.runs.progress import progress
from jaxspec.training.learners import Learner
from jaxspec.training.metric_writer import open_metric_writer
from jaxspec.training.step import TrainState

_STEPS_BETWEEN_POLLS = 10
_BATCHES_AHEAD = 2

logger = logging.getLogger(__name__)


def train_model(
    model: TrainedModel,
    learner: Learner,
    sampler: PatchSampler,
    valid: Sequence[Scene],
    workdir: Path,
) -> tuple[int, float]:
    """Train from the latest checkpoint, or from ``model``, and return the best step and its MRAE.

    The model's arrays are consumed. The result is in the workdir's checkpoints.
    """
    if tiled := Scoring().tiled([model], valid):
        side = max(tiled.values())
        logger.info("%d validation scenes go through in tiles of %d", len(tiled), side)
    checkpoints = Checkpoints(workdir)
    checkpoints.set_damaged_aside()
    start = checkpoints.latest() or 0
    if start:
        logger.info("resuming after step %d of %d", start, model.metadata.steps)
        learner = learner._replace(state=checkpoints.load(start, learner.state))
    try:
        if start < model.metadata.steps:
            _take_steps(model, learner, start, sampler, valid, workdir, checkpoints)
    except DivergedError as error:
        kept = checkpoints.latest()
        outcome = f"the checkpoint of step {kept} is kept" if kept else "nothing was saved"
        raise DivergedError(
            f"training stopped: {error}, and {outcome}. "
            "Try a lower --config.optimizer.learning_rate in another workdir"
        ) from None
    best = checkpoints.best()
    assert best is not None, "the last step is always validated"
    return best


def _take_steps(
    model: TrainedModel,
    learner: Learner,
    start: int,
    sampler: PatchSampler,
    valid: Sequence[Scene],
    workdir: Path,
    checkpoints: Checkpoints,
) -> None:
    config, steps, synthetic = model.metadata.config, model.metadata.steps, valid[0].synthetic
    state = learner.state

    def batch_at(step: int) -> Any:
        return processes.place(sampler.batch(step), learner.batch_sharding)

    # Compiled here, so that the time left is estimated from steps alone.
    train_step = learner.compiled(state, *batch_at(start), np.int32(0))
    logger.info("compiled; training")
    with (
        processes.by_the_leader(open_metric_writer(workdir, start, synthetic)) as write_metrics,
        progress("steps", steps, start) as report,
        closing(_prefetch(batch_at, range(start, steps))) as batches,
        preemption_notice() as signals,
    ):
        losses = _Losses()
        saved_at = time.monotonic()
        for step, (images, cubes) in enumerate(batches, start + 1):
            state, loss = train_step(state, images, cubes, np.int32(step))
            losses.add(step, loss)
            report(step - 1)
            validating = step % config["validate_every"] == 0 or step == steps
            overdue = _agreed(step, time.monotonic() - saved_at >= config["save_every_seconds"])
            preempted = _agreed(step, bool(signals))
            saving = validating or overdue or preempted
            metrics = {}
            if saving or step % config["log_every"] == 0 or step == 1:
                metrics = losses.summarise() | learner.settings_at(step)
                if validating:
                    metrics["valid_mrae"] = _validate(_current(model, state), valid)
                if write_metrics:
                    write_metrics(step, metrics)
                _log(step, steps, metrics, synthetic)
            if saving:
                _save(checkpoints, step, state | _probe(model, state), metrics.get("valid_mrae"))
                saved_at = time.monotonic()
            if preempted and step < steps:
                raise stop_for(signals, f"step {step} is saved, and the same command resumes")
    # The run is whole, but a script or a sweep must still stop.
    if processes.total(bool(signals)):
        raise stop_for(signals, "the last step is saved, and the run is finished")


def _prefetch(batch_at: Callable[[int], Any], steps: range) -> Generator[Any]:
    """Yield each step's batch, making the next ones while earlier steps run."""
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for step in steps:
            pending.append(pool.submit(batch_at, step))
            if len(pending) > _BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _agreed(step: int, wish: bool) -> bool:
    """Say whether any process has this wish. Asking them all is too slow for every step."""
    if jax.process_count() > 1 and step % _STEPS_BETWEEN_POLLS:
        return False
    return processes.total(wish) > 0


def _current(model: TrainedModel, state: TrainState) -> TrainedModel:
    """Return the model as it stands, on one of this process's devices."""
    trees: TrainState = {name: state[name] for name in MODEL_TREES if name in state}
    return model.with_trees(jax.tree.map(lambda array: array.addressable_data(0), trees))


def _probe(model: TrainedModel, state: TrainState) -> TrainState:
    """Return what a checkpoint needs to tell later whether a user's network has changed."""
    if "network" not in model.metadata.parts:
        return {}
    everywhere = jax.tree.leaves(state)[0].sharding
    return {"probe": processes.place({"spectra": _current(model, state).probe()}, everywhere)}


def _validate(model: TrainedModel, scenes: Sequence[Scene]) -> float:
    """Return the mean MRAE without true values near zero. Each process scores some scenes."""
    metadata = model.metadata
    # Those who choose on the test scenes do so by the score that they publish.
    border = metadata.config["scoring"]["border"] if metadata.chosen_on_test else 0
    mine = scenes[jax.process_index() :: jax.process_count()]
    return processes.total(
        sum(validation_errors(model, mine, Scoring(border=border))) / len(scenes)
    )


class _Losses:
    """The losses since the last summary. Each is read a step late, to keep the device busy."""

    def __init__(self) -> None:
        self._values: list[float] = []
        self._pending: tuple[int, jax.Array] | None = None
        self._since = time.monotonic()

    def add(self, step: int, loss: jax.Array) -> None:
        self._collect()
        self._pending = step, loss

    def summarise(self) -> dict[str, float]:
        self._collect()
        now = time.monotonic()
        seconds = (now - self._since) / len(self._values)
        summary = {"loss": fmean(self._values), "seconds_per_step": seconds}
        self._values, self._since = [], now
        return summary

    def _collect(self) -> None:
        if self._pending is not None:
            (step, loss), self._pending = self._pending, None
            if not math.isfinite(loss):
                raise DivergedError(f"the loss is not finite at step {step}")
            self._values.append(float(loss))


def _save(checkpoints: Checkpoints, step: int, state: TrainState, error: float | None) -> None:
    # A step's loss is from before its update, so it does not vouch for these arrays.
    if not all(np.isfinite(np.asarray(leaf)).all() for leaf in jax.tree.leaves(state)):
        raise DivergedError(f"the weights are not finite after step {step}")
    checkpoints.save(step, state, error)


def _log(step: int, steps: int, metrics: dict[str, float], synthetic: bool) -> None:
    line = f"step {step}/{steps}: loss {metrics['loss']:.4f}"
    if "valid_mrae" in metrics:
        line += f", validation MRAE {metrics['valid_mrae']:.4f}"
    logger.info("%s%s", line, " (synthetic scenes)" if synthetic else "")
