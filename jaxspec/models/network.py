"""A Flax network as a model."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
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
from jaxspec.models.trained import MODEL_TREES, TrainedModel, Trees
from jaxspec.networks.build import build_network
from jaxspec.networks.layers import plain_layers
from jaxspec.networks.resampling import crop_like, mirror_to_multiple
from jaxspec.networks.spatial_sharding import FEWEST_ROWS, apply_sharded
from jaxspec.registry import NETWORKS, Entry
from jaxspec.runs import devices
from jaxspec.runs.user_code import located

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
        _check_constructor(entry, config["network"])
        sizes = len(metadata.channels), len(metadata.wavelengths)
        camera = self.preprocessing.camera_matrix
        self.network = build_network(config, *sizes, nnx.Rngs(config["seed"]), camera)
        self.network.eval()
        self._entry = entry

    def apply(self, inputs: Float[np.ndarray, "... channels"]) -> Prediction:
        inputs = np.asarray(inputs, np.float32)
        network = SplitNetwork.of(self.network)
        if not self.info.spatial:
            return Prediction(_apply_to_pixels(network, inputs))
        height, width = inputs.shape[:2]
        padded_size = self._padded((height, width))
        count = _device_count(*padded_size) if self._entry.options["spatial_sharding"] else 1
        if count > 1:
            network = jax.device_get(network)  # From the host, the weights can go to any devices.
        if padded_size != (height, width):
            padding = [(0, padded_size[0] - height), (0, padded_size[1] - width), (0, 0)]
            inputs = np.pad(inputs, padding, "reflect")
        with self._explaining_size(height, width):
            spectra = np.asarray(_compiled(count)(network, inputs[None]))[0]
        return Prediction(spectra if padded_size == (height, width) else spectra[:height, :width])

    def trees(self) -> Trees:
        network = SplitNetwork.of(self.network)
        buffers = {"buffers": jax.tree.map(jnp.asarray, network.buffers)} if network.buffers else {}
        return {"weights": network.weights, **buffers}

    def with_trees(self, trees: Trees) -> "NetworkModel":
        arrays = {name: trees[name] for name in MODEL_TREES if name in trees}
        model = copy.copy(self)
        model.network = SplitNetwork.of(self.network)._replace(**arrays).merge()
        return model

    def traced(self, size: tuple[int, int]) -> Any:
        image = jax.ShapeDtypeStruct((1, *self._padded(size), len(self.info.channels)), jnp.float32)
        trace = jax.make_jaxpr(lambda network, x: network.merge()(x))
        with plain_layers(), self._explaining_size(*size):
            return trace(SplitNetwork.of(self.network), image).jaxpr

    def with_portable_precision(self) -> "NetworkModel":
        """Return the model in float32 if its precision is ``auto``, which depends on the device."""
        if self.metadata.config["precision"] != "auto" or not devices.on_recent_nvidia():
            return self
        config = self.metadata.config | {"precision": "float32"}
        return NetworkModel(replace(self.metadata, config=config)).with_trees(self.trees())

    def apply_plain(self, inputs: Float[Array, "... channels"]) -> Float[Array, "... bands"]:
        """Return `apply`'s spectra in operations that any device has. The size may be symbolic."""
        network = SplitNetwork.of(self.network).merge()  # A copy that belongs to this trace.
        with plain_layers():
            if not self.info.spatial:
                return network(inputs[:, None, None])[:, 0, 0]
            padded = mirror_to_multiple(inputs[None], self._entry.options["multiple_of"])
            return crop_like(network(padded), inputs[None])[0]

    def _padded(self, size: tuple[int, int]) -> tuple[int, int]:
        multiple = self._entry.options["multiple_of"]
        return size[0] + -size[0] % multiple, size[1] + -size[1] % multiple

    @contextmanager
    def _explaining_size(self, height: int, width: int) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            if self._entry.built_in or not (place := located(error)):
                raise
            raise InputError(
                f"the network {self._entry.name} fails on an image of {width}x{height}: {place}; "
                "if its sides must divide by N, register it with multiple_of=N"
            ) from error


def _check_constructor(entry: Entry, settings: Mapping[str, Any]) -> None:
    if entry.takes_any_keyword:
        return
    keywords = entry.keywords(positional=2)
    if "rngs" not in keywords:
        raise InputError(
            f"the constructor of {entry.name} must be (self, inputs, bands, *, rngs, ...)"
        )
    if unknown := set(settings) - {"name", *keywords}:
        raise InputError(f"the network {entry.name} has no setting {min(unknown)!r}")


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
