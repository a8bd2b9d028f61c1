"""HDRAN. Its authors released no recipe, so ``paper`` has that of their AWAN.

    jaxspec train --config configs/hdran.py:small --data DIR   for a CPU
    jaxspec train --config configs/hdran.py --data DIR         paper: for a GPU

jaxspec/networks/hdran.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(
        name="hdran", channels=256, blocks=16, reduction=16, volume_channels=8, volume_blocks=4
    )
    small = {
        **SMALL,
        "network.channels": 32,
        "network.blocks": 3,
        "network.reduction": 4,
        "network.volume_channels": 4,
        "network.volume_blocks": 1,
    }
    return vary_published(config, variant, {"input_scaling": "unit"}, small=small)
