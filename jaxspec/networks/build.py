"""A network from the ``network``, ``head`` and ``precision`` of a config."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.networks.heads import Equivariant, Projected, RatioHead
from jaxspec.registry import NETWORKS
from jaxspec.runs.devices import on_recent_nvidia

HEADS = ("none", "ratio")
PRECISIONS = ("auto", "float32", "bfloat16")


def build_network(
    config: Mapping[str, Any],
    inputs: int,
    bands: int,
    rngs: nnx.Rngs,
    camera: Float[np.ndarray, "bands inputs"] | None = None,
) -> nnx.Module:
    """Build the registered network that a config names, inside the heads that it asks for.

    Args:
        config: Has ``network``, ``head`` and ``precision``.
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Passed to the network's constructor.
        camera: The matrix from a spectrum to the network's input, which ``head.project`` needs.

    Returns:
        The untrained network. With no head, it is an instance of the registered class.
    """
    head = config["head"]
    if head["name"] == "none":
        network = _build_body(config, inputs, bands, rngs)
    elif head["name"] == "ratio":
        body = _build_body(config, inputs + 1, bands, rngs)
        network = RatioHead(body, inputs, bands, rngs=rngs, pixel_width=head["pixel_width"])
    else:
        raise InputError(f"head.name must be one of {', '.join(HEADS)}, not {head['name']!r}")
    if head["equivariant"]:
        network = Equivariant(network)
    if head["project"]:
        if camera is None:
            raise InputError("head.project needs a known, linear camera")
        network = Projected(network, camera)
    return network


def _build_body(config: Mapping[str, Any], inputs: int, bands: int, rngs: nnx.Rngs) -> nnx.Module:
    settings = dict(config["network"])
    entry = NETWORKS[settings.pop("name")]
    settings = entry.select({"dtype": _dtype(config["precision"])}) | settings
    if config["precision"] == "bfloat16" and "dtype" not in settings:
        raise InputError(
            f"precision is bfloat16, but the network {entry.name!r} takes no dtype; "
            "give its constructor that argument, or set precision to float32"
        )
    body = entry.value(inputs, bands, rngs=rngs, **settings)
    if not isinstance(body, nnx.Module):
        raise InputError(
            f"the network {entry.name!r} must be a flax.nnx.Module, not {type(body).__name__}"
        )
    return body


def _dtype(precision: str) -> np.dtype:
    if precision == "auto":
        return jnp.dtype("bfloat16" if on_recent_nvidia() else "float32")
    return jnp.dtype(precision)


def parameter_count(network: nnx.Module) -> int:
    """Count the trainable numbers."""
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))
