"""A network from the ``network``, ``head`` and ``precision`` of a config."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from numpy.random import Generator

from jaxspec.networks.drnda import DRNDA, Architecture
from jaxspec.networks.heads import RatioHead
from jaxspec.networks.layers import Compute
from jaxspec.runs.devices import on_recent_nvidia

NETWORKS = ("drnda",)
HEADS = ("none", "ratio")
PRECISIONS = ("auto", "float32", "bfloat16")


def build_network(config: Mapping[str, Any], bands: int, rng: Generator) -> nnx.Module:
    """Return a new network from RGB in 0..1 to ``bands``, on this machine's fast paths."""
    arch = Architecture(**{key: value for key, value in config["network"].items() if key != "name"})
    precision, head = config["precision"], config["head"]
    if precision == "auto":
        precision = "bfloat16" if on_recent_nvidia() else "float32"
    compute = Compute.fastest(arch.channels, jnp.dtype(precision))
    if head["name"] == "none":
        return DRNDA(3, bands, arch, compute, rng)

    def build_body(inputs: int) -> DRNDA:
        body = DRNDA(inputs, bands, arch, compute, rng)
        # Training then starts from a flat spectrum at each pixel's brightness.
        body.output.zeroed()
        return body

    return RatioHead(build_body, bands, head["offset"], head["pixel_width"], compute, rng)


def parameter_count(network: nnx.Module) -> int:
    """Count the trainable numbers."""
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))
