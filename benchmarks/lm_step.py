"""One Levenberg-Marquardt step a network, on 455 of the Munsell chips through one camera."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Machine, Row, agreement, best_seconds, isolated, verdict
from jaxspec.networks.flops import count_flops
from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.levenberg_marquardt import LevenbergMarquardt
from jaxspec.regression.lm_step import linearize, solve
from jaxspec.regression.mlp import Weights, nguyen_widrow
from jaxspec.regression.scaling import Scaling
from jaxspec.regression.solver import Samples
from jaxspec.runs.configs import load_config
from jaxspec.runs.progress import duration
from jaxspec.study.data import load_data
from jaxspec.study.runner import worker_count
from tests.references.dense_lm import dense_step

TARGETS = {(24,): 800, (48,): 800, (12, 24): 150, (24, 24): 150, (48, 48): 40}
_SAMPLES, _VALIDATION, _REPEATS = 455, 97, 41
# Large enough that the first step is accepted, so that each solver takes exactly one.
_MU = 10.0


class Problem(NamedTuple):
    """A network's starting weights, and scaled float32 samples, one a row."""

    weights: tuple[np.ndarray, ...]
    x: np.ndarray
    y: np.ndarray


def rows(machine: Machine) -> Iterator[Row]:
    """Time one Levenberg-Marquardt step against both peers, for five shapes."""
    for hidden, target in list(TARGETS.items())[: 1 if machine.rehearsal else None]:
        problem = isolated(draw_problem, hidden, _SAMPLES)
        seconds, step, flops = isolated(_time_ours, problem)
        dense, dense_answer = isolated(time_dense, problem)
        torch, torch_answer = isolated(_time_torch, problem, machine.on_cpu)
        distance = max(agreement(step, answer, 1e-2) for answer in (dense_answer, torch_answer))
        ratio = min(dense, torch) / seconds
        yield Row(
            f"LM step, {'-'.join(map(str, hidden))}",
            duration(seconds),
            f"dense JAX {duration(dense)}, torch-lm {duration(torch)}",
            f"{ratio:,.0f}",
            verdict(str(target), ratio >= target) if machine.on_cpu else "",
            f"{distance:.0e}",
            machine.share(flops, seconds),
        )


def draw_problem(hidden: tuple[int, ...], samples: int) -> Problem:
    """Return a seeded problem with the Nikon's readings."""
    pairs, rng = load_data(load_config("configs/munsell.py")).pairs, np.random.default_rng(0)
    chosen = rng.permutation(len(pairs.spectra.values))[:samples]
    x, y = pairs.readings["nikon_5100"][chosen], pairs.spectra.values[chosen]
    weights = nguyen_widrow((3, *hidden, y.shape[1]), rng)
    problem = Problem(weights, Scaling.of_inputs(x).apply(x), Scaling.of_targets(y).apply(y))
    return jax.tree.map(lambda values: values.astype(np.float32), problem)


def time_dense(problem: Problem) -> tuple[float, np.ndarray]:
    """Return the seconds of the textbook step in JAX, and the step."""
    arguments = jax.device_put((*problem, _MU))
    with jax.default_matmul_precision("highest"):
        step = _flat(dense_step(*arguments)[0])
        return best_seconds(
            lambda: jax.block_until_ready(dense_step(*arguments)), _runs(problem)
        ), step


def _time_ours(problem: Problem) -> tuple[float, np.ndarray, float]:
    """Train a cell of copies for one step on each worker, as a grid would, with all its checks."""
    training = Samples(*jax.device_put((problem.x.T, problem.y.T)))
    one = problem.weights, training, Samples(*(part[:, :_VALIDATION] for part in training))
    cell: tuple[Weights, Samples, Samples] = jax.device_put(
        jax.tree.map(lambda values: np.stack([values] * _REPEATS), one)
    )
    solver, workers = LevenbergMarquardt(max_epochs=1, mu=_MU), worker_count()

    state = train_networks(*cell, solver)
    assert state.trials.tolist() == [1] * _REPEATS
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
        seconds = best_seconds(
            lambda: list(pool.map(lambda _: train_networks(*cell, solver), range(workers))),
            _runs(problem),
        )
    step = _flat([layer[0] for layer in state.weights]) - _flat(problem.weights)
    traced = jax.jit(lambda w, mu: solve(w, linearize(w, *training), mu)).trace(one[0], _MU)
    return seconds / (workers * _REPEATS), step, count_flops(traced.jaxpr.jaxpr)


def _time_torch(problem: Problem, on_cpu: bool) -> tuple[float, np.ndarray]:
    from benchmarks.peers.torch_lm import make_step

    step = make_step(*problem, _MU, "cpu" if on_cpu else "cuda")
    answer = _flat(step()) - _flat(problem.weights)
    return best_seconds(step, _runs(problem)), answer


def _runs(problem: Problem) -> int:
    return 10 if sum(layer.size for layer in problem.weights) < 2000 else 3


def _flat(layers: Sequence[np.ndarray | jax.Array]) -> np.ndarray:
    return np.concatenate([np.ravel(layer) for layer in layers])
