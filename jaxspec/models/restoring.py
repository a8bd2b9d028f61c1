"""Weights from a checkpoint, for a network whose code may have been edited since."""

import numpy as np

from jaxspec.errors import InputError
from jaxspec.models.runs import RunMetadata
from jaxspec.models.trained import MODEL_TREES, TrainedModel, Trees
from jaxspec.registry import NETWORKS
from jaxspec.runs.checkpoints import Checkpoints, named_arrays

# Of the largest value. Another device's rounding stays below this.
_SAME_OUTPUT = 5e-3
_CURE = (
    "use the code that trained it, and register the new version under another name; train --init "
    "takes the layers that fit"
)


def restore(
    untrained: TrainedModel, saved: Checkpoints, step: int, recorded: RunMetadata
) -> TrainedModel:
    """Return the model of a step. Refuse a user's network that no longer gives what it gave."""
    provenance = recorded.parts.get("network")
    if provenance is None:
        return untrained.with_trees(saved.load(step, untrained.trees()))
    subject = f"the network {provenance['name']} has changed since it trained {saved.workdir}"
    stored = saved.stored(step, (*MODEL_TREES, "probe"))
    old, new = _shapes(stored), _shapes(untrained.trees())
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            raise InputError(
                f"{subject}: {name} was {old.get(name, 'absent')}, and is "
                f"{new.get(name, 'absent')}; {_CURE}"
            )
    trees = saved.load(step, untrained.trees() | {"probe": stored["probe"]})
    model = untrained.with_trees(trees)
    if NETWORKS.has_changed(provenance) or provenance.get("earlier_hashes"):
        before = np.asarray(trees["probe"]["spectra"])
        if not np.abs(model.probe() - before).max() <= _SAME_OUTPUT * np.abs(before).max():
            raise InputError(f"{subject}: the same weights give other spectra; {_CURE}")
    return model


def _shapes(trees: Trees) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for name in MODEL_TREES:
        shapes |= {path: x.shape for path, x in named_arrays(trees.get(name, {})).items()}
    return shapes
