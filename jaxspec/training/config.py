"""What a config of ``train`` must satisfy, and which of its keys may change on resuming."""

import copy
import inspect
from typing import Any

from ml_collections import ConfigDict

from jaxspec.datasets.challenges import CHALLENGES, TRACKS
from jaxspec.datasets.folds import fold_names
from jaxspec.datasets.input_scaling import INPUT_SCALINGS, MIN_MAX
from jaxspec.datasets.layout import DATASETS
from jaxspec.errors import InputError
from jaxspec.models.pixel_fits import PIXEL_FITS
from jaxspec.networks.build import HEADS, PRECISIONS
from jaxspec.registry import NETWORKS
from jaxspec.runs import part_settings, settings
from jaxspec.runs.records import flatten
from jaxspec.spectra.recipes import RECIPES
from jaxspec.training.defaults import network_config, scene_config
from jaxspec.training.losses import LOSSES
from jaxspec.training.optimizer import OPTIMIZERS, SCHEDULES

FREE_KEYS = (
    *("log_every", "save_every_seconds", "microbatch"),
    *("data.quantity", "scoring.flip", "scoring.border", "scoring.clip", "scoring.rmse_scale"),
    # These act only through the scenes of each split, which are compared by their hashes.
    *("data.white", "data.variable", "data.seed", "data.held_out"),
)
"""These leave the weights the same, rounding aside. `RunMetadata.microbatch` has the exception."""

LENGTH_KEYS = ("steps", "epochs")
"""These may grow."""

QUANTITIES = ("reflectance", "radiance", "unstated")

_OPTIMIZER_SETTINGS = ("b1", "b2", "eps", "weight_decay")
_MODE_ARGUMENTS = {"train", "training", "is_training", "deterministic"}


def checked_config(given: ConfigDict) -> ConfigDict:
    """Return a copy with its parts' defaults, or refuse what cannot be trained, naming the key."""
    settings.require_keys(given, "train", "network", "data", "augment", "scoring")
    settings.require_keys(given.network, "train", "name")
    config = copy.deepcopy(given)
    part_settings.require_plain(config)
    part_settings.add_defaults(config)
    _check_keys(config)
    check_data(config)
    settings.require_at_least(config, 1, "steps", "epochs", "batch_size", "patch_size")
    settings.require_at_least(config, 1, "validate_every", "log_every")
    settings.require_at_least(config, 0, "seed", "save_every_seconds", "scoring.border")
    settings.require_at_least(config, 0, "augment.exposure", "augment.noise")
    settings.require_at_least(config, 0, "loss_floor")
    settings.require_positive(config, "scoring.clip", "scoring.rmse_scale")
    _check_input_scaling(config)
    if config.steps is None and config.epochs is None:
        raise InputError("set config.steps or config.epochs")
    if "optimizer" in config:
        _check_gradient_descent(config)
    else:
        settings.require_positive(config, "loss_floor")
        sizes = PIXEL_FITS[config.network.name].settings
        settings.require_at_least(config, 1, *(f"network.{size}" for size in sizes))
    return config


def check_data(config: ConfigDict) -> None:
    """Check ``config.data`` alone."""
    settings.require_choice(config, "data.quantity", QUANTITIES)
    settings.require_choice(config, "data.rgb.recipe", RECIPES)
    if config.data.name:
        DATASETS.require(config.data.name)
    if config.data.challenge:
        settings.require_choice(config, "data.challenge", [one.name for one in CHALLENGES])
    if config.data.track:
        settings.require_choice(config, "data.track", TRACKS)
    settings.require_band_range(config, "data.wavelengths")
    settings.require_at_least(config, 0, "data.seed", "data.rgb.noise", "data.rgb.jpeg")
    settings.require_positive(config, "data.white")
    settings.require_share(config, "data.held_out")
    folds = fold_names(config.data.to_dict()["folds"])
    if config.data.fold and not folds:
        raise InputError("config.data.fold would do nothing without config.data.folds; set both")
    if config.data.fold:
        settings.require_choice(config, "data.fold", folds)


def needs_camera(config: ConfigDict) -> list[str]:
    """Name the settings that work only with a known, linear camera."""
    uses = {
        "Arad's method": config.network.name == "arad",
        "config.head.project": "head" in config and config.head.project,
        "config.camera_loss": config.get("camera_loss"),
        "config.loss": "loss" in config and "camera" in LOSSES[config.loss].keywords(positional=2),
        "config.augment": any(config.augment.values()),
    }
    return [name for name, used in uses.items() if used]


