"""Levenberg-Marquardt training of many networks at once, each with its own damping and stop."""

import enum
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxspec.regression.lm_step import Linearization, linearize, solve
from jaxspec.regression.mlp import Weights, layer_inputs
from jaxspec.runs.devices import ONE_CORE_OPTIONS, on_cpu

# Control returns to Python, for progress and Ctrl-C, after a lane has worked on this many elements.
_ELEMENTS_PER_CALL = 2**23
_FEWEST_ROUNDS = 8
# Elements of the step's matrix that all lanes may hold together: a CPU's cache, or a GPU's memory.
_CPU_ELEMENTS = 2**15
_ACCELERATOR_ELEMENTS = 2**27
_CPU_OPTIONS = {"xla_cpu_parallel_codegen_split_count": 1, **ONE_CORE_OPTIONS}
if jax.__version_info__ < (0, 11):
    # The older code generator takes half as long, and its loops are as fast here.
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False


@dataclass(frozen=True)
class Rules:
    """Damping and stopping. An epoch is an accepted step. The defaults are the chip study's."""

    max_epochs: int = 1000
    patience: int = 6
    """Stop after this many epochs in a row without a better validation error."""
    mu: float = 1e-3
    mu_decrease: float = 0.1
    mu_increase: float = 10.0
    mu_min: float = 1e-12
    """Without a floor, mu can underflow to zero and stay there."""
    mu_max: float = 1e10
    min_gradient: float = 1e-7


class Stop(enum.IntEnum):
    """Why a network stopped."""

    RUNNING = 0
    VALIDATION = 1
    EPOCHS = 2
    DAMPING = 3
    GRADIENT = 4


class Samples(NamedTuple):
    """Scaled inputs and targets, with a first axis over networks outside `jax.vmap`."""

    x: Float[Array, "*networks inputs samples"]
    y: Float[Array, "*networks bands samples"]


class State(NamedTuple):
    """Training so far. Errors are sums of squares in the scaled units."""

    weights: Weights
    error: Float[Array, "*networks"]
    best_weights: Weights
    """The weights with the lowest validation error: the result."""
    best_error: Float[Array, "*networks"]
    mu: Float[Array, "*networks"]
    epochs: Int[Array, "*networks"]
    trials: Int[Array, "*networks"]
    """Steps tried, accepted or not."""
    stale_epochs: Int[Array, "*networks"]
    stop: Int[Array, "*networks"]


