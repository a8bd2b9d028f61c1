"""DRN-DA, from RGB pictures to hyperspectral cubes.

    jaxspec train --config configs/drnda.py                    demo: under 2 minutes on two cores
    jaxspec train --config configs/drnda.py:small --data DIR   under 15 minutes on two cores
    jaxspec train --config configs/drnda.py --data DIR         paper: for a GPU

docs/results.md has the scores to expect.
"""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

VARIANTS = ("paper", "small", "demo")


def default_variant(has_data: bool) -> str:
    """Name the variant to run when none is given."""
    return "paper" if has_data else "demo"


def get_config(variant: str) -> ConfigDict:
    """Return the settings of one of `VARIANTS`."""
    return {"paper": _paper, "small": _small, "demo": _demo}[variant]()


def _paper() -> ConfigDict:
    """The network and recipe of the paper's section 4.1.2."""
    config = ConfigDict()
    config.seed = 0
    config.steps = placeholder(int)  # Unset: as many as the epochs take.
    config.epochs = 100  # An epoch is as many patches as a stride of half a patch gives.
    config.batch_size = 32
    config.patch_size = 64
    config.flips = False  # Mirror and turn patches at random.
    config.loss_floor = 1e-3  # The least denominator of the MRAE loss.
    config.precision = "auto"  # bfloat16 on a recent NVIDIA GPU, else float32.
    config.microbatch = placeholder(int)  # Most patches on a device at once. Unset: fits 16 GB.
    config.validate_every = 1000  # Steps. The best checkpoint is one of these, or the last.
    config.log_every = 100
    config.save_every_seconds = 600.0

    config.network = ConfigDict()
    config.network.name = "drnda"
    config.network.channels = 64  # C
    config.network.drbs = 2  # M1
    config.network.drabs = 2  # M2
    config.network.ca_reduction = 16  # r
    config.network.ddsa_reduction = 8  # s
    config.network.ddsa_stride = 4  # t
    config.network.multi_scale = True
    config.network.ca = True
    config.network.ddsa = True
    config.network.afb = True
    config.network.global_residual = True
    config.network.amb = True

    config.head = ConfigDict()
    config.head.name = "none"  # Or "ratio", to which the other two keys apply.
    config.head.offset = 0.5 / 255
    config.head.pixel_width = 64

    config.optimizer = ConfigDict()
    config.optimizer.name = "adam"  # Or "muon".
    config.optimizer.learning_rate = 1e-4
    config.optimizer.warmup_fraction = 0.0
    config.optimizer.decay_power = 1.5
    config.optimizer.b1 = 0.9
    config.optimizer.b2 = 0.999
    config.optimizer.eps = 1e-8
    config.optimizer.weight_decay = 0.0
    config.optimizer.clip_norm = placeholder(float)

    config.data = ConfigDict()
    # (first, last, step) in nm, for the built-in scenes and for files that state none.
    config.data.wavelengths = (400, 700, 10)
    # The stored value that stands for 1. Unset: 1, or the largest 8- or 16-bit value.
    config.data.white = placeholder(float)
    config.data.simulate = False  # Simulate RGB even where a cube has a picture.
    config.data.quantity = "unstated"  # Or "reflectance" or "radiance": a label for the output.
    config.data.held_out = 0.15  # The share of scenes for each split that has no folder.
    config.data.seed = 0  # Apart from `seed`, so that runs of several seeds share their split.
    return config


def _small() -> ConfigDict:
    """Every part of the network, at a size that two cores can train."""
    config = _paper()
    config.steps = 4000
    config.batch_size = 8
    config.patch_size = 16
    config.flips = True
    config.validate_every = 1000

    config.network.channels = 16
    config.network.drbs = 1
    config.network.drabs = 1
    config.network.ca_reduction = 4
    config.network.ddsa_reduction = 4
    config.head.name = "ratio"

    config.optimizer.name = "muon"
    config.optimizer.learning_rate = 3e-3
    config.optimizer.warmup_fraction = 0.05
    config.optimizer.decay_power = 1.0
    config.optimizer.weight_decay = 0.2
    config.optimizer.clip_norm = 1.0
    return config


def _demo() -> ConfigDict:
    """A short run of `small` at half the width."""
    config = _small()
    config.steps = 600
    config.validate_every = 200
    config.network.channels = 8
    config.network.ddsa_reduction = 2
    return config
