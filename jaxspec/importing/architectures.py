"""The architectures that can be imported, and which of them a checkpoint holds."""

import re
from collections.abc import Iterable

import numpy as np

from jaxspec.errors import InputError
from jaxspec.importing import (
    awan,
    edsr,
    hdnet,
    hdran,
    hinet,
    hrnet,
    hscnn_plus,
    mirnet,
    mprnet,
    mst,
    mstpp,
    restormer,
)
from jaxspec.importing.mapping import Architecture
from jaxspec.registry import NETWORKS

ARCHITECTURES = (
    awan.ARCHITECTURE,
    hdnet.ARCHITECTURE,
    edsr.ARCHITECTURE,
    hdran.ARCHITECTURE,
    hinet.ARCHITECTURE,
    hrnet.ARCHITECTURE,
    hscnn_plus.ARCHITECTURE,
    mirnet.ARCHITECTURE,
    mprnet.ARCHITECTURE,
    mst.ARCHITECTURE,
    mstpp.ARCHITECTURE,
    restormer.ARCHITECTURE,
)

# Of the kinds of name that a file or an architecture has, the share that both must have.
_LEAST_LIKENESS = 0.25


def recognise(tensors: dict[str, np.ndarray]) -> tuple[Architecture, dict[str, np.ndarray]]:
    """Return the nearest architecture, and the tensors under the names that it knows."""
    for architecture in ARCHITECTURES:
        if renamed := _by_position(architecture, tensors):
            return architecture, renamed
    kinds = _kinds(tensors)
    likeness = {architecture: _likeness(architecture, kinds) for architecture in ARCHITECTURES}
    nearest = max(likeness, key=likeness.__getitem__)
    if likeness[nearest] < _LEAST_LIKENESS:
        titles = ", ".join(sorted(architecture.title for architecture in ARCHITECTURES))
        first = ", ".join(list(tensors)[:3])
        raise InputError(
            f"its tensors ({first}, ...) are those of no network that can be imported: {titles}"
        )
    return nearest, tensors


def _by_position(
    architecture: Architecture, tensors: dict[str, np.ndarray]
) -> dict[str, np.ndarray] | None:
    if architecture.by_position is None:
        return None
    names = architecture.by_position([values.shape for values in tensors.values()])
    if names is None:
        return None
    # A known name in another's place shows that the order has been changed.
    known = set(names)
    if any(stored in known and stored != name for stored, name in zip(tensors, names, strict=True)):
        return None
    return dict(zip(names, tensors.values(), strict=True))


def _likeness(architecture: Architecture, kinds: set[str]) -> float:
    keywords = NETWORKS[architecture.network].keywords(2)
    defaults = {key: keyword.default for key, keyword in keywords.items()}
    weights = architecture.weights({"inputs": 3, "bands": 31, **defaults})
    expected = _kinds(weight.theirs for weight in weights)
    return len(kinds & expected) / len(kinds | expected)


def _kinds(names: Iterable[str]) -> set[str]:
    """Return the names without their numbers, which is the same set for any depth."""
    return {re.sub(r"\d+", "#", name) for name in names}
