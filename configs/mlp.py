"""A network that sees each pixel alone: what the others must beat to show that context helps.

    jaxspec train --config configs/mlp.py --data DIR   a minute or two on a CPU

jaxspec/training/defaults.py explains the keys.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, network_config, vary


def default_variant(has_data: bool) -> str:
    """Name the variant to run when none is given."""
    return "small"


def get_config(variant: str) -> ConfigDict:
    """Return the settings of ``small``, perhaps joined by + to a track."""
    config = network_config(name="mlp", channels=64, layers=2)
    # As many pixels a step as the other small networks see, each drawn on its own.
    pixels = {"batch_size": 2048, "patch_size": 1, "flips": False, "head.pixel_width": 0}
    config.update_from_flattened_dict({**SMALL, **pixels})
    return vary(config, variant, {"small": {}})
