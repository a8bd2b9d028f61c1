"""The textbook Levenberg-Marquardt step, which builds the whole Jacobian."""

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_factor, cho_solve


def network(weights, x):
    for layer in weights[:-1]:
        x = jnp.tanh(jnp.append(x, 1) @ layer)
    return jnp.append(x, 1) @ weights[-1]


@jax.jit
def dense_step(weights, x, y, mu):
    """Solve (J'J + mu I) d = J'r. Returns d, shaped as the weights, and J'r."""
    flat, unflatten = ravel_pytree(weights)

    def output(flat, sample):
        return network(unflatten(flat), sample)

    jacobian = jax.vmap(jax.jacrev(output), (None, 0))(flat, x).reshape(y.size, flat.size)
    descent = jacobian.T @ (y - jax.vmap(output, (None, 0))(flat, x)).ravel()
    damped = jacobian.T @ jacobian + mu * jnp.eye(flat.size, dtype=flat.dtype)
    return unflatten(cho_solve(cho_factor(damped), descent)), descent
