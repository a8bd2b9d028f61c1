"""What the networks' solvers share: their state, their stopping rules and their interface."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxspec.regression.mlp import Weights, forward


class Stop(enum.IntEnum):
    """Why a network stopped."""

    RUNNING = 0
    VALIDATION = 1
    EPOCHS = 2
    STUCK = 3
    """No step could be found that lowers the error."""
    GRADIENT = 4


class Samples(NamedTuple):
    """Scaled inputs and targets, with a first axis over networks outside `jax.vmap`."""

    x: Float[Array, "*networks inputs samples"]
    y: Float[Array, "*networks bands samples"]


class State(NamedTuple):
    """Training so far. Errors are in the scaled units."""

    weights: Weights
    error: Float[Array, "*networks"]
    """What the solver minimises."""
    memory: Any
    """What the solver carries from step to step."""
    best_weights: Weights
    """The weights with the lowest validation error: the result."""
    best_error: Float[Array, "*networks"]
    epochs: Int[Array, "*networks"]
    trials: Int[Array, "*networks"]
    """Steps tried, accepted or not."""
    stale_epochs: Int[Array, "*networks"]
    stop: Int[Array, "*networks"]


class Trial(NamedTuple):
    """A step that was tried. Its ``memory`` holds whether or not it is accepted."""

    weights: Any
    error: Float[Array, ""]
    memory: Any
    accepted: Bool[Array, ""]
    gradient_norm: Float[Array, ""]
    """Before the step."""
    stuck: Bool[Array, ""]


@dataclass(frozen=True)
class Solver(ABC):
    """A way to step, and when to stop. An epoch is an accepted step."""

    max_epochs: int = 1000
    patience: int = 6
    """Stop after this many epochs in a row without a better validation error."""
    min_gradient: float = 1e-7

    @abstractmethod
    def prepare(self, weights: Weights, training: Samples) -> tuple[Float[Array, ""], Any]:
        """Return one network's error and memory before its first step."""

    @abstractmethod
    def step(self, batch: State, training: Samples, validation: Samples) -> State:
        """Advance some networks together, until at least one has moved or stopped."""

    @abstractmethod
    def elements(self, sizes: tuple[int, ...], samples: int) -> int:
        """Count the numbers that a step works on, for a network of these layer sizes."""

    def start(self, weights: Weights, training: Samples, validation: Samples) -> State:
        """Return one network's state before its first step."""
        zero = jnp.zeros((), jnp.int32)
        validation_error = squared_error(weights, validation)
        error, memory = self.prepare(weights, training)
        return State(
            weights=weights,
            error=error,
            memory=memory,
            best_weights=weights,
            best_error=validation_error,
            epochs=zero,
            trials=zero,
            stale_epochs=zero,
            stop=zero,
        )

    def apply_trial(self, state: State, trial: Trial, validation: Samples) -> State:
        """Take or drop one network's trial, and see whether it must stop."""
        flat = trial.gradient_norm < self.min_gradient
        accepted = trial.accepted & ~flat
        validation_error = squared_error(trial.weights, validation)
        improved = accepted & (validation_error < state.best_error)
        epochs = jnp.where(accepted, state.epochs + 1, state.epochs)
        stale = jnp.where(improved, 0, state.stale_epochs + epochs - state.epochs)
        reasons = {
            Stop.GRADIENT: flat,
            Stop.VALIDATION: stale >= self.patience,
            Stop.EPOCHS: epochs >= self.max_epochs,
            Stop.STUCK: trial.stuck,
        }
        tried = State(
            weights=select(accepted, trial.weights, state.weights),
            error=select(accepted, trial.error, state.error),
            memory=trial.memory,
            best_weights=select(improved, trial.weights, state.best_weights),
            best_error=select(improved, validation_error, state.best_error),
            epochs=epochs,
            trials=state.trials + 1,
            stale_epochs=stale,
            stop=jnp.select(list(reasons.values()), [np.int32(reason) for reason in reasons], 0),
        )
        return select(state.stop == Stop.RUNNING.value, tried, state)


def squared_error(weights: Weights, samples: Samples) -> Float[Array, ""]:
    """Return one network's sum of squared errors."""
    return jnp.sum((samples.y - forward(weights, samples.x)) ** 2)


def select(condition: Bool[Array, ""], new: Any, old: Any) -> Any:
    """Return one of two trees."""
    return jax.tree.map(partial(jnp.where, condition), new, old)


def over_batch(function: Callable[..., Any], batch: State) -> Callable[..., Any]:
    """Do as `jax.vmap`, which over a batch of one would make XLA copy the operands of products."""

    def on_the_only_one(*arguments: Any) -> Any:
        result = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
        return jax.tree.map(lambda leaf: leaf[None], result)

    return jax.vmap(function) if len(batch.stop) > 1 else on_the_only_one
