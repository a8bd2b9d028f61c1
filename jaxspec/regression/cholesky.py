"""Cholesky solves of damped symmetric systems, safe under `jax.vmap` from several threads."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxspec.runs.devices import on_cpu


def inverse_factor(matrix: Float[Array, "n n"], mu: Float[Array, ""]) -> Float[Array, "n n"]:
    """Return ``L^-1``, where ``L L' = matrix + mu I``."""

    def invert(damped: Array) -> Array:
        identity = jnp.eye(len(damped), dtype=damped.dtype)
        return solve_triangular(_factor(damped), identity, lower=True)

    return _one_at_a_time(invert)(_damp(matrix, mu))


def solve_damped(
    rows: Sequence[Float[Array, "_ _"]], mu: Float[Array, ""], b: Float[Array, " n"]
) -> Float[Array, " n"]:
    """Return ``(matrix + mu I)^-1 b``, or NaN if rounding has made the sum indefinite.

    ``rows`` are the matrix in bands from the top, each without the columns left of the diagonal.
    """
    n, diagonal = len(b), np.arange(len(b))
    # With b as a last column, the factorisation yields L^-1 b too. The corner only has to be large.
    matrix = jnp.full((n + 1, n + 1), jnp.finfo(b.dtype).max / 2)
    for band in lax.optimization_barrier(rows):
        matrix = lax.dynamic_update_slice(matrix, band, (n - band.shape[1],) * 2)
    matrix = matrix.at[:n, n].set(b).at[diagonal, diagonal].add(mu)

    def solve(bordered: Array) -> Array:
        factor = _factor(bordered)
        half = factor[n].at[n].set(0)
        return solve_triangular(factor, half, lower=True, trans="T")[:n]

    return _one_at_a_time(solve)(matrix)


def _damp(matrix: Float[Array, "n n"], mu: Float[Array, ""]) -> Float[Array, "n n"]:
    return matrix + mu * jnp.eye(len(matrix), dtype=matrix.dtype)


def _factor(symmetric: Float[Array, "n n"]) -> Float[Array, "n n"]:
    # LAPACK is column-major, so the transpose spares a copy.
    return lax.linalg.cholesky(symmetric.T, symmetrize_input=False)


def _one_at_a_time(function: Callable[..., Array]) -> Callable[..., Array]:
    # A batched LAPACK call blocks a thread of XLA's pool while it waits for the others. With such
    # a call on every thread, as when each core trains a cell, the process hangs for good.
    return sequential_vmap(function) if on_cpu() else function
