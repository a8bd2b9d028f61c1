"""Sparse codes by orthogonal matching pursuit (OMP), and their dictionary by K-SVD."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

# An atom this close to the span of those already chosen adds only rounding.
_LEAST_NOVELTY = 1e-3


@partial(jax.jit, static_argnums=2)
def pursue(
    signals: Float[Array, "samples size"], atoms: Float[Array, "atoms size"], sparsity: int
) -> tuple[Int[Array, "samples sparsity"], Float[Array, "samples sparsity"]]:
    """Return the atoms that OMP chooses for each signal, and their least-squares weights.

    The atoms have length 1, or 0 if unused. The chosen ones are made orthonormal as they come,
    and ``recipes`` holds each such direction in terms of the atoms.
    """
    residual, chosen = signals, []
    directions: list[Array] = []
    recipes: list[Array] = []
    weights = jnp.zeros((len(signals), sparsity), signals.dtype)
    for count in range(sparsity):
        chosen.append(abs(jnp.matmul(residual, atoms.T, precision=lax.Precision.HIGHEST)).argmax(1))
        direction, recipe = atoms[chosen[-1]], jnp.zeros_like(weights).at[:, count].set(1)
        for earlier, earlier_recipe in zip(directions, recipes, strict=True):
            overlap = (direction * earlier).sum(1, keepdims=True)
            direction, recipe = direction - overlap * earlier, recipe - overlap * earlier_recipe
        length = jnp.linalg.norm(direction, axis=1, keepdims=True)
        scale = jnp.where(length > _LEAST_NOVELTY, 1 / length, 0)
        directions.append(scale * direction)
        recipes.append(scale * recipe)
        amount = (residual * directions[-1]).sum(1, keepdims=True)
        residual, weights = residual - amount * directions[-1], weights + amount * recipes[-1]
    return jnp.stack(chosen, 1), weights


def improve_dictionary(
    signals: Float[np.ndarray, "samples size"],
    atoms: Float[np.ndarray, "atoms size"],
    sparsity: int,
) -> Float[np.ndarray, "atoms size"]:
    """Return the atoms after one round of K-SVD (Aharon, Elad and Bruckstein, 2006).

    An atom that no signal uses is replaced by one of the signals, which should come in random
    order and have length 1. So a dictionary can start as zeros.
    """
    chosen, weights = map(np.array, pursue(jnp.asarray(signals), jnp.asarray(atoms), sparsity))
    atoms = atoms.copy()
    residuals = signals - np.einsum("nk,nkd->nd", weights, atoms[chosen])
    for index, atom in enumerate(atoms):
        users, places = np.nonzero((chosen == index) & (weights != 0))
        if not len(users):
            atom[:] = signals[index % len(signals)]
            continue
        wanted = residuals[users] + np.outer(weights[users, places], atom)
        atom[:] = np.linalg.eigh(wanted.T @ wanted)[1][:, -1]
        residuals[users] = wanted - np.outer(wanted @ atom, atom)
    return atoms
