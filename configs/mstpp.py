"""MST++.

    jaxspec train --config configs/mstpp.py:small --data DIR   for a CPU
    jaxspec train --config configs/mstpp.py:long --data DIR    our best on a CPU, in 20 minutes
    jaxspec train --config configs/mstpp.py --data DIR         paper: its authors', for a GPU

jaxspec/networks/mstpp.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published, zoo_recipe

default_variant = by_data("small")


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="mstpp", stages=3, levels=2, expansion=4)
    small = {**SMALL, "network.stages": 1, "network.expansion": 2}
    long = {**small, "steps": 6000, "patch_size": 40, "augment.exposure": 0.4, "average": 0.999}
    paper = {**zoo_recipe(4e-4), "network.initialisation": "normal"}
    return vary_published(config, variant, paper, small=small, long=long)
