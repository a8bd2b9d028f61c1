"""A polynomial in each pixel's RGB, fitted in one step by least squares on the relative error.

    jaxspec train --config configs/polynomial.py --data DIR   seconds on a CPU

jaxspec/training/defaults.py explains the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import scene_config, vary


def default_variant(has_data: bool) -> str:
    """Name the variant to run when none is given."""
    return "small"


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``small``, perhaps joined by + to a track."""
    config = scene_config(name="polynomial", degree=3)
    config.update(steps=1, batch_size=200_000, patch_size=1)
    return vary(config, variant, {"small": {}})
