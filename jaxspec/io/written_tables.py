"""Tables that jaxspec writes."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxspec.runs.atomic import atomic_path


def write_table(path: Path, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> None:
    """Write CSV, with one named sample a row."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", *columns])
        for name, *values in zip(names, *columns.values(), strict=True):
            writer.writerow([_as_text(name), *(f"{float(value):.6g}" for value in values)])


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
