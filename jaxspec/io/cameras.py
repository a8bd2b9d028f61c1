"""A camera's measured sensitivities."""

import json
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.tables import reading
from jaxspec.io.tables.headings import channel
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Spectra

SUFFIXES = (".json", ".npz", *reading.SUFFIXES)


def load_camera(name: str | Path) -> Spectra:
    """Return a built-in camera by name, or the one in a file."""
    path = Path(name)
    return read_camera(path) if path.suffix.lower() in SUFFIXES else colour_tables.camera(str(name))


def read_camera(path: Path) -> Spectra:
    """Return R, G and B from rawtoaces' JSON, NTIRE's npz, or a table of three curves."""
    read = {".json": _read_json, ".npz": _read_npz}.get(path.suffix.lower(), _read_table)
    wavelengths, values = read(path)
    order = np.argsort(wavelengths)
    if len(set(wavelengths)) < max(3, len(order)) or not np.isfinite(values).all():
        raise InputError(f"{path} needs at least three wavelengths, each once, and finite values")
    if wavelengths.min() > 500 or wavelengths.max() < 600:
        raise InputError(f"{path} does not cover the visible range; give wavelengths in nm")
    return Spectra(values[order].T, wavelengths[order], tuple("RGB"))


def _read_json(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        content = json.loads(path.read_bytes())["spectral_data"]
        channels = [name.upper() for name in content["index"]["main"]]
        rows = content["data"]["main"]
        values = np.array(list(rows.values()), float)[:, [channels.index(c) for c in "RGB"]]
        return np.array(list(rows), float), values
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is not a camera's R, G and B in rawtoaces' JSON format") from None


def _read_npz(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path) as file:
            wavelengths = file["bands"].ravel().astype(float)
            return wavelengths, file["filters"].astype(float).reshape(len(wavelengths), 3)
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise InputError(f"{path} must hold the arrays bands and filters, as NTIRE's do") from None


def _read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    curves = reading.read_curves(path)
    if len(curves.names) != 3:
        raise InputError(f"{path} holds {len(curves.names)} curves; a camera's file holds 3")
    letters = [found[1] for name in curves.names if (found := channel(name))]
    if sorted(letters) == sorted("RGB"):
        return curves.wavelengths, curves.values[[letters.index(c) for c in "RGB"]].T
    # Under other names, red is the curve that lies at the longest wavelengths.
    weights = curves.values.clip(0) ** 2
    centres = weights @ curves.wavelengths / np.maximum(weights.sum(1), 1e-300)
    return curves.wavelengths, curves.values[np.argsort(-centres)].T
