"""The errors of ``auto`` on the Munsell chips, beside the kernel's on the same learning sets."""

import numpy as np

from jaxspec.evaluation.samples import score_pairs
from jaxspec.models.calibrated import fit_calibration
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.workflows.grid import load_pairs

_SETS = 10


def main() -> None:
    """Print the mean over the sets, on the chips that each leaves. The readings are simulated."""
    tune_process()
    chips = load_pairs(load_config("configs/munsell.py").config)

    def part(rows: np.ndarray) -> Pairs:
        spectra = Spectra(chips.spectra.values[rows], chips.spectra.wavelengths, ("",) * len(rows))
        return Pairs(spectra, {"nikon": chips.readings["nikon_5100"][rows]})

    for size in (195, 650):
        scores: dict[str, list[tuple[float, float]]] = {"auto": [], "kernel": []}
        for seed in range(_SETS):
            rows = np.random.default_rng([size, seed]).permutation(len(chips.spectra.values))
            for method, results in scores.items():
                model, _ = fit_calibration(part(rows[:size]), method)
                mean = score_pairs(model, part(rows[size:])).mean
                results.append((mean["mse"], mean["coverage"]))
        for method, results in scores.items():
            mse, coverage = np.mean(results, 0)
            print(
                f"{size} chips, {method}: MSE {1e4 * mse:.2f}e-4, coverage {coverage:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
