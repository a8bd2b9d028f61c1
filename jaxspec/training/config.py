"""What a config of ``train`` must satisfy, and which of its keys may change on resuming."""

from dataclasses import fields

from ml_collections import ConfigDict

from jaxspec.datasets.challenges import CHALLENGES, TRACKS
from jaxspec.errors import InputError
from jaxspec.models.fitted import FITTED
from jaxspec.networks.build import HEADS, NETWORKS, PRECISIONS
from jaxspec.runs import settings
from jaxspec.spectra.recipes import RECIPES
from jaxspec.training.defaults import network_config, scene_config
from jaxspec.training.losses import LOSSES
from jaxspec.training.optimizer import OPTIMIZERS

FREE_KEYS = (
    *("log_every", "save_every_seconds", "microbatch"),
    *("data.quantity", "scoring.flip", "scoring.border"),
)
"""These leave the weights the same, rounding aside."""

# DRN-DA may lack either kind of block.
_MAY_BE_ZERO = ("drbs", "drabs")


def check_config(config: ConfigDict) -> None:
    """Refuse values that cannot be trained with, naming the key."""
    settings.require_keys(config, "train", "network", "data", "augment", "scoring")
    by_gradient = "optimizer" in config
    settings.require_keys(config.network, "train", "name")
    settings.require_choice(config, "network.name", NETWORKS if by_gradient else FITTED)
    name = config.network.name
    sizes = [field.name for field in fields(NETWORKS[name][1])] if by_gradient else FITTED[name]
    # One size that is missing is likelier a slip, which is named below.
    if len(set(sizes) - set(config.network)) > 1:
        raise InputError(f"config.network does not describe {name}; start from configs/{name}.py")
    usual = (network_config if by_gradient else scene_config)(name=name, **dict.fromkeys(sizes, 0))
    settings.require_known(config, usual)
    for key, value in config.network.items():
        if type(value) is int:
            settings.require_at_least(config, int(key not in _MAY_BE_ZERO), f"network.{key}")
    check_data(config)
    settings.require_at_least(config, 1, "steps", "epochs", "batch_size", "patch_size")
    settings.require_at_least(config, 1, "validate_every", "log_every")
    settings.require_at_least(config, 0, "seed", "save_every_seconds", "scoring.border")
    settings.require_at_least(config, 0, "augment.exposure", "augment.noise")
    settings.require_positive(config, "loss_floor")
    if config.steps is None and config.epochs is None:
        raise InputError("set config.steps or config.epochs")
    if by_gradient:
        _check_descent(config)


def check_data(config: ConfigDict) -> None:
    """Check ``config.data`` alone."""
    settings.require_choice(config, "data.quantity", ("reflectance", "radiance", "unstated"))
    settings.require_choice(config, "data.rgb.recipe", RECIPES)
    for key, names in {"challenge": [one.name for one in CHALLENGES], "track": TRACKS}.items():
        if config.data[key]:
            settings.require_choice(config, f"data.{key}", names)
    settings.require_band_range(config, "data.wavelengths")
    settings.require_at_least(config, 0, "data.seed", "data.rgb.noise", "data.rgb.jpeg")
    settings.require_positive(config, "data.white")
    settings.require_share(config, "data.held_out")


def needs_camera(config: ConfigDict) -> list[str]:
    """Name the settings that work only with a known, linear camera."""
    uses = {
        "Arad's method": config.network.name == "arad",
        "config.head.project": "head" in config and config.head.project,
        "config.camera_loss": config.get("camera_loss"),
        "config.augment": any(config.augment.values()),
    }
    return [name for name, used in uses.items() if used]


def _check_descent(config: ConfigDict) -> None:
    settings.require_choice(config, "head.name", HEADS)
    settings.require_choice(config, "loss", LOSSES)
    settings.require_choice(config, "precision", PRECISIONS)
    settings.require_choice(config, "optimizer.name", OPTIMIZERS)
    settings.require_at_least(config, 1, "microbatch")
    settings.require_at_least(config, 0, "head.pixel_width", "camera_loss")
    settings.require_at_least(config, 0, "optimizer.weight_decay", "optimizer.decay_power")
    settings.require_positive(config, "optimizer.learning_rate")
    settings.require_positive(config, "optimizer.eps", "optimizer.clip_norm")
    settings.require_share(
        config, "average", "optimizer.warmup_fraction", "optimizer.b1", "optimizer.b2"
    )
