"""A cube as a page that needs nothing but a browser."""

import math
from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.io.cubes.reading import StoredCube
from jaxspec.report.pages import fill
from jaxspec.spectra.colorimetry import shows_colour, srgb_matrix
from jaxspec.spectra.containers import Spectra

LIGHTS = ("D65", "D50", "A", "F2", "F11", "LED-B3", "E")

# 16-bit values, which base64 makes 28 MB.
_MOST_VALUES = 10_500_000
_LEVELS = 2**16 - 1


def build_page(cube: StoredCube, lights: Mapping[str, Spectra]) -> str:
    """Return the page. A large cube is averaged in square blocks until it fits."""
    (height, width, _), bands = cube.values.shape, len(cube.wavelengths)
    planes = bands + len(cube.layers)
    block = max(1, math.isqrt(height * width * planes // _MOST_VALUES))
    while -(-height // block) * -(-width // block) * planes > _MOST_VALUES:
        block += 1
    layers = {
        name: _reduce(
            layer.__getitem__, height, block, np.add if name == "uncertainty" else np.maximum
        )
        for name, layer in cube.layers.items()
    }
    values = _reduce(cube.rows, height, block, np.add)
    matrices = {
        name: [
            srgb_matrix(cube.wavelengths, light, adapt).round(7).tolist() for adapt in (False, True)
        ]
        for name, light in lights.items()
    }
    data = {
        "name": Path(cube.name).name,
        "size": [height, width],
        "block": block,
        "wavelengths": cube.wavelengths.tolist(),
        "profile": cube.notes.get("interval_profile", [1] * bands),
        "lights": list(matrices.items()) if shows_colour(cube.wavelengths) else [],
        "values": _pack(values),
        "layers": {name: _pack(layer) for name, layer in layers.items()},
    }
    return fill("viewer.html", data=data, notes=cube.notes)


def _reduce(
    read: Callable[[slice], np.ndarray], height: int, block: int, combine: np.ufunc
) -> np.ndarray:
    """Return each block's mean, for `np.add`, or its largest value, for `np.maximum`."""
    rows = []
    for top in range(0, height, block):
        strip = np.nan_to_num(read(slice(top, top + block)).astype(np.float32), posinf=0, neginf=0)
        starts = np.arange(0, strip.shape[1], block)
        widths = np.diff(starts, append=strip.shape[1]).reshape(-1, *[1] * (strip.ndim - 2))
        row = combine.reduceat(combine.reduce(strip), starts)
        rows.append(row / (len(strip) * widths) if combine is np.add else row)
    return np.array(rows, np.float32)


def _pack(values: Float[np.ndarray, "..."]) -> dict[str, float | str]:
    low = min(0.0, float(values.min()))
    step = (float(values.max()) - low) / _LEVELS or 1.0
    counts = np.round((values - low) / step).astype("<u2")
    return {"low": low, "step": step, "counts": b64encode(counts.tobytes()).decode()}
