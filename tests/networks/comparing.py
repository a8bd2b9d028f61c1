"""What the tests of every network need."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

apply = jax.jit(lambda module, x: module(x))


def shaken(module, rng):
    """Moves every weight, so that none that starts at zero or equal to another hides a fault."""

    def shake(weights):
        weights = np.asarray(weights)
        spread = 0.5 * np.abs(weights).max() or 0.3
        return jnp.asarray(weights + spread * rng.normal(size=weights.shape).astype(np.float32))

    return jax.tree.map(shake, module)


def weights_of(module):
    return jax.tree.map(partial(np.asarray, dtype=np.float64), nnx.to_pure_dict(nnx.state(module)))


def assert_close(actual, expected, tolerance=1e-4):
    assert np.abs(np.asarray(actual) - expected).max() <= tolerance * np.abs(expected).max()


def gaussian_camera(channels, bands=31, width=0.12):
    """Overlapping channels, evenly spaced, each of which reads white as 1."""
    centres = (np.arange(channels) + 0.5) / channels
    curves = np.exp(-0.5 * ((np.linspace(0, 1, bands)[:, None] - centres) / width) ** 2)
    return curves / curves.sum(0)
