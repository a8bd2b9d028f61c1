"""A network from the ``network``, ``head`` and ``precision`` of a config."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float
from numpy.random import Generator

from jaxspec.networks import awan, drnda, hdran, hscnn_d, hscnn_r, mlp, mstpp, pdfn
from jaxspec.networks.constraints import Equivariant, Projected
from jaxspec.networks.heads import RatioHead
from jaxspec.networks.layers import Compute, Network
from jaxspec.runs.devices import on_recent_nvidia

NETWORKS: dict[str, tuple[Any, Any]] = {
    "drnda": (drnda.DRNDA, drnda.Architecture),
    "hscnn_r": (hscnn_r.HSCNNR, hscnn_r.Architecture),
    "hscnn_d": (hscnn_d.HSCNND, hscnn_d.Architecture),
    "pdfn": (pdfn.PDFN, pdfn.Architecture),
    "awan": (awan.AWAN, awan.Architecture),
    "hdran": (hdran.HDRAN, hdran.Architecture),
    "mstpp": (mstpp.MSTPlusPlus, mstpp.Architecture),
    "mlp": (mlp.PixelNetwork, mlp.Architecture),
}
HEADS = ("none", "ratio")
PRECISIONS = ("auto", "float32", "bfloat16")


def build_network(
    config: Mapping[str, Any],
    bands: int,
    rng: Generator,
    camera: Float[np.ndarray, "bands 3"] | None = None,
    compute: Compute | None = None,
) -> Network:
    """Return a new network from RGB in 0..1 to ``bands``, by default on this machine's fast paths.

    ``head.project`` needs the ``camera``, the matrix from a spectrum to the network's input.
    """
    sizes, head = dict(config["network"]), config["head"]
    kind, architecture = NETWORKS[sizes.pop("name")]
    arch, precision = architecture(**sizes), config["precision"]
    if precision == "auto":
        precision = "bfloat16" if on_recent_nvidia() else "float32"
    compute = compute or Compute.fastest(sizes.get("channels", bands), jnp.dtype(precision))

    def build_body(inputs: int) -> Network:
        return kind(inputs, bands, arch, compute, rng)

    if head["name"] == "none":
        network = build_body(3)
    else:
        network = RatioHead(build_body, bands, head["pixel_width"], compute, rng)
    if head["equivariant"]:
        network = Equivariant(network)
    if head["project"]:
        assert camera is not None
        network = Projected(network, camera)
    return network


def parameter_count(network: nnx.Module) -> int:
    """Count the trainable numbers."""
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))
