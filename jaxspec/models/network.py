"""A Flax network as a model."""

import copy
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxspec.errors import InputError
from jaxspec.models.prediction import Prediction
from jaxspec.models.runs import RunMetadata
from jaxspec.models.trained import TrainedModel, Trees
from jaxspec.networks.build import build_network
from jaxspec.networks.layers import plain_layers
from jaxspec.networks.spatial_sharding import FEWEST_ROWS, apply_sharded
from jaxspec.registry import NETWORKS
from jaxspec.runs import devices

_PIXELS_A_DEVICE = 2**14
_SHARDED_OPTIONS = {
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    **devices.ONE_CORE_OPTIONS,
}
# A per-pixel network gets its pixels in batches of one size, so that it is compiled once.
_PIXELS_A_BATCH = 2**13


class SplitNetwork(NamedTuple):
    """A module's structure, and its arrays by their role."""

    graph: Any
    weights: Any
    """Its `nnx.Param`s, which training moves by their gradient."""
    buffers: Any
    """Its other variables, such as BatchNorm's statistics."""
    rngs: Any
    """Its random streams, such as Dropout's. They come from the seed, and are not stored."""

    @classmethod
    def of(cls, network: nnx.Module) -> "SplitNetwork":
        """Split a module."""
        parts: Any = nnx.split(network, nnx.Param, nnx.RngState, ...)
        graph, weights, rngs, buffers = parts
        return cls(graph, *(nnx.to_pure_dict(state) for state in (weights, buffers, rngs)))

    def merge(self) -> Any:
        """Return a new module of these arrays."""
        return nnx.merge(self.graph, self.weights, self.buffers, self.rngs)

    @property
    def stateful(self) -> bool:
        """Whether a call may depend on more than the weights and each patch on its own."""
        return bool(self.buffers or self.rngs)


class NetworkModel(TrainedModel):
    """The registered network that the config names, inside any heads."""

    def __init__(self, metadata: RunMetadata) -> None:
        config, provenance = _with_tuples(metadata.config), metadata.parts.get("network", {})
        entry = NETWORKS.recorded(config["network"]["name"], provenance)
        super().__init__(metadata, "a network", entry.options["spatial"])
        unknown = set(config["network"]) - {"name", *entry.keywords(positional=2)}
        if unknown and not entry.takes_any_keyword:
            raise InputError(f"the network {entry.name!r} has no setting {min(unknown)!r}")
        sizes = len(metadata.channels), len(metadata.wavelengths)
        camera = self.preprocessing.camera_matrix
        self.network = build_network(config, *sizes, nnx.Rngs(config["seed"]), camera)
        self.network.eval()
        self._spatial_sharding = entry.options["spatial_sharding"]

    def apply(self, inputs: Float[np.ndarray, "... channels"]) -> Prediction:
        inputs = np.asarray(inputs, np.float32)
        network = SplitNetwork.of(self.network)
        if not self.info.spatial:
            return Prediction(_apply_to_pixels(network, inputs))
        count = _device_count(*inputs.shape[:2]) if self._spatial_sharding else 1
        if count > 1:
            network = jax.device_get(network)  # From the host, the weights can go to any devices.
        return Prediction(np.asarray(_compiled(count)(network, inputs[None]))[0])

    def trees(self) -> Trees:
        network = SplitNetwork.of(self.network)
        buffers = {"buffers": jax.tree.map(jnp.asarray, network.buffers)} if network.buffers else {}
        return {"weights": network.weights, **buffers}

    def with_trees(self, trees: Trees) -> "NetworkModel":
        arrays = {name: trees[name] for name in ("weights", "buffers") if name in trees}
        model = copy.copy(self)
        model.network = SplitNetwork.of(self.network)._replace(**arrays).merge()
        return model

    def traced(self, size: tuple[int, int]) -> Any:
        image = jax.ShapeDtypeStruct((1, *size, len(self.info.channels)), jnp.float32)
        trace = jax.make_jaxpr(lambda network, x: network.merge()(x))
        with plain_layers():
            return trace(SplitNetwork.of(self.network), image).jaxpr


def _with_tuples(value: Any) -> Any:
    """Turn JSON's lists back into tuples, so that a constructor gets the same in every command."""
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value


def _apply_to_pixels(
    network: SplitNetwork, pixels: Float[np.ndarray, "pixels channels"]
) -> Float[np.ndarray, "pixels bands"]:
    padded = np.pad(pixels, [(0, -len(pixels) % _PIXELS_A_BATCH), (0, 0)])
    batches = padded.reshape(-1, _PIXELS_A_BATCH, 1, 1, pixels.shape[1])
    spectra = np.concatenate([_compiled(1)(network, batch) for batch in batches])
    return spectra[: len(pixels), 0, 0]


def _device_count(height: int, width: int) -> int:
    """Count the CPU devices among which an image is worth sharding."""
    useful = min(height * width // _PIXELS_A_DEVICE, height // FEWEST_ROWS)
    return max(1, min(useful, jax.local_device_count())) if devices.on_cpu() else 1


@cache
def _compiled(device_count: int) -> Any:
    """Return the jitted function of a network and a batch of images."""

    def apply(
        network: SplitNetwork, images: Float[Array, "batch height width channels"]
    ) -> Float[Array, "..."]:
        if device_count == 1:
            return network.merge()(images)
        return apply_sharded(network.merge(), images, jax.local_devices()[:device_count])

    options = devices.compiler_options() | (_SHARDED_OPTIONS if device_count > 1 else {})
    return jax.jit(apply, compiler_options=options)
