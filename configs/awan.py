"""AWAN.

    jaxspec train --config configs/awan.py:small --data DIR   for a CPU
    jaxspec train --config configs/awan.py --data DIR         paper: its authors', for a GPU
    jaxspec train --config configs/awan.py:zoo --data DIR     the AWAN of MST++'s zoo

jaxspec/networks/awan.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import DRNDA_RECIPE, vary_published, zoo_recipe

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="awan", channels=200, blocks=8, reduction=16)
    small = {**SMALL, "network.channels": 32, "network.blocks": 2, "network.reduction": 4}
    zoo = {**zoo_recipe(1e-4), "network.channels": 96}
    vary_published(config, variant, {"input_scaling": "unit"}, small=small, zoo=zoo)
    # The authors' paper has a camera loss, but in their code it carries no gradient.
    wanted = {"small", DRNDA_RECIPE} & set(variant.split("+"))
    # The other tracks' cameras are unknown.
    if wanted and config.data.track != "real_world" and config.data.challenge != "arad_1k":
        config.camera_loss = 10.0
    return config
