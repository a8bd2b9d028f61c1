"""HSCNN-R, with DRN-DA's recipe.

    jaxspec train --config configs/hscnn_r.py:small --data DIR   for a CPU
    jaxspec train --config configs/hscnn_r.py --data DIR         paper: for a GPU

jaxspec/networks/hscnn_r.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config, vary

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``paper`` or ``small``, perhaps joined by + to a track."""
    config = network_config(name="hscnn_r", channels=256, blocks=16)
    small = {**SMALL, "network.channels": 32, "network.blocks": 6}
    return vary(config, variant, {"paper": {}, "small": small})
