"""The file that makes a folder a model, and says of which kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxspec.errors import InputError
from jaxspec.runs.records import read_record
from jaxspec.runs.workdir import as_paths

DESCRIPTION = "model.json"
NETWORK, CALIBRATION = "network", "calibration"
"""The kinds: from ``train``, and from ``calibrate`` or ``grid``."""


def distinct_folders(models: str | Path | Sequence[str | Path]) -> list[Path]:
    """Return one model's folder, or several, as a list."""
    folders = as_paths(models)
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("a model is named twice")
    return folders


def read_description(folder: Path) -> dict[str, Any]:
    """Return the description of a model folder."""
    if not (folder / DESCRIPTION).is_file():
        if inner := next(folder.glob(f"models/*/*/{DESCRIPTION}"), None):
            raise InputError(f"{folder} is a grid; name one of its models, such as {inner.parent}")
        cause = f"it has no {DESCRIPTION}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model folder: {cause}")
    record = read_record(folder / DESCRIPTION)
    if "kind" not in record:
        raise InputError(f"{folder / DESCRIPTION} is damaged: it has no kind")
    return record
