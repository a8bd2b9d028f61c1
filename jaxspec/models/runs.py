"""What is recorded of a training run. The models that runs make are in `trained`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.runs.records import library_versions
from jaxspec.spectra.containers import Wavelengths, describe_bands
from jaxspec.spectra.recipes import SIMULATED, Simulator


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """Everything about a model of scenes but its weights. docs/stored.md explains each field."""

    wavelengths: list[float]
    quantity: str
    channels: list[str]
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
    fingerprints: dict[str, list[float]]
    """By content hash, for every scene that it or a model before it has seen."""
    baseline: list[list[float]]
    """Empty if it was imported."""
    thumbnails: dict[str, list[float]] = field(default_factory=dict)
    """The same scenes in a form that is known at other bands too, for fine-tuning."""
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By kind, the provenance of each registered part that is not jaxspec's own."""
    init: dict[str, Any] | None = None
    """Of the model that it started from: its ``name``, its weights' ``hash``, whether they were
    ever ``imported``, and the ``names`` of any scenes that it saw and that can be known in no other
    way."""
    earlier_steps: list[list[int]] = field(default_factory=list)
    """For each time that it was given more steps: the step it had reached, and its old length."""
    microbatch: int | None = None
    """The config's, if that changes the result, as it does with BatchNorm or Dropout."""
    imported: dict[str, str] | None = None
    """Of the checkpoint that it was imported from: its ``file``, ``sha256``, ``source`` and the
    ``config`` of its recipe."""
    libraries: dict[str, str] = field(default_factory=library_versions)

    @property
    def bands(self) -> Wavelengths:
        """The wavelengths, as an array."""
        return np.array(self.wavelengths, float)

    @property
    def simulator(self) -> Simulator | None:
        """The camera, ready for use."""
        return Simulator.from_json(self.camera) if self.camera else None

    @property
    def fold(self) -> str:
        """The fold that it holds out, if it is one run of a cross-validation."""
        return self.config["data"]["fold"]

    @property
    def chosen_on_test(self) -> bool:
        """Whether its test scenes chose its checkpoint."""
        return self.config["data"]["validate_on_test"]

    @property
    def has_unknown_scenes(self) -> bool:
        """Whether it, or a model that it started from, was imported."""
        return bool(self.imported or (self.init or {}).get("imported"))

    @property
    def task(self) -> str:
        """A phrase for its input and its output."""
        source = f"the images of {self.track or 'the scenes'}"
        if self.encoding == SIMULATED:
            settings = self.config["data"]["rgb"].items()
            described = ", ".join(f"{key} {value}" for key, value in settings if value)
            source = f"simulated RGB ({described})"
        return f"From {source} to {describe_bands(self.bands)}"


@dataclass(frozen=True)
class Run:
    """The workdir that a model was opened from."""

    folder: Path
    metadata: RunMetadata
    step: int
    """The training step of the model's weights."""
    latest: int
    """The last step that training has saved."""
    valid_mrae: float | None
    """Of the model's weights, if they have been validated."""

    @property
    def workdir(self) -> Path:
        """What ``train`` was given: its folder or, for a fold, the one that holds all the folds."""
        return self.folder.parent if self.metadata.fold else self.folder
