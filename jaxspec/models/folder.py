"""A network's model folder: a JSON description beside Orbax checkpoints. Opening runs no code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.models.affine import AffineModel
from jaxspec.models.description import DESCRIPTION, read_description
from jaxspec.models.network import NetworkModel
from jaxspec.networks.build import build_network
from jaxspec.runs import checkpoints
from jaxspec.runs.atomic import write_json
from jaxspec.runs.workdir import FORMAT_VERSION, library_versions


@dataclass(frozen=True, kw_only=True)
class Description:
    """Everything about a model but its weights. docs/formats.md explains each field."""

    format_version: int = FORMAT_VERSION
    kind: str = "network"
    wavelengths: list[float]
    quantity: str | None
    channels: list[str] = field(default_factory=lambda: list("RGB"))
    encoding: str
    synthetic: bool
    config: dict[str, Any]
    scenes: dict[str, dict[str, str]]
    """For each split, the name of each cube's content hash."""
    baseline: list[list[float]]
    libraries: dict[str, str] = field(default_factory=library_versions)

    def save(self, folder: Path) -> None:
        """Write the description into a model folder."""
        write_json(folder / DESCRIPTION, asdict(self))


@dataclass(frozen=True)
class SavedModel:
    """An opened model folder."""

    description: Description
    step: int
    """The training step of the weights."""
    model: NetworkModel
    baseline: AffineModel


def load_model(folder: Path, precision: str | None = None) -> SavedModel:
    """Open a run's best checkpoint, or its latest if none has been validated yet.

    It computes in ``precision``, by default that of its config.
    """
    record = read_description(folder)
    if record["kind"] != "network":
        raise InputError(f"{folder} holds a {record['kind']}, not a network")
    try:
        description = Description(**record)
    except TypeError as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged: {error}") from error
    unsaved = InputError(f"{folder} has no checkpoint yet; let its training go on")
    if not (folder / checkpoints.FOLDER).is_dir():
        raise unsaved

    wavelengths = np.array(description.wavelengths)
    config = description.config | {"precision": precision or description.config["precision"]}
    network = build_network(config, len(wavelengths), np.random.default_rng(0))
    graph, blank = nnx.split(network)
    with checkpoints.open_checkpoints(folder, writer=False) as saved:
        step = best[0] if (best := saved.best()) else saved.latest()
        if step is None:
            raise unsaved
        weights = saved.load(step, {"weights": nnx.to_pure_dict(blank)})["weights"]
    model = NetworkModel(nnx.merge(graph, weights), wavelengths)
    baseline = AffineModel(np.array(description.baseline), wavelengths)
    return SavedModel(description, step, model, baseline)
