"""Small problems for the solvers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxspec.regression import mlp
from jaxspec.regression.solver import Samples


def problems(count, sizes, samples=60, noise=0.1):
    """Stacked weights, training samples and validation samples of several different problems."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (count, samples + 20, sizes[0]))
    y = np.sin(x @ rng.normal(size=(count, sizes[0], sizes[-1])))
    y += rng.normal(0, noise, y.shape)
    drawn = [mlp.nguyen_widrow(sizes, rng) for _ in range(count)]
    weights = tuple(jnp.asarray(np.stack(layer)) for layer in zip(*drawn, strict=True))
    sets = np.s_[:, :samples], np.s_[:, samples:]
    return weights, *(Samples(jnp.asarray(x[rows].mT), jnp.asarray(y[rows].mT)) for rows in sets)


def member(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


def relative_distance(actual, expected):
    actual, expected = ravel_pytree(actual)[0], ravel_pytree(expected)[0]
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
