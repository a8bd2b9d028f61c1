"""HSCNN-R.

    jaxspec train --config configs/hscnn_r.py:small --data DIR   for a CPU
    jaxspec train --config configs/hscnn_r.py --data DIR         paper: its authors', for a GPU

jaxspec/networks/hscnn_r.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published

default_variant = by_data("small")

_PAPER = {
    "network.initialisation": "he",
    "steps": 968_000,
    "batch_size": 64,
    "patch_size": 50,
    "input_scaling": "unit",
    "optimizer.learning_rate": 2e-4,
}


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="hscnn_r", channels=256, blocks=16)
    small = {**SMALL, "network.channels": 32, "network.blocks": 6}
    return vary_published(config, variant, _PAPER, small=small)
