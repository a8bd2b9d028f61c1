"""The chip study's network: one or two tanh layers and a linear output."""

from collections.abc import Sequence
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Weights = tuple[Float[Array, "..."], ...]
"""One ``[inputs + 1, outputs]`` matrix a layer, input side first. The last row is the bias."""


def with_bias(x: Float[Array, "samples n"]) -> Float[Array, "samples n+1"]:
    """Append the constant input that multiplies a layer's bias row."""
    return jnp.pad(x, [(0, 0), (0, 1)], constant_values=1)


def layer_inputs(
    weights: Weights, x: Float[Array, "samples inputs"]
) -> list[Float[Array, "samples _"]]:
    """Return each layer's input, with the constant: ``x``, then each hidden layer's output."""
    inputs = [with_bias(x)]
    for layer in weights[:-1]:
        inputs.append(with_bias(jnp.tanh(inputs[-1] @ layer)))
    return inputs


def forward(weights: Weights, x: Float[Array, "samples inputs"]) -> Float[Array, "samples outputs"]:
    """Return the network's output for inputs scaled to about [-1, 1]."""
    return layer_inputs(weights, x)[-1] @ weights[-1]


def coefficient_count(sizes: Sequence[int]) -> int:
    """Count the weights and biases for ``sizes = (inputs, *hidden, outputs)`` (Eq. 5 and 6)."""
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def nguyen_widrow(
    sizes: Sequence[int], rng: np.random.Generator
) -> tuple[Float[np.ndarray, "_ _"], ...]:
    """Draw starting weights that spread the neurons' active regions over [-1, 1].

    Nguyen and Widrow (1990): each of ``h`` neurons with ``n`` inputs gets a random direction of
    length ``0.7 h^(1/n)``, and the biases are evenly spaced. The output layer is in [-1, 1].
    """
    layers = []
    for inputs, neurons in pairwise(sizes[:-1]):
        directions = rng.uniform(-1, 1, (inputs, neurons))
        directions /= np.linalg.norm(directions, axis=0)
        biases = np.linspace(-1, 1, neurons) * np.sign(directions[0])
        layers.append(0.7 * neurons ** (1 / inputs) * np.vstack([directions, biases]))
    return (*layers, rng.uniform(-1, 1, (sizes[-2] + 1, sizes[-1])))
