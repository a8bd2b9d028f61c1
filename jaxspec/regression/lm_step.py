"""The exact Levenberg-Marquardt step of a small tanh network, without its Jacobian.

The step solves ``(J'J + mu I) d = J'r`` for the summed squared error. The output layer is linear,
so its unknowns can be eliminated, and the system that is left does not grow with the bands.

Let ``H`` be the last hidden layer's outputs with a column of ones, ``W`` the output weights
without their bias (neurons x bands), ``M = W W'``, ``R`` the residuals, and ``G_n`` the derivative
of sample n's hidden outputs by all hidden weights. Then::

    L L' = H'H + mu I        C = L^-1 H'G        V = L^-1 H'R
    S = sum_n G_n' M G_n - sum_q C_q' M C_q + mu I
    g = sum_n G_n' W R_n - sum_q C_q' W V_q
    d_hidden = S^-1 g        d_output = L^-T (V - (C d_hidden) W)

The sums over samples do not depend on ``mu``: `linearize` forms them, and `solve` can be repeated
after a rejected step. ``G`` is never formed either. For the last hidden layer, with inputs ``a``
and tanh slopes ``d``, row k of ``G_n`` is ``d[n,k] a[n]`` at neuron k's weights and zero elsewhere.
For the first of two layers, ``G_n = kron(x[n], B_n)`` with ``B_n = diag(d2[n]) W2' diag(d1[n])``.

Index letters: n sample; q column of H; k, l last hidden neuron; a, b its input; j, i first-layer
neuron; x, y its input; p, r first-layer weight (j, x). Samples are the last axis, along which
products vectorise. Each optimization barrier keeps apart two passes that XLA would fuse into one
scalar loop.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxspec.regression.mlp import Weights, layer_inputs
from jaxspec.runs.devices import on_cpu


class FirstLayer(NamedTuple):
    """The sums over samples that involve the first of two hidden layers."""

    curvature: Float[Array, "p p"]
    """Its diagonal block of ``sum G'MG``."""
    coupling: Float[Array, "p ka"]
    """The block of ``sum G'MG`` that joins it to the last hidden layer."""
    hg: Float[Array, "q k p"]
    rhs: Float[Array, " p"]


class Linearization(NamedTuple):
    """All that the step needs from the samples. ``rhs`` is the layer's part of ``J'r``."""

    hh: Float[Array, "q q"]
    hr: Float[Array, "q bands"]
    zz: Float[Array, "ka ka"]
    """``Z'Z`` for ``Z[n] = kron(d[n], a[n])``. Times ``M[k,l]``, it is a block of ``sum G'MG``."""
    hz: Float[Array, "q k a"]
    rhs: Float[Array, "k a"]
    first: FirstLayer | None

    def gradient_norm(self) -> Float[Array, ""]:
        """Return the Euclidean norm of ``J'r``."""
        parts = [self.hr, self.rhs] + ([] if self.first is None else [self.first.rhs])
        return jnp.linalg.norm(jnp.concatenate([part.ravel() for part in parts]))


def linearize(
    weights: Weights, x: Float[Array, "inputs samples"], y: Float[Array, "bands samples"]
) -> Linearization:
    """Form the sums over samples for a network of one or two hidden layers."""
    inputs = layer_inputs(weights, x)
    a, h = inputs[-2:]
    w = weights[-1][:-1]
    residuals = y - weights[-1].T @ h
    d = 1 - h[:-1] ** 2
    errors = d * (w @ residuals)

    first = None
    if len(weights) == 3:
        x1 = inputs[0]
        w2 = weights[1][:-1]
        d1 = 1 - a[:-1] ** 2
        size = weights[0].size
        # B[k,j,n] = d[k,n] w2[j,k] d1[j,n] is not formed: its constant factor joins the weights.
        dmb = jnp.tensordot((w @ w.T)[:, None, :] * w2[None], d, 1) * _outer(d, d1)
        dmb = lax.optimization_barrier(dmb)
        bmb = jnp.tensordot(w2, dmb, 1) * d1[:, None, :]
        hg = _sum_samples(_outer(h, d), _outer(d1, x1)) * w2.T[None, :, :, None]
        first = FirstLayer(
            curvature=_sum_samples(bmb, _outer(x1, x1)).swapaxes(1, 2).reshape(size, size),
            coupling=_sum_samples(dmb, _outer(x1, a)).transpose(1, 2, 0, 3).reshape(size, -1),
            hg=hg.reshape(len(h), len(d), size),
            rhs=_sum_samples(d1 * (w2 @ errors), x1).ravel(),
        )
    return Linearization(
        hh=_sum_samples(h, h),
        hr=_sum_samples(h, residuals),
        zz=_kronecker_gram(d, a),
        hz=_sum_samples(h, _outer(d, a)),
        rhs=_sum_samples(errors, a),
        first=first,
    )


