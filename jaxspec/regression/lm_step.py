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
neuron; x, y its input; p, r first-layer weight (x, j).
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxspec.regression.mlp import Weights, layer_inputs


class FirstLayer(NamedTuple):
    """The sums over samples that involve the first of two hidden layers."""

    curvature: Float[Array, "p p"]
    """Its diagonal block of ``sum G'MG``."""
    coupling: Float[Array, "k a p"]
    """The block of ``sum G'MG`` that joins it to the last hidden layer."""
    hg: Float[Array, "q k p"]
    descent: Float[Array, " p"]


class Linearization(NamedTuple):
    """All that the step needs from the samples. ``descent`` is the layer's part of ``J'r``."""

    hh: Float[Array, "q q"]
    hr: Float[Array, "q bands"]
    zz: Float[Array, "k a k a"]
    """``Z'Z`` for ``Z[n] = kron(d[n], a[n])``. Times ``M[k,l]``, it is a block of ``sum G'MG``."""
    hz: Float[Array, "q k a"]
    descent: Float[Array, "k a"]
    first: FirstLayer | None

    def gradient_norm(self) -> Float[Array, ""]:
        """Return the Euclidean norm of ``J'r``."""
        parts = [self.hr, self.descent] + ([] if self.first is None else [self.first.descent])
        return jnp.linalg.norm(jnp.concatenate([part.ravel() for part in parts]))


def linearize(
    weights: Weights, x: Float[Array, "samples inputs"], y: Float[Array, "samples bands"]
) -> Linearization:
    """Form the sums over samples for a network of one or two hidden layers."""
    inputs = layer_inputs(weights, x)
    a, h = inputs[-2:]
    w = weights[-1][:-1]
    d = 1 - h[:, :-1] ** 2
    residuals = y - h @ weights[-1]
    errors = d * (residuals @ w.T)
    z = d[:, :, None] * a[:, None, :]

    first = None
    if len(weights) == 3:
        x1, w2, d1 = inputs[0], weights[1][:-1], 1 - a[:, :-1] ** 2
        b = d[:, :, None] * w2.T[None] * d1[:, None, :]
        mb = jnp.einsum("kl,nlj->nkj", w @ w.T, b)
        bmb = jnp.einsum("nkj,nki->nji", b, mb)
        size = weights[0].size
        first = FirstLayer(
            curvature=jnp.einsum("nxy,nji->xjyi", _outer(x1, x1), bmb).reshape(size, size),
            coupling=jnp.einsum("nax,nkj->kaxj", _outer(a, x1), d[:, :, None] * mb).reshape(
                *z.shape[1:], size
            ),
            hg=jnp.einsum("nqx,nkj->qkxj", _outer(h, x1), b).reshape(h.shape[1], -1, size),
            descent=(x1.T @ (d1 * (errors @ w2.T))).ravel(),
        )
    return Linearization(
        hh=h.T @ h,
        hr=h.T @ residuals,
        zz=_kronecker_gram(d, a),
        hz=jnp.einsum("nq,nka->qka", h, z),
        descent=errors.T @ a,
        first=first,
    )


def solve(weights: Weights, sums: Linearization, mu: Float[Array, ""]) -> Weights:
    """Return the step at damping ``mu``. It is NaN where rounding defeats Cholesky."""
    w = weights[-1][:-1]
    m = w @ w.T
    identity = jnp.eye(len(sums.hh), dtype=w.dtype)
    l_inverse = solve_triangular(_cholesky(sums.hh, mu), identity, lower=True)
    v = l_inverse @ sums.hr
    vw = v @ w.T
    c = jnp.tensordot(l_inverse, sums.hz, 1)
    size = sums.descent.size
    s = ((sums.zz - jnp.tensordot(c, c, (0, 0))) * m[:, None, :, None]).reshape(size, size)
    g = (sums.descent - jnp.einsum("qka,qk->ka", c, vw)).ravel()

    if sums.first is not None:
        c1 = jnp.tensordot(l_inverse, sums.first.hg, 1)
        mc1 = jnp.einsum("kl,qlp->qkp", m, c1)
        coupling = (sums.first.coupling - jnp.einsum("qka,qkp->kap", c, mc1)).reshape(size, -1)
        s1 = sums.first.curvature - jnp.einsum("qkp,qkr->pr", c1, mc1)
        s = jnp.block([[s, coupling], [coupling.T, s1]])
        g = jnp.concatenate([g, sums.first.descent - jnp.einsum("qkp,qk->p", c1, vw)])

    factor = _cholesky(s, mu)
    d = solve_triangular(factor, solve_triangular(factor, g, lower=True), lower=True, trans="T")
    d_last = d[:size].reshape(sums.descent.shape)
    hidden = [d_last.T]
    shift = jnp.einsum("qka,ka->qk", c, d_last)
    if sums.first is not None:
        hidden.insert(0, d[size:].reshape(weights[0].shape))
        shift += c1 @ d[size:]
    return (*hidden, l_inverse.T @ (v - shift @ w))


def _outer(u: Float[Array, "n i"], v: Float[Array, "n j"]) -> Float[Array, "n i j"]:
    return u[:, :, None] * v[:, None, :]


def _cholesky(matrix: Float[Array, "n n"], mu: Float[Array, ""]) -> Float[Array, "n n"]:
    damped = matrix + mu * jnp.eye(len(matrix), dtype=matrix.dtype)
    # LAPACK is column-major, so the transpose of a symmetric matrix spares a copy.
    return lax.linalg.cholesky(damped.T, symmetrize_input=False)


def _kronecker_gram(d: Float[Array, "n k"], a: Float[Array, "n a"]) -> Float[Array, "k a k a"]:
    """Return ``sum_n d[n,k] a[n,a] d[n,l] a[n,b]`` from its distinct quarter, k <= l and a <= b."""
    (dd, d_pair), (aa, a_pair) = _pair_products(d), _pair_products(a)
    return (dd @ aa.T)[:, a_pair][d_pair].swapaxes(1, 2)


def _pair_products(u: Float[Array, "n i"]) -> tuple[Float[Array, "pairs n"], np.ndarray]:
    """Return the product of each unordered pair of columns, and the row that holds pair (i, j)."""
    i, j = np.triu_indices(u.shape[1])
    row = np.empty((u.shape[1], u.shape[1]), np.int32)
    row[i, j] = row[j, i] = np.arange(len(i))
    columns = lax.optimization_barrier(u.T)
    return columns[i] * columns[j], row
