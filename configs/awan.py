"""AWAN, with DRN-DA's recipe and its own camera loss.

    jaxspec train --config configs/awan.py:small --data DIR   for a CPU
    jaxspec train --config configs/awan.py --data DIR         paper: for a GPU

jaxspec/networks/awan.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config, vary

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``paper`` or ``small``, perhaps joined by + to a track."""
    config = network_config(name="awan", channels=200, blocks=8, reduction=16)
    small = {**SMALL, "network.channels": 32, "network.blocks": 2, "network.reduction": 4}
    vary(config, variant, {"paper": {}, "small": small})
    # The other tracks' cameras are unknown.
    if config.data.track != "real_world" and config.data.challenge != "arad_1k":
        config.camera_loss = 10.0
    return config
