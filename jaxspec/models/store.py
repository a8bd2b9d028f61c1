"""Model folders: the only module that knows their kinds and their older formats.

A folder is JSON beside Orbax arrays. It names registered parts, and opening it runs no code.
"""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxspec.errors import InputError, prefix_errors, wrap_read_errors
from jaxspec.models.base import Model
from jaxspec.models.calibrated import CalibratedModel, Calibration, CalibrationMetadata
from jaxspec.models.default import default_model
from jaxspec.models.ensemble import Ensemble
from jaxspec.models.pixel_fits import PIXEL_FITS
from jaxspec.models.restoring import restore
from jaxspec.models.runs import Run, RunMetadata
from jaxspec.models.trained import MODEL_TREES, TrainedModel, Trees
from jaxspec.runs import checkpoints
from jaxspec.runs.atomic import atomic_files, expect_unchanged, finish_interrupted, write_json
from jaxspec.runs.checksums import json_sha256
from jaxspec.runs.nesting import fold_workdirs
from jaxspec.runs.records import FORMAT_VERSION, METADATA, read_record
from jaxspec.runs.workdir import REPORT

Models = str | Path | Model | Sequence[str | Path | Model | None] | None
"""A model or its folder, several to be averaged, or None for the default model."""

_ARRAYS = "arrays"
_GRID_PLAN, _GRID_RESULTS = "plan.parquet", "results.parquet"
_OF_A_RUN = (METADATA, checkpoints.FOLDER, _GRID_PLAN)
_CELL_COLUMNS = ["cameras", "learning_size", "method", "hidden1", "hidden2", "degree"]

logger = logging.getLogger(__name__)


class UnsavedError(InputError):
    """A run has not saved its first checkpoint."""


def load_model(model: Models = None, encoding: str | None = None) -> Model:
    """Open a model of any kind.

    Args:
        model: A folder from ``train``, ``import``, ``calibrate`` or ``grid``, or a `Model`. A run
            stands for its best checkpoint, a cross-validation for the mean of its folds, and a
            grid's workdir for the model chosen on validation. Several give their mean, and None the
            default model, for ordinary photographs.
        encoding: What the input of a model from ``train`` will be: ``native``, like the images that
            it trained on, or ``srgb``, an ordinary photograph that must be converted.

    Returns:
        The model. Code that registers its network or its method must have been imported.

    Example:
        >>> model = api.load_model()
        >>> model.predict(np.zeros((4, 6, 3), np.uint8)).spectra.shape
        (4, 6, 36)
    """
    if encoding not in (None, "native", "srgb"):
        raise InputError(f"--encoding is native or srgb, not {encoding}")
    members = load_members(model)
    if encoding:
        members = [_with_encoding(member, encoding) for member in members]
    if encoding == "srgb" and not any(member.preprocessing.takes_srgb for member in members):
        raise InputError(
            f"{members[0].name} takes its own camera's photographs as they are; omit --encoding"
        )
    return members[0] if len(members) == 1 else Ensemble(members)


def load_members(models: Models) -> list[Model]:
    """Open each of some models, and of any ensembles among them."""
    if models is None:
        return [default_model()]
    listed = [models] if isinstance(models, str | Path | Model) else models
    given = [default_model() if one is None else one for one in listed]
    given = [run for one in given for run in _or_its_folds(one)]
    if not given:
        raise InputError("give at least one model")
    distinct = {id(one) if isinstance(one, Model) else Path(one).resolve() for one in given}
    if len(distinct) < len(given):
        raise InputError("a model is named twice")
    opened = (one if isinstance(one, Model) else _open(Path(one)) for one in given)
    return [member for model in opened for member in model.members]


def holds_grid(folder: Path) -> bool:
    """Say whether a folder is the workdir of a grid."""
    return (folder / _GRID_PLAN).is_file() and not (folder / METADATA).exists()


def chosen_in_grid(results: Any) -> str | None:
    """Return, from a grid's results, the saved model of the cell of least validation error."""
    cell_means = results.groupby(_CELL_COLUMNS).mse_validation.transform("mean")
    candidates = cell_means[results.model != ""].dropna()
    return None if candidates.empty else results.model[candidates.idxmin()]


