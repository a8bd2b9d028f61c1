"""The chip study's network: one or two tanh layers and a linear output."""

from collections.abc import Sequence
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Weights = tuple[Float[Array, "..."], ...]
"""One ``[inputs + 1, outputs]`` matrix a layer, input side first. The last row is the bias."""


def layer_inputs(
    weights: Weights, x: Float[Array, "inputs samples"]
) -> list[Float[Array, "_ samples"]]:
    """Return each layer's input, ``x`` first, with a last row of ones for the layer's bias."""
    inputs = [_with_ones(x)]
    for layer in weights[:-1]:
        inputs.append(_with_ones(jnp.tanh(layer.T @ inputs[-1])))
    return inputs


def forward(weights: Weights, x: Float[Array, "inputs samples"]) -> Float[Array, "outputs samples"]:
    """Return the network's output for inputs scaled to about [-1, 1]."""
    return weights[-1].T @ layer_inputs(weights, x)[-1]


def _with_ones(rows: Float[Array, "n samples"]) -> Float[Array, "n+1 samples"]:
    return jnp.pad(rows, [(0, 1), (0, 0)], constant_values=1)


def pad_neurons(
    layers: Sequence[Float[np.ndarray, "_ _"]], sizes: Sequence[int]
) -> tuple[Float[np.ndarray, "_ _"], ...]:
    """Widen to ``sizes = (inputs, *hidden)`` with neurons whose weights in and out are all zero.

    Such a neuron has no gradient, so it stays zero and the network trains as if it were absent.
    So does an input that reads zero.
    """
    sizes = (*sizes, layers[-1].shape[1])
    padded = tuple(np.zeros((inputs + 1, outputs)) for inputs, outputs in pairwise(sizes))
    for wide, layer in zip(padded, layers, strict=True):
        wide[[*range(len(layer) - 1), -1], : layer.shape[1]] = layer
    return padded


def trim_neurons(
    stacked: Sequence[Float[np.ndarray, "networks _ _"]], sizes: Sequence[int]
) -> list[Float[np.ndarray, "networks _ _"]]:
    """Undo `pad_neurons` for networks of ``sizes = (inputs, *hidden, outputs)``."""
    shapes = zip(stacked, pairwise(sizes), strict=True)
    return [layer[:, [*range(inputs), -1], :outputs] for layer, (inputs, outputs) in shapes]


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
