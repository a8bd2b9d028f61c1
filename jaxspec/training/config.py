"""What a network's config must satisfy, and which of its keys may change on resuming."""

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.networks.build import HEADS, NETWORKS, PRECISIONS
from jaxspec.runs import settings
from jaxspec.training.optimizer import OPTIMIZERS

FREE_KEYS = ("log_every", "save_every_seconds", "microbatch", "data.quantity")
"""These leave the result the same, rounding aside."""


def check_config(config: ConfigDict) -> None:
    """Refuse values that cannot be trained with, naming the key."""
    settings.require_keys(config, "train", "network", "optimizer")
    settings.require_choice(config, "network.name", NETWORKS)
    settings.require_choice(config, "head.name", HEADS)
    settings.require_choice(config, "precision", PRECISIONS)
    settings.require_choice(config, "optimizer.name", OPTIMIZERS)
    settings.require_choice(config, "data.quantity", ("reflectance", "radiance", "unstated"))
    settings.require_band_range(config, "data.wavelengths")
    settings.require_at_least(config, 1, "steps", "epochs", "batch_size", "patch_size")
    settings.require_at_least(config, 1, "microbatch", "validate_every", "log_every")
    settings.require_at_least(config, 0, "seed", "data.seed", "save_every_seconds")
    settings.require_at_least(config, 0, "head.pixel_width")
    settings.require_at_least(config, 0, "optimizer.weight_decay", "optimizer.decay_power")
    settings.require_positive(config, "loss_floor", "data.white", "optimizer.learning_rate")
    settings.require_positive(config, "optimizer.eps", "optimizer.clip_norm", "head.offset")
    for key in ("data.held_out", "optimizer.warmup_fraction", "optimizer.b1", "optimizer.b2"):
        if not 0 <= config[key] < 1:
            raise InputError(f"config.{key} must be at least 0 and below 1, not {config[key]}")
    if config.steps is None and config.epochs is None:
        raise InputError("set config.steps or config.epochs")