def untrained_model(metadata: RunMetadata) -> TrainedModel:
    """Return the model with which a run starts."""
    if _run_kind(metadata.config) == "pixel_fit":
        return PIXEL_FITS[metadata.config["network"]["name"]](metadata)
    # Flax takes a second to import, which the other models need not wait for.
    from jaxspec.models.network import NetworkModel

    return NetworkModel(metadata)


def save_run_metadata(workdir: Path, metadata: RunMetadata) -> None:
    """Make a workdir a model folder. Its weights are the run's checkpoints."""
    _write(workdir, _run_kind(metadata.config), asdict(metadata))


def read_run_metadata(workdir: Path) -> RunMetadata | None:
    """Return what `save_run_metadata` wrote there, if it has."""
    return _read_run_metadata(workdir) if (workdir / METADATA).is_file() else None


def read_run_weights(folder: Path) -> tuple[RunMetadata, Trees]:
    """Return a run's metadata and the trees of its model, which needs none of its code."""
    if folds := fold_workdirs(folder):
        raise InputError(f"{folder} holds a run for each fold; name one, such as {folds[0]}")
    metadata = None if holds_grid(folder) else _read_run_metadata(folder)
    if metadata is None:
        raise InputError(f"{folder} is not a model from train")
    saved = checkpoints.Checkpoints(folder)
    step = _best_run(saved, metadata).step
    return metadata, saved.load(step, saved.stored(step, MODEL_TREES))


def save_import(folder: Path, model: TrainedModel) -> None:
    """Write a model that was not trained here, as a run that has only a step 0."""
    with atomic_files(folder, METADATA) as temporary:
        checkpoints.Checkpoints(temporary).save(0, model.trees(), validation_error=None)
        save_run_metadata(temporary, model.metadata)


def check_import_target(out: Path, overwrite: bool) -> None:
    """Refuse a folder in which `save_import` would replace anything but, if asked, an import."""
    _expect_folder(out)
    saved = read_run_metadata(out)
    if saved and saved.imported:
        if not overwrite:
            raise InputError(f"{out} holds a model; choose another --out or pass --overwrite")
    elif any((out / name).exists() for name in _OF_A_RUN) or fold_workdirs(out):
        raise InputError(f"{out} holds a model that was not imported; choose another --out")


def save_calibration(folder: Path, model: CalibratedModel) -> None:
    """Write into an empty folder."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        name = f"array_{len(arrays)}"
        arrays[name] = leaf
        return f"@{name}"

    tree = jax.tree.map(set_aside, model.calibration.to_record())
    checkpoints.save_arrays(folder / _ARRAYS, arrays)
    _write(folder, "calibration", {**asdict(model.metadata), "model": tree})


def check_calibration_target(out: Path, overwrite: bool) -> None:
    """Refuse a folder in which `save_calibration` would replace anything unasked."""
    _expect_folder(out)
    if (out / METADATA).exists():
        if _read(out)[0] != "calibration":
            raise InputError(f"{out} holds a trained network; choose another --out")
        if not overwrite:
            raise InputError(f"{out} holds a calibration; choose another --out or pass --overwrite")
    elif taken := [name for name in (REPORT, _ARRAYS) if (out / name).exists()]:
        raise InputError(f"{out / taken[0]} is not from a calibration; choose another --out")


def _expect_folder(out: Path) -> None:
    """Refuse a file as a model's folder, and note what the folder holds before it is written."""
    if out.is_file():
        raise InputError(f"{out} is a file; give --out the name of a folder")
    finish_interrupted(out / METADATA)
    expect_unchanged(out / METADATA)


def _or_its_folds(model: str | Path | Model) -> Sequence[str | Path | Model]:
    return [model] if isinstance(model, Model) else fold_workdirs(Path(model)) or [model]


def _with_encoding(model: Model, encoding: str) -> Model:
    preprocessing = model.preprocessing.with_encoding(encoding)
    if preprocessing is model.preprocessing:
        return model
    model = copy.copy(model)
    model.preprocessing = preprocessing
    model.info = replace(
        model.info, channels=preprocessing.channels, encoding=preprocessing.encoding
    )
    return model


def _open(folder: Path) -> Model:
    if holds_grid(folder):
        return _open_grid(folder)
    kind, record = _read(folder)
    model = _OPENERS[kind](folder, record)
    model.name = str(folder)
    return model


