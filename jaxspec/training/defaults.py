"""The keys that the configs of ``train`` share, with DRN-DA's recipe, and their shared variants."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from jaxspec.errors import InputError
from jaxspec.registry import NETWORKS
from jaxspec.runs.part_settings import add_defaults
from jaxspec.training.protocols import PROTOCOLS

Changes = Mapping[str, Any]
"""Values by dotted key."""

SMALL: Changes = {
    "steps": 4000,
    "batch_size": 8,
    "patch_size": 16,
    "flips": True,
    "head.name": "ratio",
    "optimizer.name": "muon",
    "optimizer.learning_rate": 3e-3,
    "optimizer.warmup_fraction": 0.05,
    "optimizer.decay_power": 1.0,
    "optimizer.weight_decay": 0.2,
    "optimizer.clip_norm": 1.0,
}
"""The recipe that every ``small`` network shares."""


def scene_config(**network: Any) -> ConfigDict:
    """Return the keys of any model of scenes."""
    config = ConfigDict()
    config.network = ConfigDict(network)
    config.seed = 0
    config.steps = placeholder(int)  # Unset: as many as the epochs take.
    config.epochs = 100  # An epoch is as many patches as a stride of half a patch gives.
    config.batch_size = 32
    config.patch_size = 64
    config.flips = False  # Mirror and turn patches at random.
    config.turns = True  # False: the flips only mirror.
    # A byte becomes (byte + 0.5) / 255. Or "unit", for byte / 255; or "min_max", by which each
    # image spans 0..1.
    config.input_scaling = "half_step"
    config.loss_floor = 1e-3  # The least denominator of a relative error in training.
    config.validate_every = 1000  # Steps. The best checkpoint is one of these, or the last.
    config.log_every = 100
    config.save_every_seconds = 600.0

    config.data = ConfigDict()
    config.data.name = ""  # A registered data set. Empty: --data is recognised by its files.
    # (first, last, step) in nm, for the built-in scenes and for files that state none.
    config.data.wavelengths = (400, 700, 10)
    # The stored value that stands for 1. Unset: the challenge's, 1, or an integer type's largest.
    config.data.white = placeholder(float)
    config.data.variable = placeholder(str)  # The cube's name, in files that hold several arrays.
    config.data.challenge = ""  # If set, other data is refused: ntire2018, ntire2020 or arad_1k.
    config.data.track = ""  # "clean" or "real_world", where a download has both.
    config.data.simulate = False  # Simulate RGB even where a cube has an image.
    config.data.quantity = "unstated"  # Or "reflectance" or "radiance": a label for the output.
    config.data.held_out = 0.15  # The share of scenes for each split that has no folder.
    config.data.seed = 0  # Apart from `seed`, so that runs of several seeds share their split.
    config.data.folds = None  # To cross-validate: their number, or each fold's scenes by its name.
    config.data.fold = ""  # The fold to hold out. Empty: each in turn.
    config.data.validate_on_test = False  # As some authors do. Every score then says so.

    config.data.rgb = ConfigDict()  # How RGB is simulated; the flags of `jaxspec simulate`.
    config.data.rgb.recipe = "ntire2020_clean"  # "ntire2020_real_world", "ntire2022", "float".
    config.data.rgb.camera = ""
    config.data.rgb.illuminant = ""
    config.data.rgb.noise = 0.0
    config.data.rgb.jpeg = placeholder(int)

    config.augment = ConfigDict()  # With any of these, each patch is photographed anew.
    config.augment.exposure = 0.0  # Up to this many stops more or less light.
    config.augment.cameras = ()  # Names or files, drawn as often as the scenes' own camera.
    config.augment.noise = 0.0  # Up to this deviation, where white is 1.

    config.scoring = ConfigDict()  # The defaults of `evaluate` and `report`.
    config.scoring.flip = False  # The paper's self-ensemble.
    config.scoring.border = 0  # Pixels left out on every side.
    config.scoring.clip = placeholder(float)  # Predictions are clipped to 0..this.
    config.scoring.rmse_scale = 1.0  # Such as 255.
    return config


def network_config(name: str, **settings: Any) -> ConfigDict:
    """Start the config of a registered network.

    Args:
        name: The network's registered name.
        settings: Its constructor's keyword arguments. They become ``config.network``, with the
            defaults of those that are left out.

    Returns:
        Every key of ``train``, with the recipe of the DRN-DA paper's section 4.1.2.

    Example:
        >>> config = api.network_config(name="hscnn_r", channels=32)
        >>> config.steps = 1000
        >>> config.network.blocks
        16
    """
    # This registers the built-in networks. Flax takes a second, which `scene_config` is spared.
    importlib.import_module("jaxspec.networks")
    config = scene_config(name=NETWORKS[name].name, **settings)
    config.loss = "mrae"  # Or "rmse", "l1", or a registered one.
    config.camera_loss = 0.0  # The weight of the L1 between the input and the output's own RGB.
    config.average = 0.0  # Above 0, such as 0.999: the decay of a moving average of the weights.
    config.precision = "auto"  # bfloat16 on a recent NVIDIA GPU, else float32.
    config.microbatch = placeholder(int)  # Most patches on a device at once. Unset: what fits.

    config.head = ConfigDict()
    config.head.name = "none"  # Or "ratio".
    config.head.pixel_width = 64  # Of the ratio head's per-pixel network; 0 for none.
    config.head.equivariant = False  # Twice the input gives exactly twice the output.
    config.head.project = False  # The output, through the camera, gives the input.

    config.optimizer = ConfigDict()
    config.optimizer.name = "adam"  # Or "adam_l2", "muon", or a registered one.
    config.optimizer.learning_rate = 1e-4
    config.optimizer.warmup_fraction = 0.0
    config.optimizer.schedule = "polynomial"  # Or "cosine"; or "halving", in equal stages.
    config.optimizer.decay_power = 1.5  # Of the polynomial.
    config.optimizer.final_rate = 0.0
    config.optimizer.b1 = 0.9
    config.optimizer.b2 = 0.999
    config.optimizer.eps = 1e-8
    config.optimizer.weight_decay = 0.0
    config.optimizer.clip_norm = placeholder(float)
    add_defaults(config)
    return config


def vary(config: ConfigDict, variant: str, variants: Mapping[str, Changes]) -> ConfigDict:
    """Change a config by each part in turn of a name such as ``small+cave``.

    Args:
        config: What is changed.
        variant: Names joined by ``+``, each a key of ``variants`` or a protocol, such as a
            challenge's track.
        variants: For each name, values by dotted key.

    Returns:
        ``config``.

    Example:
        >>> config = api.network_config(name="hscnn_r")
        >>> api.vary(config, "small+cave", {"small": api.SMALL}).optimizer.name
        'muon'
    """
    known = {**variants, **PROTOCOLS}
    for name in variant.split("+"):
        if name not in known:
            raise InputError(f"there is no variant {name!r}; join any of {', '.join(known)} by +")
        config.update_from_flattened_dict(known[name])
    return config


def protocol_config(name: str | None) -> ConfigDict:
    """Return the ``data`` and the ``scoring`` of a protocol, or the defaults."""
    if name is not None and name not in PROTOCOLS:
        raise InputError(f"--protocol is one of {', '.join(PROTOCOLS)}, not {name!r}")
    return vary(scene_config(), name, {}) if name else scene_config()


def by_data(without: str) -> Callable[[bool], str]:
    """Return a config's ``default_variant``: ``paper`` with ``--data``, else the one named."""
    return lambda has_data: "paper" if has_data else without
