"""MPRNet, as MST++'s zoo has it.

    jaxspec train --config configs/mprnet.py:small --data DIR   for a CPU
    jaxspec train --config configs/mprnet.py --data DIR         paper: the zoo's recipe, for a GPU

jaxspec/networks/mprnet.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published, zoo_recipe

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(
        name="mprnet",
        channels=31,
        growth=31,
        level_blocks=2,
        last_channels=62,
        last_blocks=4,
        reduction=1,
    )
    small = {
        **SMALL,
        "network.channels": 16,
        "network.growth": 8,
        "network.level_blocks": 1,
        "network.last_channels": 32,
        "network.last_blocks": 1,
    }
    return vary_published(config, variant, paper=zoo_recipe(2e-4), small=small)
