"""Write a model in formats that need no jaxspec: safetensors and StableHLO."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from jaxspec.errors import InputError
from jaxspec.models import stablehlo
from jaxspec.models.base import Model
from jaxspec.models.store import load_model
from jaxspec.runs.atomic import atomic_files, check_replaceable, finish_interrupted, write_json
from jaxspec.runs.checkpoints import named_arrays
from jaxspec.runs.records import library_versions

_WEIGHTS, _METADATA = "weights.safetensors", "export.json"
_PROGRAMS = {name: f"{name}.jaxexport" for name in stablehlo.IMAGE_TYPES}
_SETTINGS = ("input_scaling", "network", "head", "precision")


def export(model: str | Path | Model, out: str | Path, overwrite: bool = False) -> list[Path]:
    """Write a model's weights as safetensors, and its prediction as StableHLO for any image size.

    The programs need only JAX to run; see docs/export.md.

    Args:
        model: A model from ``train`` or ``import``, or its folder.
        out: The folder to write in.
        overwrite: Replace the export that ``out`` holds.

    Returns:
        The files written.

    Example:
        >>> values = np.random.default_rng(0).random((3, 8, 8, 31))
        >>> cubes = [api.Cube(one, api.wavelength_range(400, 700, 10)) for one in values]
        >>> config = api.load_config("configs/polynomial.py", {"batch_size": 64})
        >>> trained = api.train(config, "run", cubes)
        >>> files = api.export("run", "exported")
        >>> import jax
        >>> program = jax.export.deserialize(Path("exported/uint8.jaxexport").read_bytes())
        >>> program.call(np.zeros((5, 7, 3), np.uint8)).shape
        (5, 7, 31)
    """
    out = Path(out)
    if out.is_file():
        raise InputError(f"{out} is a file; give --out the name of a folder")
    finish_interrupted(out / _METADATA)
    files = [out / name for name in (_WEIGHTS, *_PROGRAMS.values(), _METADATA)]
    for file in files:
        check_replaceable(file, overwrite)
    opened = _exportable(load_model(model))
    programs, smallest_side = stablehlo.export_programs(opened)
    metadata = _metadata(opened) | {"smallest_side": smallest_side}
    with atomic_files(out, last=_METADATA) as folder:
        (folder / _WEIGHTS).write_bytes(_safetensors(opened, metadata))
        for name, program in programs.items():
            (folder / _PROGRAMS[name]).write_bytes(program)
        write_json(folder / _METADATA, metadata)
    return files


def _exportable(model: Model) -> stablehlo.Exportable:
    if len(model.members) > 1:
        raise InputError("an ensemble cannot be exported; export each model, and average the cubes")
    if not isinstance(model, stablehlo.Exportable):
        raise InputError(
            f"{model.name} cannot be exported, as it is not a model from train or import; "
            "use it through jaxspec reconstruct or api.load_model"
        )
    if model.preprocessing.takes_srgb:
        raise InputError("the conversion from sRGB cannot be exported; load the model without it")
    return model


def _metadata(model: stablehlo.Exportable) -> dict[str, Any]:
    recorded = model.metadata
    return {
        "wavelengths": recorded.wavelengths,
        "channels": recorded.channels,
        "quantity": recorded.quantity,
        "label": model.info.label,
        "encoding": recorded.encoding,
        "camera": recorded.camera,
        **{key: recorded.config[key] for key in _SETTINGS if key in recorded.config},
        "sha256": model.sha256,
        "libraries": library_versions(),
    }


def _safetensors(model: stablehlo.Exportable, metadata: dict[str, Any]) -> bytes:
    """Weights and buffers share one set of paths, as they do in the module."""
    arrays = {
        path: np.array(array, order="C")
        for tree in model.trees().values()
        for path, array in named_arrays(tree).items()
    }
    # The format's metadata holds only text.
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    return safetensors.numpy.save(arrays, texts)
