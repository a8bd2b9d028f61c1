"""The errors of ``auto`` beside the kernel's, on samples that neither saw.

python -m benchmarks.calibration          ten learning sets of the Munsell chips, simulated readings
python -m benchmarks.calibration TABLE    five folds of a pairs table
"""

import sys
from collections.abc import Sequence

import numpy as np

from jaxspec.evaluation.samples import score_pairs
from jaxspec.models.calibrated import fit_calibration
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study.data import load_data

_SETS, _FOLDS = 10, 5


def main() -> None:
    """Print the means over the learning sets."""
    tune_process()
    pairs = load_data(load_config("configs/munsell.py"), *sys.argv[1:2]).pairs
    count = len(pairs.spectra.values)
    if sys.argv[1:]:
        folds = np.random.default_rng(0).permutation(count) % _FOLDS
        _compare(f"{_FOLDS} folds", pairs, [folds != fold for fold in range(_FOLDS)])
        return
    pairs = Pairs(pairs.spectra, {"nikon": pairs.readings["nikon_5100"]})
    for size in (195, 650):
        orders = [np.random.default_rng([size, seed]).permutation(count) for seed in range(_SETS)]
        _compare(f"{size} chips", pairs, [np.argsort(order) < size for order in orders])


def _compare(title: str, pairs: Pairs, learning_sets: Sequence[np.ndarray]) -> None:
    def part(mask: np.ndarray) -> Pairs:
        spectra = Spectra(pairs.spectra.values[mask], pairs.spectra.wavelengths, ("",) * mask.sum())
        return Pairs(spectra, {name: x[mask] for name, x in pairs.readings.items()})

    for method in ("auto", "kernel"):
        means = [
            score_pairs(fit_calibration(part(mask), method)[0], part(~mask)).mean
            for mask in learning_sets
        ]
        rmse, mse, coverage = np.mean([[m["rmse"], m["mse"], m["coverage"]] for m in means], 0)
        scores = f"RMSE {rmse:.4f}, MSE {1e4 * mse:.2f}e-4, coverage {coverage:.1%}"
        print(f"{title}, {method}: {scores}", flush=True)


if __name__ == "__main__":
    main()
