"""Small networks against polynomials on colour chips.

    jaxspec grid --config configs/munsell.py
    jaxspec grid --config configs/munsell.py --data TABLE
    jaxspec grid --config configs/munsell.py:bench

The default takes about a minute on two cores. docs/results.md has the scores to expect.
"""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

VARIANTS = ("default", "bench")


def get_config(variant: str = "default") -> ConfigDict:
    """Return the settings of one of `VARIANTS`."""
    config = ConfigDict()
    config.seed = 0
    config.repeats = 16
    # Names, joined by "+" to use several at once. Empty: each camera alone, then all together.
    config.cameras = ()
    config.learning_percents = (50,)
    config.methods = ("lm", "polynomial")
    config.hidden = ((12,), (18,), (24,), (12, 12), (12, 24))

    config.data = ConfigDict()
    # (first, last, step) in nm. Unset: a table's own bands, or 380-730 by 10 for the chips.
    config.data.wavelengths = placeholder(tuple)
    # The value in a table that stands for a reflectance of 1. Unset: 1, or 100 if clearly percent.
    config.data.white = placeholder(float)

    # For spectra that come without readings.
    config.simulation = ConfigDict()
    config.simulation.kelvin = 3019.0
    config.simulation.noise = 0.0  # Standard deviation in linear light, where white is 1.

    config.lm = ConfigDict()
    config.lm.max_epochs = 1000
    config.lm.patience = 6
    config.lm.mu = 1e-3
    config.lm.mu_decrease = 0.1
    config.lm.mu_increase = 10.0
    config.lm.mu_min = 1e-12
    config.lm.mu_max = 1e10
    config.lm.min_gradient = 1e-7

    if variant == "bench":
        config.repeats = 41
        config.cameras = ("nikon_5100",)
        config.methods = ("lm",)
        config.hidden = ((12,), (24,), (48,), (12, 24), (24, 24), (24, 48))
    return config
