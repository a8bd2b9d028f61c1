"""Starting a run from another model's weights."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxspec.errors import InputError
from jaxspec.models import store
from jaxspec.models.base import Model, hash_of_leaves
from jaxspec.models.runs import RunMetadata
from jaxspec.models.trained import TrainedModel, Trees
from jaxspec.runs.checkpoints import named_arrays

_MOST_LAYERS_NAMED = 12

_Layer = dict[str, Any]
"""A layer's arrays, by their full paths in the trees."""

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """The model that a run starts from."""

    name: str
    folder: Path | None
    metadata: RunMetadata
    trees: Trees

    @classmethod
    def of(cls, init: str | Path | Model) -> "Source":
        """Take a model's arrays. From a folder, that needs none of its network's code."""
        if not isinstance(init, Model):
            return cls(str(init), Path(init), *store.read_run_weights(Path(init)))
        if not isinstance(init, TrainedModel):
            raise InputError(f"--init takes one model from train, which {init.name} is not")
        return cls(init.name, init.run.folder if init.run else None, init.metadata, init.trees())

    def weights_hash(self) -> str:
        """Return the SHA-256 of its arrays."""
        return hash_of_leaves(named_arrays(self.trees))


def initialised_from(model: TrainedModel, source: Source) -> TrainedModel:
    """Copy each layer whose name and shapes are the same in both, and name the others."""
    trees = model.trees()
    wanted, offered = _layers(trees, model.metadata), _layers(source.trees, source.metadata)
    arrays = named_arrays(trees)
    misfits = []
    for name, layer in wanted.items():
        if _shapes(offered.get(name, {})) == _shapes(layer):
            # Copies, since training consumes its arrays.
            copies = (jax.device_put(np.array(array)) for array in offered[name].values())
            arrays |= dict(zip(layer, copies, strict=True))
        elif name in offered:
            misfits.append(f"{name} ({_largest(offered[name])} there, {_largest(layer)} here)")
        else:
            misfits.append(f"{name} (new)")
    if len(misfits) == len(wanted):
        raise InputError(
            f"no layer of {source.name} fits this config's network; give --config the one that "
            f"trained it, which has {_network_settings(source)}"
        )
    logger.info("from %s: %d of %d layers", source.name, len(wanted) - len(misfits), len(wanted))
    if misfits:
        logger.warning("did not fit, and start afresh: %s", _first_few(misfits))
    if unused := [name for name in offered if name not in wanted]:
        logger.info("not in this network, and left out: %s", _first_few(unused))
    return model.with_trees(jax.tree.unflatten(jax.tree.structure(trees), list(arrays.values())))


def _layers(trees: Trees, metadata: RunMetadata) -> dict[str, _Layer]:
    """Group arrays by layer, under names that do not depend on the heads round the network."""
    head = metadata.config.get("head", {})
    heads = sum([head.get("name") == "ratio", head.get("equivariant", 0), head.get("project", 0)])
    layers: dict[str, _Layer] = defaultdict(dict)
    for path, array in sorted(named_arrays(trees).items()):
        _tree, *modules, _array = path.split(".")
        # Each head holds what it wraps as its ``body``. Only the innermost has layers of its own.
        inside = modules[:heads] == ["body"] * heads
        name = modules[heads:] if inside else ["head", *modules[heads - 1 :]]
        layers[".".join(name) or "the top level"][path] = array
    return dict(layers)


def _shapes(layer: _Layer) -> list[tuple[str, tuple[int, ...]]]:
    return [(path.rpartition(".")[2], array.shape) for path, array in layer.items()]


def _largest(layer: _Layer) -> str:
    return "x".join(map(str, max(layer.values(), key=lambda array: array.size).shape))


def _network_settings(model: Source) -> str:
    return ", ".join(f"{key}={value}" for key, value in model.metadata.config["network"].items())


def _first_few(names: list[str]) -> str:
    rest = len(names) - _MOST_LAYERS_NAMED
    return ", ".join(names[:_MOST_LAYERS_NAMED]) + (f", and {rest} more" if rest > 0 else "")
