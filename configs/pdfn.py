"""PDFN.

    jaxspec train --config configs/pdfn.py:small --data DIR   for a CPU
    jaxspec train --config configs/pdfn.py --data DIR         paper: its authors', for a GPU

jaxspec/networks/pdfn.py and jaxspec/training/defaults.py explain the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, by_data, network_config
from jaxspec.training.published import vary_published

default_variant = by_data("small")

_PAPER = {
    "network.initialisation": "he",
    "steps": 44_000,
    "batch_size": 192,
    "input_scaling": "unit",
    "loss": "l1",
    "optimizer.name": "adam_l2",
    "optimizer.weight_decay": 1e-6,
    "optimizer.schedule": "halving",
    "optimizer.final_rate": 1e-4 / 16,
}


def get_config(variant: str) -> ConfigDict:
    """Return the settings of a variant, perhaps joined by + to a track."""
    config = network_config(name="pdfn", channels=64, stages=2)
    small = {**SMALL, "network.channels": 8}
    return vary_published(config, variant, _PAPER, small=small)
