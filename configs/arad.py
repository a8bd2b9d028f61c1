"""Arad and Ben-Shahar's sparse coding. It needs a linear camera, so a Clean track or simulated RGB.

    jaxspec train --config configs/arad.py:small --data DIR   under a minute on a CPU
    jaxspec train --config configs/arad.py --data DIR         paper: more rounds, on more pixels

A step is a round of K-SVD on a batch of pixels. jaxspec/training/defaults.py explains the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import by_data, scene_config, vary

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``paper`` or ``small``, perhaps joined by + to a track."""
    config = scene_config(name="arad", atoms=500, sparsity=8)  # Atoms a spectrum, in training.
    config.update(steps=100, batch_size=100_000, patch_size=1, validate_every=10, log_every=10)
    small = {"steps": 30, "batch_size": 20_000, "network.sparsity": 1}
    return vary(config, variant, {"paper": {}, "small": small})
