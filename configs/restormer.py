"""Restormer, as MST++'s zoo has it.

    jaxspec train --config configs/restormer.py:small --data DIR  for a CPU
    jaxspec train --config configs/restormer.py --data DIR        paper: the zoo's recipe, for a GPU

jaxspec/networks/restormer.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published, zoo_recipe

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(
        name="restormer",
        channels=48,
        blocks=(2, 3, 3, 4),
        heads=(1, 2, 4, 8),
        refinement_blocks=3,
        expansion=2.66,
    )
    small = {
        **SMALL,
        "network.channels": 16,
        "network.blocks": (1, 1, 1),
        "network.heads": (1, 2, 4),
        "network.refinement_blocks": 0,
        "network.expansion": 2.0,
    }
    return vary_published(config, variant, paper=zoo_recipe(2e-4), small=small)