def _check_input_scaling(config: ConfigDict) -> None:
    settings.require_choice(config, "input_scaling", INPUT_SCALINGS)
    if config.input_scaling != MIN_MAX:
        return
    cure = "pass --config.input_scaling=half_step"
    if "optimizer" not in config or not NETWORKS[config.network.name].options["spatial"]:
        raise InputError(
            f"{config.network.name} sees single pixels, but {MIN_MAX} scales whole images; {cure}"
        )
    if uses := needs_camera(config):
        raise InputError(
            f"{uses[0]} needs the camera's own scale, which config.input_scaling={MIN_MAX} takes "
            f"from each image; go without it, or {cure}"
        )


def _check_keys(config: ConfigDict) -> None:
    """Refuse a key that nothing would read, and the lack of one that something needs."""
    name, given = config.network.name, flatten(config.to_dict())
    # Below this key are the folds' own names.
    given = {"data.folds" if key.startswith("data.folds.") else key: given[key] for key in given}
    if "optimizer" in config:
        known: dict[str, Any] = flatten(network_config(name).to_dict())
    else:
        settings.require_choice(config, "network.name", PIXEL_FITS)
        sizes = dict.fromkeys(PIXEL_FITS[name].settings, 0)
        known = flatten(scene_config(name=name, **sizes).to_dict())
    for slot in part_settings.slots_of(config):
        if entry := slot.entry(config.to_dict()):
            parameters = slot.parameters(entry)
            for key, parameter in parameters.items():
                if key not in given and parameter.default is inspect.Parameter.empty:
                    raise InputError(f"the {slot.registry.kind} {entry.name} needs config.{key}")
            # Below these keys, a part may have sections of its own.
            own = [key for key in given if any(f"{key}.".startswith(f"{p}.") for p in parameters)]
            if slot is part_settings.NETWORK and entry.takes_any_keyword:
                own = [key for key in given if key.startswith(slot.prefix)]
            known = dict.fromkeys(own) | known
    strays = [key for key in given if key.startswith("network.") and key not in known]
    if len(strays) > 1:
        raise InputError(
            f"config.network has settings that {name} does not take, such as {strays[0]}; start "
            f"from its own config: configs/{name}.py, or api.network_config(name={name!r})"
        )
    cure = "; a part's own keys are network.NAME, loss_NAME, optimizer.NAME and data.NAME"
    settings.require_known(given, known, cure)


def _check_gradient_descent(config: ConfigDict) -> None:
    settings.require_choice(config, "head.name", HEADS)
    settings.require_choice(config, "precision", PRECISIONS)
    settings.require_at_least(config, 1, "microbatch")
    settings.require_at_least(config, 0, "head.pixel_width", "camera_loss")
    settings.require_at_least(config, 0, "optimizer.weight_decay", "optimizer.decay_power")
    settings.require_at_least(config, 0, "optimizer.final_rate")
    settings.require_choice(config, "optimizer.schedule", SCHEDULES)
    settings.require_positive(config, "optimizer.learning_rate")
    settings.require_positive(config, "optimizer.eps", "optimizer.clip_norm")
    settings.require_share(
        config, "average", "optimizer.warmup_fraction", "optimizer.b1", "optimizer.b2"
    )
    optimizer, usual = OPTIMIZERS[config.optimizer.name], network_config(config.network.name)
    for key in _OPTIMIZER_SETTINGS:
        if config.optimizer[key] != usual.optimizer[key] and not optimizer.select({key: None}):
            raise InputError(
                f"the optimizer {optimizer.name} takes no {key}, so config.optimizer.{key} would "
                f"do nothing; leave it at {usual.optimizer[key]}"
            )
    schedule = config.optimizer.schedule
    if config.optimizer.final_rate > config.optimizer.learning_rate:
        raise InputError("config.optimizer.final_rate must not be above its learning_rate")
    if schedule == "halving":
        settings.require_positive(config, "optimizer.final_rate")
    if schedule != "polynomial" and config.optimizer.decay_power != usual.optimizer.decay_power:
        raise InputError(
            f"config.optimizer.decay_power would do nothing, since the schedule is {schedule}; "
            f"leave it at {usual.optimizer.decay_power}, or set optimizer.schedule to polynomial"
        )
    network = NETWORKS[config.network.name]
    if config.patch_size % (multiple := network.options["multiple_of"]):
        raise InputError(f"config.patch_size must be a multiple of {multiple} for {network.name}")
    if modes := _MODE_ARGUMENTS & set(inspect.signature(network.value.__call__).parameters):
        raise InputError(
            f"the network {network.name} is called with the images alone, so its argument "
            f"{min(modes)} would never be set; remove it, since Flax's train() and eval() switch "
            "BatchNorm and Dropout"
        )
