"""Levenberg-Marquardt: Gauss-Newton steps on the summed squared error, damped as need be."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxspec.regression.lm_step import Linearization, linearize, solve
from jaxspec.regression.mlp import Weights, coefficient_count
from jaxspec.regression.solver import Samples, Solver, State, Trial, over_batch, squared_error


@dataclass(frozen=True)
class LevenbergMarquardt(Solver):
    """Its memory is the damping, ``mu``. The defaults are the chip study's."""

    mu: float = 1e-3
    mu_decrease: float = 0.1
    mu_increase: float = 10.0
    mu_min: float = 1e-12
    """Without a floor, mu can underflow to zero and stay there."""
    mu_max: float = 1e10

    def prepare(self, weights: Weights, training: Samples) -> tuple[Float[Array, ""], Array]:
        error = squared_error(weights, training)
        return error, jnp.full_like(error, self.mu)

    def step(self, batch: State, training: Samples, validation: Samples) -> State:
        # A rejected step leaves the sums as they were, so they serve until a network moves.
        sums = over_batch(linearize, batch)(batch.weights, *training)
        return lax.while_loop(
            lambda state: jnp.all((state.epochs == batch.epochs) & (state.stop == batch.stop)),
            lambda state: over_batch(self._try, batch)(state, sums, training, validation),
            batch,
        )

    def elements(self, sizes: tuple[int, ...], samples: int) -> int:
        unknowns = coefficient_count(sizes[:-1])
        return unknowns * max(unknowns, samples)

    def _try(
        self, state: State, sums: Linearization, training: Samples, validation: Samples
    ) -> State:
        weights = jax.tree.map(jnp.add, state.weights, solve(state.weights, sums, state.memory))
        error = squared_error(weights, training)
        # NaN compares false, so a failed factorisation counts as a rejection.
        accepted = error < state.error
        mu = state.memory * jnp.where(accepted, self.mu_decrease, self.mu_increase)
        mu = jnp.maximum(mu, self.mu_min)
        trial = Trial(weights, error, mu, accepted, sums.gradient_norm(), mu > self.mu_max)
        return self.apply_trial(state, trial, validation)