def solve(weights: Weights, sums: Linearization, mu: Float[Array, ""]) -> Weights:
    """Return the step at damping ``mu``. It is NaN where rounding defeats Cholesky."""
    w = weights[-1][:-1]
    m = w @ w.T
    l_inverse = _inverse_factor(sums.hh, mu)
    v = l_inverse @ sums.hr
    vw = v @ w.T
    c = jnp.tensordot(l_inverse, sums.hz, 1)
    neurons, inputs = sums.rhs.shape
    size = neurons * inputs
    flat = c.reshape(-1, size)
    s = (sums.zz - flat.T @ flat).reshape(neurons, inputs, size)
    spread = lax.optimization_barrier(jnp.repeat(m, inputs, 1))
    rows = [(s * spread[:, None, :]).reshape(size, size)]
    g = (sums.rhs - jnp.einsum("qka,qk->ka", c, vw)).ravel()

    if sums.first is not None:
        c1 = jnp.tensordot(l_inverse, sums.first.hg, 1)
        mc1 = m[None] @ c1
        coupling = sums.first.coupling - jnp.einsum("qkp,qka->pka", mc1, c).reshape(-1, size)
        s1 = sums.first.curvature - jnp.einsum("qkp,qkr->pr", c1, mc1)
        rows.insert(0, jnp.hstack([s1, coupling]))
        g = jnp.concatenate([sums.first.rhs - jnp.einsum("qkp,qk->p", c1, vw), g])

    d = _solve_damped(rows, mu, g)
    d_last = d[-size:].reshape(sums.rhs.shape)
    hidden = [d_last.T]
    shift = jnp.einsum("qka,ka->qk", c, d_last)
    if sums.first is not None:
        hidden.insert(0, d[:-size].reshape(weights[0].shape[::-1]).T)
        shift += c1 @ d[:-size]
    return (*hidden, l_inverse.T @ (v - shift @ w))


def _outer(u: Float[Array, "i n"], v: Float[Array, "j n"]) -> Float[Array, "i j n"]:
    return u[:, None, :] * v[None, :, :]


def _sum_samples(u: Float[Array, "*left n"], v: Float[Array, "*right n"]) -> Float[Array, "..."]:
    """Return ``sum_n u[..., n] v[..., n]``, with the axes of ``u`` first, as one matrix product."""
    # Flattened by hand, or XLA would transpose v.
    rows, columns = lax.optimization_barrier([t.reshape(-1, t.shape[-1]) for t in (u, v)])
    return (rows @ columns.T).reshape(*u.shape[:-1], *v.shape[:-1])


def _kronecker_gram(d: Float[Array, "k n"], a: Float[Array, "a n"]) -> Float[Array, "ka ka"]:
    """Return ``sum_n d[k,n] a[a,n] d[l,n] a[b,n]`` from its distinct quarter, k <= l and a <= b."""
    dd, d_pair = _pair_products(d)
    aa, a_pair = _pair_products(a)
    blocks = lax.optimization_barrier(_sum_samples(dd, aa)[:, a_pair])
    # Whole rows by one index, which is the only gather that XLA copies in runs.
    rows = d_pair[:, None, :] * len(a) + np.arange(len(a), dtype=np.int32)[None, :, None]
    return blocks.reshape(-1, len(a))[rows.ravel()].reshape(len(d) * len(a), -1)


def _pair_products(u: Float[Array, "i n"]) -> tuple[Float[Array, "pairs n"], np.ndarray]:
    """Return the product of each unordered pair of rows, and the place of each pair (i, j)."""
    i, j = np.triu_indices(len(u))
    place = np.empty((len(u), len(u)), np.int32)
    place[i, j] = place[j, i] = np.arange(len(i))
    return u[i] * u[j], place


def _inverse_factor(matrix: Float[Array, "n n"], mu: Float[Array, ""]) -> Float[Array, "n n"]:
    """Return ``L^-1``, where ``L L' = matrix + mu I``."""

    def invert(damped: Array) -> Array:
        identity = jnp.eye(len(damped), dtype=damped.dtype)
        return solve_triangular(_factor(damped), identity, lower=True)

    return _one_at_a_time(invert)(matrix + mu * jnp.eye(len(matrix), dtype=matrix.dtype))


def _solve_damped(
    rows: Sequence[Float[Array, "_ _"]], mu: Float[Array, ""], b: Float[Array, " n"]
) -> Float[Array, " n"]:
    """Return ``(matrix + mu I)^-1 b``, or NaN if rounding has made the sum indefinite.

    ``rows`` are the matrix in bands from the top, each without the columns left of the diagonal.
    """
    n = len(b)
    diagonal = np.arange(n)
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


def _factor(symmetric: Float[Array, "n n"]) -> Float[Array, "n n"]:
    # LAPACK is column-major, so the transpose spares a copy.
    return lax.linalg.cholesky(symmetric.T, symmetrize_input=False)


def _one_at_a_time(function: Callable[..., Array]) -> Callable[..., Array]:
    # A batched LAPACK call blocks a thread of XLA's pool while it waits for the others. With such
    # a call on every thread, as when each core trains a cell, the process hangs for good.
    return sequential_vmap(function) if on_cpu() else function
