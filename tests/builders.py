"""Small synthetic files and settings that several tests use."""

import json

import numpy as np

from jaxspec.training.defaults import scene_config
from jaxspec.workflows.scene_data import training_splits

WAVELENGTHS = np.linspace(420.0, 680.0, 7)

TINY = {
    "steps": "60",
    "validate_every": "20",
    "log_every": "10",
    "batch_size": "2",
    "patch_size": "8",
    "network.channels": "4",
    "network.drbs": "0",
    "network.drabs": "1",
    "network.multi_scale": "False",
    "network.amb": "False",
    "head.pixel_width": "8",
    "optimizer.learning_rate": "0.02",
}


def synthetic_splits(wavelengths):
    bands = (wavelengths[0], wavelengths[-1], wavelengths[1] - wavelengths[0])
    return training_splits(scene_config().data.to_dict() | {"wavelengths": bands}, None, None)


def flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def smooth_spectra(rng, shape, wavelengths=WAVELENGTHS):
    """Reflectances with three degrees of freedom, which RGB can therefore recover."""
    position = np.linspace(-1, 1, len(wavelengths))
    exponent = rng.normal(size=(*shape, 3)) @ np.stack([position**0, position, position**2])
    return 0.05 + 0.85 / (1 + np.exp(-exponent))


def write_scenes(folder, count, seed=0, size=(14, 18), wavelengths=WAVELENGTHS):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    for index in range(count):
        path = folder / f"scene_{seed}_{index}.npy"
        np.save(path, smooth_spectra(rng, size, wavelengths).astype(np.float32))
        path.with_suffix(".json").write_text(json.dumps({"wavelengths": wavelengths.tolist()}))
    return folder


def table_lines(*columns, between=","):
    cells = np.broadcast_arrays(*columns)
    return "".join(between.join(f"{x:.8g}" for x in row) + "\n" for row in zip(*cells, strict=True))


def write_table(path, spectra, readings=None, wavelengths=WAVELENGTHS):
    columns = dict(readings or {}) | {f"{nm:g}": spectra[:, i] for i, nm in enumerate(wavelengths)}
    rows = [["id", *columns]]
    rows += [[f"s{i}", *(f"{v[i]:.6f}" for v in columns.values())] for i in range(len(spectra))]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path
