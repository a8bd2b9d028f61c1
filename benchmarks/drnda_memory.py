"""Time and peak memory of DRN-DA's ``paper`` variant on one whole picture of random values.

Run from the repository's root, on an idle Linux machine: ``python -m benchmarks.drnda_memory``.
"""

import resource
import time

import numpy as np

from jaxspec.models.network import NetworkModel
from jaxspec.networks.build import build_network
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import wavelength_range


def main() -> None:
    """Print the figures for a picture of NTIRE 2020's size."""
    tune_process()
    rng, config = np.random.default_rng(0), load_config("configs/drnda.py:paper").config
    wavelengths = wavelength_range(*config.data.wavelengths)
    model = NetworkModel(build_network(config.to_dict(), len(wavelengths), rng), wavelengths)
    started = time.perf_counter()
    model.predict(rng.random((482, 512, 3), np.float32))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"482x512: {time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB at the peak")


if __name__ == "__main__":
    main()
