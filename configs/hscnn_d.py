"""HSCNN-D.

    jaxspec train --config configs/hscnn_d.py:small --data DIR   for a CPU
    jaxspec train --config configs/hscnn_d.py --data DIR         paper: its authors', for a GPU
    jaxspec train --config configs/hscnn_d.py:zoo --data DIR     the HSCNN+ of MST++'s zoo

jaxspec/networks/hscnn_d.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published, zoo_recipe

default_variant = by_data("small")

_PAPER = {
    "network.blocks": 58,
    "network.initialisation": "he",
    "steps": 139_000,
    "batch_size": 64,
    "patch_size": 50,
    "flips": True,
    "turns": False,
    "input_scaling": "unit",
    "optimizer.learning_rate": 1e-3,
    "optimizer.final_rate": 1e-5,
}
_ZOO = {
    **zoo_recipe(2e-4),
    "network.channels": 32,
    "network.blocks": 30,
    "network.towers": 1,
    "network.bias": False,
}


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="hscnn_d", channels=16, blocks=38, towers=3)
    small = {**SMALL, "network.blocks": 8, "network.towers": 1}
    return vary_published(config, variant, _PAPER, small=small, zoo=_ZOO)
