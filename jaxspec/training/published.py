"""What the networks' published recipes share. docs/published.md has each, with our departures."""

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.training.defaults import Changes, vary

DRNDA_RECIPE = "drnda_recipe"
"""The variant that trains a network as the DRN-DA paper does, which is `network_config`'s way."""

_SHORT_RECIPES = {"small", "long"}


def zoo_recipe(learning_rate: float) -> Changes:
    """Return the recipe by which MST++'s authors train every network of their zoo."""
    return {
        "steps": 300_000,
        "batch_size": 20,
        "patch_size": 128,
        "flips": True,
        "input_scaling": "min_max",
        "optimizer.learning_rate": learning_rate,
        "optimizer.schedule": "cosine",
        "optimizer.final_rate": 1e-6,
    }


def vary_published(
    config: ConfigDict, variant: str, paper: Changes, **others: Changes
) -> ConfigDict:
    """Do as `vary`, with the authors' recipe ``paper`` unless ``variant`` names another."""
    others = {DRNDA_RECIPE: {}, **others}
    recipes = [name for name in variant.split("+") if name in others]
    if len(recipes) > 1 and not set(recipes) <= _SHORT_RECIPES:
        raise InputError(f"{recipes[0]} and {recipes[1]} are two recipes; choose one")
    if not recipes:
        config.update_from_flattened_dict(paper)
    vary(config, variant, {"paper": {}, **others})
    if config.data.challenge and recipes in ([], ["zoo"]):
        # The authors' MRAE has no floor, which is safe only on the data that they used.
        config.loss_floor = 0.0
    return config
