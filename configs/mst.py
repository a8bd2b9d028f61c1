"""MST-L, as MST++'s zoo has it.

    jaxspec train --config configs/mst.py:small --data DIR   for a CPU
    jaxspec train --config configs/mst.py --data DIR         paper: the zoo's recipe, for a GPU

jaxspec/networks/mst.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published, zoo_recipe

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="mst", blocks=(4, 7, 5), expansion=4)
    small = {**SMALL, "network.blocks": (1, 1), "network.expansion": 2}
    return vary_published(config, variant, paper=zoo_recipe(4e-4), small=small)
