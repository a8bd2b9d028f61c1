"""DRN-DA, from RGB images to hyperspectral cubes.

    jaxspec train --config configs/drnda.py                    demo: under 2 minutes on two cores
    jaxspec train --config configs/drnda.py:small --data DIR   under 15 minutes on two cores
    jaxspec train --config configs/drnda.py --data DIR         paper: for a GPU
    jaxspec train --config configs/drnda.py:ntire2020_clean+ea --data DIR    a track, ablated

jaxspec/training/defaults.py explains the other keys. docs/results.md has the scores to expect.
"""

from ml_collections import ConfigDict

from jaxspec.training.defaults import SMALL, Changes, by_data, network_config, vary

default_variant = by_data("demo")


def _without(*parts: str) -> Changes:
    return {f"network.{part}": False for part in parts}


_SMALL = {
    **SMALL,
    "network.channels": 16,
    "network.drbs": 1,
    "network.drabs": 1,
    "network.ca_reduction": 4,
    "network.ddsa_reduction": 4,
}
_VARIANTS: dict[str, Changes] = {
    "paper": {},
    "small": _SMALL,
    "demo": {
        **_SMALL,
        "steps": 600,
        "validate_every": 200,
        "network.channels": 8,
        "network.ddsa_reduction": 2,
    },
    # The ablations of Tables 5 and 6.
    "ea": _without("ca", "ddsa", "amb", "afb"),
    "eb": _without("ddsa", "amb", "afb"),
    "ec": _without("amb", "afb"),
    "ed": _without("afb"),
    "ee": {},
    "ef": _without("multi_scale"),
    "drnda_recipe": {},  # So that one name serves every network of the paper's tables.
}


def get_config(variant: str) -> ConfigDict:
    """Return the network and recipe of the paper's section 4.1.2, changed as ``variant`` says."""
    config = network_config(
        name="drnda",
        channels=64,  # C
        drbs=2,  # M1
        drabs=2,  # M2
        ca_reduction=16,  # r
        ddsa_reduction=8,  # s
        ddsa_stride=4,  # t
        multi_scale=True,
        ca=True,
        ddsa=True,
        afb=True,
        global_residual=True,
        amb=True,
    )
    return vary(config, variant, _VARIANTS)
