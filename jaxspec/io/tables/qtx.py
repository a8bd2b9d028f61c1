"""Datacolor's QTX: a section of KEY=VALUE lines for each standard and batch, in percent."""

import re
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables.cells import Cells, number
from jaxspec.io.tables.curves import Curve, as_table
from jaxspec.io.tables.table import Table

START = re.compile(r"^[ \t]*\[(STANDARD|BATCH)_DATA\b.*", re.MULTILINE | re.IGNORECASE)

_KEY = re.compile(r"^[ \t]*(\w+)[ \t]*=", re.MULTILINE)
_SPECULAR = re.compile(r"\bSC[IE]\b")


def read(path: Path, text: str) -> list[Table]:
    """Return the standards and batches that have spectra."""
    sections, curves = START.split(text)[1:], []
    for count, (kind, section) in enumerate(zip(sections[::2], sections[1::2], strict=True), 1):
        # A batch also names its standard, and a value may go on over several lines.
        prefix, parts = "BAT_" if kind.upper() == "BATCH" else "STD_", _KEY.split(section)[1:]
        fields = {
            key[len(prefix) :].upper(): value.strip(", \t\n")
            for key, value in zip(parts[::2], parts[1::2], strict=True)
            if key.upper().startswith(prefix)
        }
        if not fields.get("R"):
            continue
        values = re.split(r"[,\s]+", fields["R"])
        first = number(fields.get("REFLLOW", fields.get("REFLFLOW", "")))
        step, points = (number(fields.get(key, "")) for key in ("REFLINTERVAL", "REFLPOINTS"))
        if not (first and step and points == len(values)):
            raise InputError(
                f"{path}, section {count}: {prefix}REFLLOW, REFLINTERVAL and REFLPOINTS do not "
                f"give the wavelengths of its {len(values)} values; export it again"
            )
        specular = _SPECULAR.search(fields.get("VIEWING", ""))
        labels = [fields.get("NAME", ""), specular[0] if specular else "unstated"]
        wavelengths = first + step * np.arange(len(values))
        curves.append(Curve(f"section {count}", labels, wavelengths, values))
    source = Cells(str(path), {}, white=100.0)
    return [as_table(source, curves, ["name", "condition"])] if curves else []
