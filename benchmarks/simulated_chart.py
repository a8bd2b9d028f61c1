"""From a chart's simulated linear readings to other materials, through each of some cameras.

python -m benchmarks.simulated_chart CHART FOLDER_OF_CAMERAS SPECTRA...

The light is D50, and each reading has noise of 0.5 %.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from jaxspec import api
from jaxspec.io.cameras import load_camera
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.simulation import response

_NOISE = 0.005


def main() -> None:
    """Print each table's scores, as means over the cameras."""
    chart, cameras, *tables = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            row
            for seed, camera in enumerate(sorted(cameras.glob("*.json")))
            for row in _score(chart, camera, tables, np.random.default_rng(seed), Path(scratch))
        ]
    print(pd.DataFrame(rows).groupby("table").mean().to_string(float_format="{:.4f}".format))


def _score(
    chart_file: Path, camera: Path, tables: list[Path], rng: np.random.Generator, scratch: Path
) -> list[dict[str, object]]:
    chart = api.read_table(chart_file).spectra
    bands = chart.wavelengths
    matrix = response(load_camera(camera), bands, illuminant("D50").resample(bands).values[0])

    def read(spectra: np.ndarray) -> np.ndarray:
        return spectra @ matrix * rng.normal(1, _NOISE, (len(spectra), matrix.shape[1]))

    model, readings, out = scratch / "model", scratch / "readings.csv", scratch / "spectra.csv"
    api.calibrate(api.Pairs(chart, {"camera": read(chart.values)}), model, overwrite=True)
    rows: list[dict[str, object]] = []
    for table in tables:
        truth = api.read_table(table).spectra.resample(bands).values
        pd.DataFrame(read(truth), columns=list("RGB")).to_csv(readings, index_label="id")
        api.reconstruct_table(readings, model, out, overwrite=True)
        found, half_widths = (
            pd.read_csv(file).iloc[:, -len(bands) :].to_numpy()
            for file in (out, out.with_suffix(".uncertainty.csv"))
        )
        errors = np.abs(found - truth)
        rmse, coverage = np.sqrt(np.mean(errors**2, 1)).mean(), np.mean(errors <= half_widths)
        rows.append({"table": table.stem, "rmse": rmse, "coverage": coverage})
    return rows


if __name__ == "__main__":
    main()
