"""Solvers that need only gradients: scaled conjugate gradient, and gradient descent."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int

from jaxspec.regression.mlp import Weights
from jaxspec.regression.solver import (
    Samples,
    Solver,
    State,
    Stop,
    Trial,
    over_batch,
    select,
    squared_error,
)

Vector = Float[Array, " unknowns"]
Scalar = Float[Array, ""]
Objective = Callable[[Vector], Scalar]

# These steps are so cheap that choosing the batch anew after each would cost as much.
_TRIALS_PER_STEP = 16
_LARGEST_SCALE = 1e15


@dataclass(frozen=True)
class FirstOrder(Solver):
    """Subclasses minimise any function of a vector. A network's is its mean squared error."""

    @abstractmethod
    def first_memory(self, gradient: Vector) -> Any:
        """Return the memory before the first step."""

    @abstractmethod
    def try_step(self, objective: Objective, point: Vector, error: Scalar, memory: Any) -> Trial:
        """Try one step from ``point``, where the objective is ``error``."""

    def prepare(self, weights: Weights, training: Samples) -> tuple[Scalar, Any]:
        point, _, objective = _flattened(weights, training)
        error, gradient = jax.value_and_grad(objective)(point)
        return error, self.first_memory(gradient)

    def step(self, batch: State, training: Samples, validation: Samples) -> State:
        def goes_on(state: State) -> Array:
            in_time = (state.trials - batch.trials).max() < _TRIALS_PER_STEP
            return in_time & jnp.any(state.stop == Stop.RUNNING.value)

        advance = over_batch(self._try, batch)
        return lax.while_loop(goes_on, lambda state: advance(state, training, validation), batch)

    def elements(self, sizes: tuple[int, ...], samples: int) -> int:
        return sum(sizes) * samples

    def _try(self, state: State, training: Samples, validation: Samples) -> State:
        point, unravel, objective = _flattened(state.weights, training)
        trial = self.try_step(objective, point, state.error, state.memory)
        return self.apply_trial(state, trial._replace(weights=unravel(trial.weights)), validation)


class _ConjugateState(NamedTuple):
    r: Vector
    """Minus the gradient."""
    p: Vector
    """The search direction."""
    scale: Scalar
    """Moller's lambda."""
    steps: Int[Array, ""]


@dataclass(frozen=True)
class ScaledConjugateGradient(FirstOrder):
    """Moller (1993), "A scaled conjugate gradient algorithm for fast supervised learning".

    The curvature along the search direction takes the place of a line search, and is damped by
    lambda as far as the quadratic model has proved wrong. The names are the paper's.
    """

    sigma: float = 5e-5
    """The length of the finite difference that gives the curvature."""
    scale: float = 5e-7
    """Lambda's first value."""

    def first_memory(self, gradient: Vector) -> _ConjugateState:
        scale = jnp.asarray(self.scale, gradient.dtype)
        return _ConjugateState(-gradient, -gradient, scale, jnp.zeros((), jnp.int32))

    def try_step(self, objective: Objective, point: Vector, error: Scalar, memory: Any) -> Trial:
        r, p, scale, steps = memory
        squared_length = p @ p
        mu = p @ r
        sigma = self.sigma * lax.rsqrt(squared_length)
        curvature = p @ (jax.grad(objective)(point + sigma * p) + r) / sigma
        indefinite = curvature + scale * squared_length <= 0
        scale = jnp.where(indefinite, -2 * curvature / squared_length, scale)
        delta = curvature + scale * squared_length

        moved = point + mu / delta * p
        new_error, gradient = jax.value_and_grad(objective)(moved)
        # An equal error passes: a direction with nothing left to gain must give way to the next.
        accepted = new_error <= error
        # The fall in the error over that predicted.
        comparison = jnp.nan_to_num(2 * delta / mu * (error - new_error) / mu, nan=0, neginf=0)
        # Whatever rounding makes of that, a rejection must raise the scale, or it would recur.
        comparison = jnp.where(accepted, comparison.clip(0), comparison.clip(max=0))
        scale = jnp.where(comparison >= 0.75, scale / 4, scale)
        scale += jnp.where(comparison < 0.25, delta * (1 - comparison) / squared_length, 0)
        scale = jnp.where(accepted, scale, jnp.maximum(scale, 2 * memory.scale))
        scale = jnp.maximum(scale, 1 / _LARGEST_SCALE)

        restart = (steps + 1) % len(point) == 0
        beta = jnp.where(restart, 0, gradient @ (gradient + r) / mu)
        onwards = _ConjugateState(-gradient, beta * p - gradient, scale, steps + 1)
        memory = select(accepted, onwards, memory._replace(scale=scale))
        stuck = ~(scale < _LARGEST_SCALE)
        return Trial(moved, new_error, memory, accepted, jnp.linalg.norm(r), stuck)


class _MomentumState(NamedTuple):
    gradient: Vector
    velocity: Vector
    rate: Scalar


@dataclass(frozen=True)
class GradientDescent(FirstOrder):
    """Backpropagation on all samples: ``v = momentum v - (1 - momentum) rate gradient``."""

    rate: float = 0.01
    momentum: float = 0.9
    adaptive: bool = True
    """Raise the rate when the error falls. If it rises too far, undo the step and cut the rate."""
    rate_increase: float = 1.05
    rate_decrease: float = 0.7
    largest_rise: float = 1.04

    def first_memory(self, gradient: Vector) -> _MomentumState:
        return _MomentumState(
            gradient, jnp.zeros_like(gradient), jnp.asarray(self.rate, gradient.dtype)
        )

    def try_step(self, objective: Objective, point: Vector, error: Scalar, memory: Any) -> Trial:
        gradient, velocity, rate = memory
        velocity = self.momentum * velocity - (1 - self.momentum) * rate * gradient
        new_error, new_gradient = jax.value_and_grad(objective)(point + velocity)
        accepted = jnp.isfinite(new_error)
        stuck = ~accepted
        if self.adaptive:
            accepted = new_error <= self.largest_rise * error
            factor = jnp.where(new_error < error, self.rate_increase, 1)
            rate *= jnp.where(accepted, factor, self.rate_decrease)
            stuck = rate < 1 / _LARGEST_SCALE
        undone = _MomentumState(gradient, jnp.zeros_like(velocity), rate)
        memory = select(accepted, _MomentumState(new_gradient, velocity, rate), undone)
        return Trial(
            point + velocity, new_error, memory, accepted, jnp.linalg.norm(gradient), stuck
        )


def _flattened(
    weights: Weights, samples: Samples
) -> tuple[Vector, Callable[[Vector], Weights], Objective]:
    point, unravel = ravel_pytree(weights)
    return point, unravel, lambda at: squared_error(unravel(at), samples) / samples.y.size
