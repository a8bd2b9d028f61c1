"""The file that makes a folder a model, and says of which kind."""

from pathlib import Path
from typing import Any

from jaxspec.errors import InputError
from jaxspec.runs.workdir import read_record

DESCRIPTION = "model.json"


def read_description(folder: Path) -> dict[str, Any]:
    """Return the description of a model folder."""
    if not (folder / DESCRIPTION).is_file():
        if inner := next(folder.glob(f"models/*/*/{DESCRIPTION}"), None):
            raise InputError(f"{folder} is a grid; name one of its models, such as {inner.parent}")
        raise InputError(f"{folder} is not a model folder: it has no {DESCRIPTION}")
    record = read_record(folder / DESCRIPTION)
    if "kind" not in record:
        raise InputError(f"{folder / DESCRIPTION} is damaged: it has no kind")
    return record
