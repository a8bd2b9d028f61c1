"""The training loop: steps, validation, checkpoints and resume."""

import logging
import math
import signal
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float
from ml_collections import ConfigDict

from jaxspec.datasets.patches import PatchSampler
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import DivergedError, PreemptedError
from jaxspec.evaluation.scenes import mean_mrae
from jaxspec.models.network import NetworkModel
from jaxspec.networks.layers import Network
from jaxspec.runs import processes
from jaxspec.runs.checkpoints import Checkpoints, open_checkpoints
from jaxspec.runs.preemption import preemption_notice
from jaxspec.runs.progress import progress
from jaxspec.training.learners import build_learner
from jaxspec.training.metric_writer import open_metric_writer
from jaxspec.training.prefetch import prefetch
from jaxspec.training.step import TrainState

_STEPS_BETWEEN_POLLS = 10

logger = logging.getLogger(__name__)


def train_network(
    config: ConfigDict,
    steps: int,
    network: Network,
    camera: Float[np.ndarray, "bands 3"] | None,
    sampler: PatchSampler,
    valid: Sequence[Scene],
    workdir: Path,
) -> tuple[int, float]:
    """Train from the latest checkpoint, or the start, and return the best step and its MRAE.

    The arrays of ``network`` are consumed. The result is in the workdir's checkpoints.
    ``camera`` is the matrix from a spectrum to its RGB, if one is known.
    """
    graph, learner = nnx.graphdef(network), build_learner(config, steps, network, camera)
    state = learner.state
    synthetic = valid[0].synthetic

    def validate(state: TrainState) -> float:
        weights = jax.tree.map(lambda leaf: leaf.addressable_data(0), state["weights"])
        model = NetworkModel(nnx.merge(graph, weights), valid[0].wavelengths)
        mine = valid[jax.process_index() :: jax.process_count()]
        return processes.total(len(mine) / len(valid) * mean_mrae(model, mine) if mine else 0.0)

    def agreed(step: int, *wishes: bool) -> list[bool]:
        # Several processes must act together, and asking them all is too slow for every step.
        if jax.process_count() > 1 and step % _STEPS_BETWEEN_POLLS:
            return [False] * len(wishes)
        return [processes.total(wish) > 0 for wish in wishes]

    with open_checkpoints(workdir, writer=True) as checkpoints:
        start = checkpoints.latest() or 0
        if start:
            logger.info("resuming after step %d of %d", start, steps)
            state = checkpoints.load(start, state)
        if start < steps:
            # Compiled here, so that the time left is estimated from steps alone.
            first = processes.place(sampler.batch(start), learner.batch)
            advance = learner.compile(state, *first)
            logger.info("compiled; training")
        with (
            processes.by_the_leader(open_metric_writer(workdir, start, synthetic)) as record,
            progress("steps", steps, start) as report,
            closing(prefetch(sampler.batch, range(start, steps), learner.batch)) as batches,
            preemption_notice() as notice,
        ):
            losses = _Losses()
            saved_at = time.monotonic()
            try:
                for step, batch in enumerate(batches, start + 1):
                    state, loss = advance(state, *batch)
                    losses.add(step, loss)
                    report(step - 1)
                    validating = step % config.validate_every == 0 or step == steps
                    overdue = time.monotonic() - saved_at >= config.save_every_seconds
                    overdue, preempted = agreed(step, overdue, bool(notice))
                    saving = validating or overdue or preempted
                    metrics = {}
                    if saving or step % config.log_every == 0 or step == 1:
                        metrics = losses.summarise() | learner.settings_at(step)
                        if validating:
                            metrics["valid_mrae"] = validate(state)
                        if record:
                            record(step, metrics)
                        _log(step, steps, metrics, synthetic)
                    if saving:
                        _save(checkpoints, step, state, metrics.get("valid_mrae"))
                        saved_at = time.monotonic()
                    if preempted and step < steps:
                        saved = f"step {step} is saved, and the same command resumes"
                        raise (KeyboardInterrupt if signal.SIGINT in notice else PreemptedError)(
                            saved
                        )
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