def _open_grid(workdir: Path) -> Model:
    import pandas as pd

    if not (workdir / _GRID_RESULTS).is_file():
        raise InputError(f"{workdir} has no {_GRID_RESULTS} yet; let its grid finish")
    with wrap_read_errors(workdir / _GRID_RESULTS, "a grid's results"):
        chosen = chosen_in_grid(pd.read_parquet(workdir / _GRID_RESULTS))
    if chosen is None:
        raise InputError(f"no model in {workdir} has a validation error; name one in its models/")
    logger.info("%s stands for %s, chosen on validation", workdir, chosen)
    return _open(workdir / chosen)


def _open_run(folder: Path, record: dict[str, Any]) -> Model:
    metadata = _run_metadata(folder, record)
    with prefix_errors(folder):
        untrained = untrained_model(metadata)
    saved = checkpoints.Checkpoints(folder)
    run = _best_run(saved, metadata)
    model = restore(untrained, saved, run.step, metadata)
    model.run = run
    return model


def _best_run(saved: checkpoints.Checkpoints, metadata: RunMetadata) -> Run:
    """Return the run at its best step, or else its latest."""
    if (latest := saved.latest()) is None:
        raise UnsavedError(f"{saved.workdir} has no checkpoint yet; let its training go on")
    step, error = saved.best() or (latest, None)
    return Run(saved.workdir, metadata, step, latest, error)


def _open_calibration(folder: Path, record: dict[str, Any]) -> Model:
    arrays = {f"@{name}": x for name, x in checkpoints.load_arrays(folder / _ARRAYS).items()}
    with wrap_read_errors(folder / METADATA, "a calibration's metadata"):
        tree = jax.tree.map(lambda leaf: arrays.get(leaf, leaf), record.pop("model"))
        with prefix_errors(folder):
            calibration = Calibration.from_record(tree)
        model = CalibratedModel(CalibrationMetadata(**record), calibration)
        # Arrays that are lost, or are another model's, show only in use.
        model.apply(np.ones((1, len(model.info.channels))))
    return model


_OPENERS: dict[str, Callable[[Path, dict[str, Any]], Model]] = {
    "network": _open_run,
    "pixel_fit": _open_run,
    "calibration": _open_calibration,
}


def _run_kind(config: dict[str, Any]) -> str:
    return "network" if "optimizer" in config else "pixel_fit"


def _read_run_metadata(folder: Path) -> RunMetadata | None:
    kind, record = _read(folder)
    return _run_metadata(folder, record) if _OPENERS[kind] is _open_run else None


def _run_metadata(folder: Path, record: dict[str, Any]) -> RunMetadata:
    with wrap_read_errors(folder / METADATA, "a model's metadata"):
        metadata = RunMetadata(**record)
        # A lost key or a spoilt camera is this file's fault, and not that of the network's code.
        _ = metadata.config["network"]["name"], metadata.task, metadata.simulator
    return metadata


def _write(folder: Path, kind: str, record: dict[str, Any]) -> None:
    record = {"format_version": FORMAT_VERSION, "kind": kind, **record}
    write_json(folder / METADATA, record | {"sha256": json_sha256(record)})


def _read(folder: Path) -> tuple[str, dict[str, Any]]:
    """Return a folder's kind, and the rest of its metadata in today's format."""
    path = folder / METADATA
    finish_interrupted(path)
    if not path.is_file():
        cause = f"it has no {METADATA}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model folder: {cause}")
    record = read_record(path)
    with wrap_read_errors(path, "a model's metadata"):
        if record.pop("format_version") == 1:
            _migrate_from_1(record)
        kind = record.pop("kind")
        if kind not in _OPENERS:
            raise InputError(f"{path} holds an unknown kind of model, {kind!r}")
    return kind, record


def _migrate_from_1(record: dict[str, Any]) -> None:
    if record["kind"] == "network":
        record["kind"] = _run_kind(record["config"])
        record["fingerprints"] = record.pop("sketches")
        return
    types = {"linear": "wiener", "networks": "grid-networks", "polynomial": "grid-polynomial"}
    members = record["model"]["members"]
    for name, fields in members.items():
        weight, kind = fields.pop("weight"), fields.pop("type")
        members[name] = {"weight": weight, "type": types.get(kind, kind), "fields": fields}
