"""A network's model folder: a JSON description beside Orbax checkpoints. Opening runs no code."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.models.affine import AffineModel
from jaxspec.models.description import DESCRIPTION, NETWORK, read_description
from jaxspec.models.ensembles import check_same_bands
from jaxspec.models.fitted import FITTED, build_fitted
from jaxspec.models.network import NetworkModel
from jaxspec.networks.build import build_network
from jaxspec.networks.layers import Compute, Network
from jaxspec.runs import checkpoints
from jaxspec.runs.atomic import write_json
from jaxspec.runs.records import FORMAT_VERSION, library_versions
from jaxspec.spectra.containers import Wavelengths, describe_bands, same_bands
from jaxspec.spectra.recipes import SIMULATED, Simulator


@dataclass(frozen=True, kw_only=True)
class Description:
    """Everything about a model but its weights. docs/stored.md explains each field."""

    format_version: int = FORMAT_VERSION
    kind: str = NETWORK
    wavelengths: list[float]
    quantity: str | None
    channels: list[str] = field(default_factory=lambda: list("RGB"))
    encoding: str
    track: str
    """The challenge's track of its images, or empty."""
    camera: dict[str, Any] | None
    """What simulated the RGB; or what fits the scenes' own images, if a linear camera does."""
    synthetic: bool
    config: dict[str, Any]
    steps: int
    """Of the whole run."""
    scenes: dict[str, dict[str, str]]
    """For each split, the name of each cube's content hash."""
    sketches: dict[str, list[float]]
    """By those hashes, for the scenes that it has seen: how their copies are known."""
    baseline: list[list[float]]
    libraries: dict[str, str] = field(default_factory=library_versions)

    @property
    def bands(self) -> Wavelengths:
        """The wavelengths, as an array."""
        return np.array(self.wavelengths)

    @property
    def simulator(self) -> Simulator | None:
        """The camera, ready for use."""
        return Simulator.from_json(self.camera) if self.camera else None

    @property
    def task(self) -> str:
        """A phrase for its input and its output."""
        rgb = f"the images of {self.track or 'the scenes'}"
        if self.encoding == SIMULATED:
            settings = self.config["data"]["rgb"].items()
            rgb = f"simulated RGB ({', '.join(f'{k} {value}' for k, value in settings if value)})"
        return f"From {rgb} to {describe_bands(self.bands)}"

    @property
    def spatial(self) -> bool:
        """Whether a pixel's spectrum depends on its neighbours."""
        return self.config["network"]["name"] not in (*FITTED, "mlp")

    def is_like(self, other: "Description") -> bool:
        """Say whether two models give the same bands from the same kind of RGB."""
        if self.encoding != other.encoding or not same_bands(self.bands, other.bands):
            return False
        if self.encoding != SIMULATED:
            return self.track == other.track
        assert self.camera
        assert other.camera
        # Another processor may round the matrix otherwise.
        close = np.allclose(self.camera["matrix"], other.camera["matrix"])
        return close and self.camera | {"matrix": None} == other.camera | {"matrix": None}

    def build(
        self, seed: int = 0, precision: str | None = None, compute: Compute | None = None
    ) -> Network:
        """Return the untrained model, by default in its config's precision on the fast paths."""
        camera = self.simulator.matrix if self.simulator else None
        if self.config["network"]["name"] in FITTED:
            return build_fitted(self.config, len(self.wavelengths), camera)
        config = self.config | {"precision": precision or self.config["precision"]}
        return build_network(
            config, len(self.wavelengths), np.random.default_rng(seed), camera, compute
        )

    def save(self, folder: Path) -> None:
        """Write the description into a model folder."""
        write_json(folder / DESCRIPTION, asdict(self))


@dataclass(frozen=True)
class SavedModel:
    """An opened model folder."""

    description: Description
    step: int
    """The training step of the weights."""
    latest: int
    """The last step that training has saved."""
    model: NetworkModel
    baseline: AffineModel


class UnsavedError(InputError):
    """A run has not saved its first checkpoint."""


def load_model(folder: Path, precision: str | None = None) -> SavedModel:
    """Open a run's best checkpoint, or its latest if none has been validated yet.

    It computes in ``precision``, by default that of its config.
    """
    record = read_description(folder)
    if record["kind"] != NETWORK:
        raise InputError(f"{folder} holds a {record['kind']}, not a model from train")
    with wrap_read_errors(folder / DESCRIPTION, "a model's description"):
        description = Description(**record)
        graph, blank = nnx.split(description.build(precision=precision))
        baseline = AffineModel(np.array(description.baseline, float), description.bands)
    unsaved = UnsavedError(f"{folder} has no checkpoint yet; let its training go on")
    if not (folder / checkpoints.FOLDER).is_dir():
        raise unsaved

    with checkpoints.open_checkpoints(folder, writer=False) as saved:
        if (latest := saved.latest()) is None:
            raise unsaved
        step = best[0] if (best := saved.best()) else latest
        weights = saved.load(step, {"weights": nnx.to_pure_dict(blank)})["weights"]
    model = NetworkModel(nnx.merge(graph, weights), description.bands)
    return SavedModel(description, step, latest, model, baseline)


def sort_by_task(runs: Mapping[Path, SavedModel]) -> list[dict[Path, SavedModel]]:
    """Divide runs, in the order given, into those that are alike."""
    tasks: list[dict[Path, SavedModel]] = []
    for folder, run in runs.items():
        for task in tasks:
            if run.description.is_like(next(iter(task.values())).description):
                task[folder] = run
                break
        else:
            tasks.append({folder: run})
    return tasks


def load_alike(folders: Sequence[Path]) -> list[SavedModel]:
    """Open models that can be averaged: of the same bands, from the same RGB."""
    models = {folder: load_model(folder) for folder in folders}
    check_same_bands({folder: saved.model.wavelengths for folder, saved in models.items()})
    if others := sort_by_task(models)[1:]:
        raise InputError(
            f"{next(iter(others[0]))} and {folders[0]} learned from different kinds of RGB "
            "(another track, camera or recipe), so no one image is native to both; take them "
            "separately"
        )
    return list(models.values())
