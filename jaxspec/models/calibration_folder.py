"""A calibration's model folder: a JSON description beside Orbax arrays. Opening runs no code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.models.calibrated import CalibratedModel
from jaxspec.models.description import CALIBRATION, DESCRIPTION, read_description
from jaxspec.models.uncertainty import Gamut, Interval
from jaxspec.regression.ensemble import Ensemble, Networks
from jaxspec.regression.kernel import Kernel
from jaxspec.regression.linear import Linear
from jaxspec.regression.polynomial import Polynomial
from jaxspec.runs.array_files import load_arrays, save_arrays
from jaxspec.runs.atomic import write_json
from jaxspec.runs.records import FORMAT_VERSION, library_versions

ARRAYS = "arrays"
MATCHED, UNMATCHED = "greys_matched", "greys_not_matched"
"""The two ways in which a second chart is scored."""

_REGRESSORS = {
    "linear": Linear,
    "kernel": Kernel,
    "ensemble": Ensemble,
    "networks": Networks,
    "polynomial": Polynomial,
}


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Everything about a calibration but its numbers. docs/stored.md explains each field."""

    format_version: int = FORMAT_VERSION
    kind: str = CALIBRATION
    wavelengths: list[float]
    quantity: str = "reflectance"
    method: str
    simulated: bool = False
    """Whether the readings that it was fitted to were simulated."""
    cameras: dict[str, dict[str, Any]]
    """In the order of the model's channels."""
    charts: list[dict[str, Any]]
    data: list[str]
    """Content hashes of the photographs or the table that it was fitted to."""
    scores: dict[str, dict[str, float]]
    widening: dict[str, float]
    libraries: dict[str, str] = field(default_factory=library_versions)

    @property
    def label(self) -> str:
        """What kind of estimate the model gives."""
        kind = "reflectance for a simulated camera" if self.simulated else "calibrated reflectance"
        return f"{kind} ({self.method})"


def with_interval(
    about: Calibration, model: CalibratedModel, matched: bool
) -> tuple[CalibratedModel, str]:
    """Return the model with the interval that applies, and what that holds for."""
    if factor := about.widening.get(MATCHED if matched else UNMATCHED):
        return model.widened(factor), "90 % interval, widened to fit a second chart"
    factor = max(about.widening.values(), default=1.0)
    return model.widened(factor), "90 % interval, within the calibration shot only"


def save_calibration(folder: Path, about: Calibration, model: CalibratedModel) -> None:
    """Write into an empty folder."""
    kinds = {kind: name for name, kind in _REGRESSORS.items()}
    members = {
        name: {"weight": weight, "type": kinds[type(member)], **asdict(member)}
        for name, (weight, member) in model.members.items()
    }
    arrays: dict[str, np.ndarray] = {}

    def named(path: Any, leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        name = "@" + jax.tree_util.keystr(path, simple=True, separator="_")
        arrays[name[1:]] = leaf
        return name

    parts = {"interval": asdict(model.interval), "gamut": asdict(model.gamut), "members": members}
    tree = jax.tree.map_with_path(named, {"white": model.white, "gamma": model.gamma, **parts})
    save_arrays(folder / ARRAYS, arrays)
    write_json(folder / DESCRIPTION, {**asdict(about), "model": tree})


def load_calibration(folder: Path) -> tuple[Calibration, CalibratedModel]:
    """Open a folder that ``calibrate`` wrote."""
    record = read_description(folder)
    if record["kind"] != CALIBRATION:
        raise InputError(f"{folder} holds a {record['kind']}, not a calibration")
    arrays = {f"@{name}": values for name, values in load_arrays(folder / ARRAYS).items()}
    with wrap_read_errors(folder / DESCRIPTION, "a calibration's description"):
        tree = jax.tree.map(lambda leaf: arrays.get(leaf, leaf), record.pop("model"))
        about = Calibration(**record)
        members = {
            name: (fields.pop("weight"), _REGRESSORS[fields.pop("type")](**fields))
            for name, fields in tree["members"].items()
        }
        parts = members, Interval(**tree["interval"]), Gamut(**tree["gamut"])
        model = CalibratedModel(np.array(about.wavelengths), tree["white"], tree["gamma"], *parts)
        # Arrays that are lost, or are another model's, show only in use.
        model.formula(np.ones((1, 3 * len(about.cameras))))
    return about, model
