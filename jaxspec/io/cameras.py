"""A camera's measured sensitivities."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io.tables import headings, reading
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import RGB, Spectra, default_channels

SUFFIXES = (".json", ".npz", *reading.SUFFIXES)

_SHORTEST_NM = 100
_EDGE_NM = 1e-6
_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|//.*|/\*(?s:.*?)(?:\*/|\Z)')


class _Curves(NamedTuple):
    """As a file has them, in any order of wavelength."""

    values: Float[np.ndarray, "channels bands"]
    wavelengths: Float[np.ndarray, " bands"]
    names: Sequence[str]


def load_camera(name: str | Path) -> Spectra:
    """Return a built-in camera, the one in a file, or several of them that ``+`` joins into one.

    The names of the curves are those of the camera's channels.
    """
    path, parts = Path(name), str(name).split("+")
    if len(parts) > 1 and all(parts) and not path.is_file():
        return _joined([load_camera(part) for part in parts])
    if path.suffix.lower() in SUFFIXES:
        return read_camera(path)
    return replace(colour_tables.camera(str(name)), names=RGB)


def read_camera(path: Path) -> Spectra:
    """Return the curves in rawtoaces' or DCamProf's JSON, NTIRE's npz, or a table."""
    read = {".json": _read_json, ".npz": _read_npz}.get(path.suffix.lower(), _read_table)
    values, wavelengths, names = read(path)
    order = np.argsort(wavelengths)
    if len(set(wavelengths)) < max(3, len(order)) or not np.isfinite(values).all():
        raise InputError(f"{path} needs at least three wavelengths, each once, and finite values")
    camera = _with_channel_names(Spectra(values[:, order], wavelengths[order], tuple(names)))
    if camera.names == RGB and (wavelengths.min() > 500 or wavelengths.max() < 600):
        raise InputError(f"{path} does not cover the visible range; give wavelengths in nm")
    if wavelengths.max() < _SHORTEST_NM:
        raise InputError(f"{path} ends at {wavelengths.max():g}; give wavelengths in nm")
    return camera


def _with_channel_names(curves: Spectra) -> Spectra:
    """Name and order curves as a table's columns would be, or else number them as they come."""
    names = [found[1] for name in curves.names if (found := headings.channel(name))]
    count = len(curves.names)
    is_named = len(set(names)) == count and not set(names) < set(RGB)
    if count == len(RGB) and (not is_named or all(name[1:].isdigit() for name in names)):
        # Under other names, red is the curve that lies at the longest wavelengths.
        weights = curves.values.clip(0) ** 2
        centres = weights @ curves.wavelengths / np.maximum(weights.sum(1), 1e-300)
        return Spectra(curves.values[np.argsort(-centres)], curves.wavelengths, RGB)
    if not is_named:
        return replace(curves, names=default_channels(count))
    ordered = sorted(names, key=headings.channel_order)
    values = curves.values[[names.index(name) for name in ordered]]
    return Spectra(values, curves.wavelengths, tuple(ordered))


def _joined(cameras: Sequence[Spectra]) -> Spectra:
    """Return every curve at all the cameras' wavelengths."""
    wavelengths = np.unique(np.concatenate([camera.wavelengths for camera in cameras]))
    # Each stays blind right beyond its own range, where interpolation would make it fade.
    edges = np.ravel([one.wavelengths[[0, -1]] + [-_EDGE_NM, _EDGE_NM] for one in cameras])
    inner = edges[(wavelengths[0] < edges) & (edges < wavelengths[-1])]
    wavelengths = np.union1d(wavelengths, inner)
    values = np.vstack([camera.resample(wavelengths, outside=0.0).values for camera in cameras])
    names = tuple(name for camera in cameras for name in camera.names)
    if len(set(names)) < len(names):
        return Spectra(values, wavelengths, tuple(f"C{n}" for n in range(1, len(names) + 1)))
    return _with_channel_names(Spectra(values, wavelengths, names))


def _read_json(path: Path) -> _Curves:
    try:
        # DCamProf allows comments.
        content = json.loads(_COMMENT.sub(rb"\1", path.read_bytes()))
        if "ssf_bands" in content:
            return _of_dcamprof(content)
        content = content["spectral_data"]
        names = [name.upper() for name in content["index"]["main"]]
        rows = content["data"]["main"]
        values = np.array(list(rows.values()), float).reshape(len(rows), len(names))
        return _Curves(values.T, np.array(list(rows), float), names)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not a camera's curves in rawtoaces' JSON format, or in DCamProf's"
        ) from None


def _of_dcamprof(content: dict[str, Any]) -> _Curves:
    values = np.array([content[f"{name}_ssf"] for name in ("red", "green", "blue")], float)
    bands = np.array(content["ssf_bands"], float)
    if len(bands) == 3 and bands[2] < bands[1]:  # The first, the last and the step.
        if not np.isclose(bands[0] + bands[2] * (values.shape[1] - 1), bands[1]):
            raise ValueError
        bands = np.linspace(bands[0], bands[1], values.shape[1])
    return _Curves(values, bands.reshape(values.shape[1]), RGB)


def _read_npz(path: Path) -> _Curves:
    try:
        with np.load(path) as file:
            wavelengths, filters = (
                file["bands"].ravel().astype(float),
                file["filters"].astype(float),
            )
        if filters.ndim == 2 and len(filters) != len(wavelengths):
            filters = filters.T
        values = filters.reshape(len(wavelengths), -1).T
        return _Curves(values, wavelengths, default_channels(len(values)))
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise InputError(f"{path} must hold the arrays bands and filters, as NTIRE's do") from None


def _read_table(path: Path) -> _Curves:
    curves = reading.read_curves(path)
    return _Curves(curves.values, curves.wavelengths, curves.names)
