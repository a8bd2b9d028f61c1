"""A large photograph to an ENVI cube, against the same model evaluated directly in NumPy."""

import resource
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import spectral

from jaxspec.io.photographs import read_photograph
from jaxspec.models.calibrated import CalibratedModel
from jaxspec.models.store import load_model

_SAMPLED_ROWS = 64


def main() -> None:
    """Print the command's time and memory, and its ratio to NumPy's time for a sample of rows."""
    parser = ArgumentParser(prog="python -m benchmarks.reconstruct", description=__doc__)
    parser.add_argument("model", type=Path, help="a calibration of one camera")
    parser.add_argument("photo", type=Path)
    args = parser.parse_args()
    model = load_model(args.model)
    assert isinstance(model, CalibratedModel)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "cube.hdr")
        words = ["reconstruct", args.photo, "--model", args.model, "--no-match", "--out", out]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "jaxspec", *words], check=True)
        seconds = time.perf_counter() - started
        peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss

        photo = read_photograph(args.photo)
        rows = np.linspace(0, len(photo.pixels) - 1, _SAMPLED_ROWS).astype(int)
        started = time.perf_counter()
        (camera,) = (one.by_exposure(photo) for one in model.preprocessing.cameras.values())
        assert camera.shading is not None
        columns, direct = np.arange(float(photo.size[1])), []
        for row in rows:
            light = camera.shading.light(np.column_stack([columns, np.full_like(columns, row)]))
            readings = camera.readings(photo.pixels[row] / photo.full_scale)
            direct.append(model.forward(readings / light[:, None]))
        numpy = (time.perf_counter() - started) * len(photo.pixels) / len(rows)
        cube = spectral.open_image(str(out))
        assert cube.bands.centers == model.metadata.wavelengths
        distance = np.abs(cube.open_memmap()[rows] - [one.spectra for one in direct]).max()
    print(
        f"{photo.pixels.size / 3e6:.0f} megapixels: {seconds:.0f} s and {peak / 1e9:.2f} GB; NumPy "
        f"{numpy:.0f} s, projected from {len(rows)} rows; {numpy / seconds:.1f} times; "
        f"largest difference {distance:.0e}"
    )


if __name__ == "__main__":
    main()
