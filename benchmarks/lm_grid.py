"""Times ``configs/munsell.py:bench``, cold, against its iterations at the dense step's time.

Run from the repository's root, on an idle machine: ``python -m benchmarks.lm_grid``.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from jaxspec.datasets.chips import MUNSELL_BANDS
from jaxspec.regression.mlp import nguyen_widrow
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import wavelength_range
from jaxspec.study.splits import Sizes
from tests.references.dense_lm import dense_step


def run_bench() -> tuple[pd.DataFrame, float]:
    """Return the results and the seconds of the whole command, with nothing compiled beforehand."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "jaxspec", "grid", "--config", "configs/munsell.py:bench"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "compiled"))}
        started = time.perf_counter()
        subprocess.run([*command, "--workdir", folder], env=environment, check=True)
        seconds = time.perf_counter() - started
        return pd.read_parquet(Path(folder, "results.parquet")), seconds


def dense_seconds(hidden: list[int], samples: int) -> float:
    """Return the best of three times for one dense step in float32, compilation left out."""
    rng, bands = np.random.default_rng(0), len(wavelength_range(*MUNSELL_BANDS))
    x, y = rng.uniform(-1, 1, (samples, 3)), rng.uniform(-1, 1, (samples, bands))
    arguments = jax.device_put((nguyen_widrow((3, *hidden, bands), rng), x, y, 1.0))
    times = timeit.repeat(lambda: jax.block_until_ready(dense_step(*arguments)), number=1, repeat=4)
    return min(times[1:])


def main() -> None:
    """Print each shape's counts and dense time, and the ratio."""
    results, seconds = run_bench()
    tune_process()
    samples = Sizes.of(0, int(results.learning_size[0])).training
    shapes = results.groupby(["hidden1", "hidden2"])[["iterations", "trials", "seconds"]].sum()
    shapes["dense_step"] = [dense_seconds([n for n in pair if n], samples) for pair in shapes.index]
    dense = (shapes.iterations * shapes.dense_step).sum()
    print(f"\n{shapes.round(3)}\n")
    print(f"{seconds:.0f} s, against {dense:,.0f} s of dense steps: {dense / seconds:.0f} times")


if __name__ == "__main__":
    main()
