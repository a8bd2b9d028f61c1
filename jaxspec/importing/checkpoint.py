"""A checkpoint of somebody's PyTorch code, as the settings and the weights of a network of ours."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxspec.errors import InputError, prefix_errors, refuse_all
from jaxspec.importing.architectures import recognise
from jaxspec.importing.files import read_tensors
from jaxspec.importing.mapping import Architecture, Origin, Shape, Shapes, Sizes, Weight
from jaxspec.registry import NETWORKS

# So many more tensors than a file has are listed, to name those that it lacks.
_MOST_MISSING = 10_000
# A layer may be this wide in any file. A wider one needs a file that holds its square.
_ORDINARY_WIDTH = 4096
_FAULTS_OF_A_KIND = 5


@dataclass(frozen=True)
class Checkpoint:
    """A recognised checkpoint, whose tensors are known to fit ``network``.

    Attributes:
        source: Whose code saved it, as a phrase.
        network: A config's ``network``: the name and the sizes.
        inputs: Channels of the image.
        bands: Channels of the result.
        input_scaling: How that code scales an image: ``min_max`` by its own range, ``unit`` by 255.
        config: The shipped config that has that code's recipe.
        weights: The arrays in our layout, by their paths in the network.
    """

    source: str
    network: dict[str, Any]
    inputs: int
    bands: int
    input_scaling: str
    config: str
    weights: Mapping[str, np.ndarray] = field(repr=False, compare=False)

    def load_into(self, module: nnx.Module) -> None:
        """Set every weight and buffer of a module that was built from ``network``."""
        if _weight_shapes(module) != {path: values.shape for path, values in self.weights.items()}:
            raise InputError(
                f"the checkpoint's weights fit only {self.network}, from {self.inputs} channels to "
                f"{self.bands} and without a head"
            )
        for variable, paths, _ in _variables(module):
            values = np.stack([self.weights[path] for path in paths])
            variable.set_value(jax.device_put(values.reshape(variable.shape)))


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a ``.pth``, ``.pt``, ``.pkl`` or ``.safetensors`` file, and recognise its network.

    None of the file's code is run. A file is refused unless it has exactly the tensors of one
    architecture, each finite and of the right shape.
    """
    stored = read_tensors(path)
    with prefix_errors(path):
        architecture, tensors = recognise(stored)
    try:
        sizes = architecture.sizes(Shapes({name: one.shape for name, one in tensors.items()}))
        weights = _convert(architecture, sizes, tensors)
    except InputError as error:
        raise InputError(f"{path} is nearest to {architecture.title}, but:\n  {error}") from None
    origin = architecture.origin
    if not isinstance(origin, Origin):
        origin = origin(sizes)
    settings = {key: size for key, size in sizes.items() if key not in ("inputs", "bands")}
    return Checkpoint(
        source=origin.source,
        network={"name": architecture.network, **settings},
        inputs=sizes["inputs"],
        bands=sizes["bands"],
        input_scaling=origin.input_scaling,
        config=origin.config,
        weights=weights,
    )


def _convert(
    architecture: Architecture, sizes: Sizes, tensors: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the tensors in our layout, by our paths."""
    # These two checks bound the network's depth and width before anything is built.
    expected = list(islice(architecture.weights(sizes), len(tensors) + _MOST_MISSING))
    _check_names(expected, tensors)
    _check_widths(tensors)
    build = NETWORKS[architecture.network].value
    shapes = _weight_shapes(nnx.eval_shape(lambda: build(**sizes, rngs=nnx.Rngs(0))))

    weights: dict[str, np.ndarray] = {}
    first_names: dict[str, str] = {}
    faults = []
    for name, ours, layout, _ in expected:
        if ours is None:
            continue
        tensor = tensors[name]
        their_shape = layout.their_shape(*shapes[ours])
        if tensor.shape != their_shape:
            faults.append(f"wrong shape: {name} is {tensor.shape}, not {their_shape}")
        elif tensor.dtype != np.float32:
            faults.append(f"wrong type: {name} is {tensor.dtype}, not floating-point")
        else:
            values = layout.convert(tensor, shapes[ours])
            first_name = first_names.setdefault(ours, name)
            if not np.array_equal(weights.setdefault(ours, values), values):
                faults.append(f"{name} differs from {first_name}, though they are one weight")
    refuse_all(faults)
    return weights


def _check_names(expected: list[Weight], tensors: dict[str, np.ndarray]) -> None:
    known = {weight.theirs for weight in expected}
    required = [weight.theirs for weight in expected if not weight.optional]
    missing = [name for name in required if name not in tensors]
    surplus = [name for name in tensors if name not in known]
    refuse_all(_some("missing", missing) + _some("surplus", surplus))


def _some(fault: str, names: list[str]) -> list[str]:
    """Name the first few, so that many of one fault do not hide another."""
    lines = [f"{fault}: {name}" for name in names[:_FAULTS_OF_A_KIND]]
    if len(names) > _FAULTS_OF_A_KIND:
        lines.append(f"{fault}: {len(names) - _FAULTS_OF_A_KIND} more")
    return lines


def _check_widths(tensors: dict[str, np.ndarray]) -> None:
    widest = max(_ORDINARY_WIDTH, math.isqrt(sum(tensor.size for tensor in tensors.values())))
    refuse_all(
        [
            f"wrong shape: {name} is {tensor.shape}, too wide for the other tensors"
            for name, tensor in tensors.items()
            if max(tensor.shape, default=0) > widest
        ]
    )


def _variables(module: nnx.Module) -> Iterator[tuple[nnx.Variable, list[str], Shape]]:
    """Yield each variable, the paths of the weights in it, and their shape.

    A variable is one weight, except in a `Chain`, where it stacks one from each block.
    """
    for path, variable in nnx.iter_graph(module):
        if isinstance(variable, nnx.Variable):
            template = ".".join("{}" if key == "links" else str(key) for key in path)
            stacked_axes = path.count("links")
            indices = np.ndindex(variable.shape[:stacked_axes])
            paths = [template.format(*index) for index in indices]
            yield variable, paths, variable.shape[stacked_axes:]


def _weight_shapes(module: nnx.Module) -> dict[str, Shape]:
    return {path: shape for _, paths, shape in _variables(module) for path in paths}
