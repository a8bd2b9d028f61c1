"""A network and a loss of your own: jaxspec train --config examples/my_network.py --data SCENES"""

import jax
import jax.numpy as jnp
from flax import nnx
from ml_collections import ConfigDict

from jaxspec import api


@api.register_network("mine")
class Mine(nnx.Module):
    """Two convolutions, with BatchNorm and Dropout between them."""

    def __init__(self, inputs: int, bands: int, *, rngs: nnx.Rngs, width: int = 32) -> None:
        self.first = nnx.Conv(inputs, width, (3, 3), rngs=rngs)
        self.norm = nnx.BatchNorm(width, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.01, rngs=rngs)
        self.last = nnx.Conv(width, bands, (3, 3), rngs=rngs)

    def __call__(self, images: jax.Array) -> jax.Array:
        features = nnx.gelu(self.norm(self.first(jnp.log(images + 0.002))))
        return images.mean(-1, keepdims=True) * nnx.softplus(self.last(self.dropout(features)))


@api.register_loss("log_l1")
def log_l1(prediction: jax.Array, truth: jax.Array, offset: float = 0.005) -> jax.Array:
    """Return the mean distance between logarithms. ``offset`` is the config's ``loss_offset``."""
    return jnp.abs(jnp.log(prediction + offset) - jnp.log(truth + offset)).mean()


def get_config(variant: str) -> ConfigDict:
    """Return a recipe of under a minute on a CPU."""
    config = api.network_config(name="mine")
    config.update(loss="log_l1", steps=2000, batch_size=16, patch_size=16, flips=True)
    config.optimizer.learning_rate = 3e-3
    return config
