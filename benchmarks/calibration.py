"""The errors of ``auto`` beside the kernel's, on samples that neither saw.

python -m benchmarks.calibration          ten learning sets of the Munsell chips, simulated readings
python -m benchmarks.calibration TABLE    five folds of a pairs table
"""

import sys
from collections.abc import Sequence

import numpy as np

from jaxspec.evaluation.samples import SampleScores
from jaxspec.models.base import ModelInfo
from jaxspec.models.calibrated import fit_calibration
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import Pairs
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
    def scores_of(method: str, learning: np.ndarray) -> dict[str, float]:
        calibration, _ = fit_calibration(pairs.rows(learning), method)
        rest = pairs.rows(~learning)
        prediction = calibration(np.hstack(list(rest.readings.values())))
        info = ModelInfo(rest.spectra.wavelengths, interval_profile=calibration.interval.profile)
        return SampleScores.of(prediction, info, rest.spectra).mean

    for method in ("auto", "kernel"):
        means = [scores_of(method, learning) for learning in learning_sets]
        rmse, mse, coverage = np.mean([[m["rmse"], m["mse"], m["coverage"]] for m in means], 0)
        scores = f"RMSE {rmse:.4f}, MSE {1e4 * mse:.2f}e-4, coverage {coverage:.1%}"
        print(f"{title}, {method}: {scores}", flush=True)


if __name__ == "__main__":
    main()