def train_networks(
    weights: Weights,
    training: Samples,
    validation: Samples,
    rules: Rules,
    lanes: int | None = None,
    threads: int = 1,
    on_progress: Callable[[int], object] = lambda finished: None,
) -> State:
    """Train networks of one shape, stacked on every argument's first axis, until each stops.

    ``lanes`` networks step together under `jax.vmap`, and one that stops hands its lane to the
    next. The default suits the device. ``threads`` each take some of the networks, which changes no
    result. ``on_progress`` is given the number that have stopped.
    """
    networks = len(training.x)
    unknowns = sum(layer.size for layer in weights[:-1]) // networks
    elements = unknowns * max(unknowns, training.x.shape[2])
    if lanes is None:
        lanes = max(1, (_CPU_ELEMENTS if on_cpu() else _ACCELERATOR_ELEMENTS) // elements)
    rounds = max(_FEWEST_ROUNDS, _ELEMENTS_PER_CALL // elements)
    # A GPU's default matmul keeps 10 bits, too few for normal equations.
    with jax.default_matmul_precision("highest"):
        start = _jitted(_start, "rules")(weights, training, validation, rules)
    x64 = jax.config.values["jax_enable_x64"]
    owner, finished = np.arange(networks) % threads, [0] * threads

    def advance(state: State, rounds: int) -> State:
        # These settings belong to a thread.
        with jax.default_matmul_precision("highest"), jax.enable_x64(x64):
            jitted = _jitted(_advance, "rules", "lanes")
            return jitted(state, training, validation, rules, min(lanes, networks), rounds)

    def train_share(thread: int) -> State:
        # The others' networks are marked as stopped, so that all threads run one program.
        mine = owner == thread
        stop = np.where(mine, Stop.RUNNING, Stop.EPOCHS).astype(np.int32)
        state = start._replace(stop=jax.device_put(stop))
        while finished[thread] < mine.sum():
            state = advance(state, rounds)
            finished[thread] = int(np.count_nonzero(np.asarray(state.stop)[mine]))
            on_progress(sum(finished))
        return state

    if threads == 1:
        return train_share(0)
    advance(start, 0)  # Or else each thread would compile.
    with ThreadPoolExecutor(threads) as pool:
        shares = list(pool.map(train_share, range(threads)))
    return jax.tree.map(
        lambda *all_: jax.device_put(np.stack(all_)[owner, range(networks)]), *shares
    )


@cache
def _jitted(function: Callable[..., State], *static: str) -> Any:
    # Not a decorator: asking for the device on import would start JAX's backend.
    options = _CPU_OPTIONS if on_cpu() else {}
    return jax.jit(function, static_argnames=static, compiler_options=options)


def _squared_error(weights: Weights, samples: Samples) -> Float[Array, ""]:
    return jnp.sum((samples.y - weights[-1].T @ layer_inputs(weights, samples.x)[-1]) ** 2)


def _start(weights: Weights, training: Samples, validation: Samples, rules: Rules) -> State:
    error = jax.vmap(_squared_error)(weights, training)
    best_error = jax.vmap(_squared_error)(weights, validation)
    zero = jnp.zeros(len(error), jnp.int32)
    mu = jnp.full_like(error, rules.mu)
    return State(weights, error, weights, best_error, mu, zero, zero, zero, zero)


def _advance(
    state: State,
    training: Samples,
    validation: Samples,
    rules: Rules,
    lanes: int,
    rounds: int | Int[Array, ""],
) -> State:
    """Give up to ``rounds`` rounds to the first ``lanes`` networks that are still running."""

    def play_round(carry: tuple[Array, State]) -> tuple[Array, State]:
        played, state = carry
        chosen = jnp.argsort(state.stop != Stop.RUNNING.value, stable=True)[:lanes]
        pick = partial(jax.tree.map, lambda leaf: leaf[chosen])
        advanced = _round(pick(state), pick(training), pick(validation), rules)
        return played + 1, jax.tree.map(lambda old, new: old.at[chosen].set(new), state, advanced)

    def unfinished(carry: tuple[Array, State]) -> Bool[Array, ""]:
        played, state = carry
        return (played < rounds) & jnp.any(state.stop == Stop.RUNNING.value)

    return lax.while_loop(unfinished, play_round, (jnp.int32(0), state))[1]


def _round(start: State, training: Samples, validation: Samples, rules: Rules) -> State:
    """Linearize every lane, then try steps until one lane has moved or stopped."""
    each_lane = jax.vmap if len(start.mu) > 1 else _only_lane
    sums = each_lane(linearize)(start.weights, *training)
    trial = each_lane(partial(_trial, rules=rules))
    return lax.while_loop(
        lambda state: jnp.all((state.epochs == start.epochs) & (state.stop == start.stop)),
        lambda state: trial(state, sums, training, validation),
        start,
    )


def _only_lane(function: Callable[..., Any]) -> Callable[..., Any]:
    """Do as `jax.vmap` would over one lane, for which XLA would copy the operands of products."""

    def call(*lanes: Any) -> Any:
        result = function(*jax.tree.map(lambda leaf: leaf[0], lanes))
        return jax.tree.map(lambda leaf: leaf[None], result)

    return call


def _trial(
    state: State, sums: Linearization, training: Samples, validation: Samples, rules: Rules
) -> State:
    """Try one step for one network."""
    weights = jax.tree.map(jnp.add, state.weights, solve(state.weights, sums, state.mu))
    error = _squared_error(weights, training)
    validation_error = _squared_error(weights, validation)
    flat = sums.gradient_norm() < rules.min_gradient
    # NaN compares false, so a failed factorisation counts as a rejection.
    accepted = (error < state.error) & ~flat
    improved = accepted & (validation_error < state.best_error)

    mu = state.mu * jnp.where(accepted, rules.mu_decrease, rules.mu_increase)
    epochs = jnp.where(accepted, state.epochs + 1, state.epochs)
    stale = jnp.where(improved, 0, state.stale_epochs + epochs - state.epochs)
    reasons = {
        Stop.GRADIENT: flat,
        Stop.VALIDATION: stale >= rules.patience,
        Stop.EPOCHS: epochs >= rules.max_epochs,
        Stop.DAMPING: mu > rules.mu_max,
    }
    tried = State(
        weights=_select(accepted, weights, state.weights),
        error=_select(accepted, error, state.error),
        best_weights=_select(improved, weights, state.best_weights),
        best_error=_select(improved, validation_error, state.best_error),
        mu=jnp.maximum(mu, rules.mu_min),
        epochs=epochs,
        trials=state.trials + 1,
        stale_epochs=stale,
        stop=jnp.select(list(reasons.values()), [np.int32(reason) for reason in reasons], 0),
    )
    return _select(state.stop == Stop.RUNNING.value, tried, state)


def _select(condition: Bool[Array, ""], new: Any, old: Any) -> Any:
    return jax.tree.map(partial(jnp.where, condition), new, old)
