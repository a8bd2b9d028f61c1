"""HSCNN-D, with DRN-DA's recipe.

    jaxspec train --config configs/hscnn_d.py:small --data DIR   for a CPU
    jaxspec train --config configs/hscnn_d.py --data DIR         paper: for a GPU

jaxspec/networks/hscnn_d.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config, vary

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``paper`` or ``small``, perhaps joined by + to a track."""
    config = network_config(name="hscnn_d", channels=16, blocks=38, towers=3)
    small = {**SMALL, "network.blocks": 8, "network.towers": 1}
    return vary(config, variant, {"paper": {}, "small": small})
