"""Small networks against polynomials on colour chips.

    jaxspec grid --config configs/munsell.py [--data TABLE]    about a minute on two cores
    jaxspec grid --config configs/munsell.py:study             under an hour on two cores
    jaxspec grid --config configs/munsell.py:paper --dry-run   for a GPU or a cluster
    jaxspec report runs/munsell-study

A workdir takes more repeats, shapes, cameras, methods or learning sets, and fits only what is new.
docs/chips.md explains the protocol, and docs/results.md has the scores to expect.
"""

from itertools import product

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

VARIANTS = ("default", "study", "paper", "bench")


def get_config(variant: str = "default") -> ConfigDict:
    """Return the settings of one of `VARIANTS`."""
    return {"default": _default, "study": _study, "paper": _paper, "bench": _bench}[variant]()


def _default() -> ConfigDict:
    """A few good shapes at one learning set."""
    config = ConfigDict()
    config.seed = 0
    config.repeats = 16
    # A table's cameras by name; for spectra alone, built-in names, files, or a folder of files.
    # "+" joins several into one choice. Empty: each camera alone, then all together.
    config.cameras = ()
    config.every_combination = False  # Of up to three cameras, unless `cameras` joins any itself.
    config.learning_percents = (50,)
    config.learning_sizes = ()  # Numbers of samples, to take the place of the percents.
    # Of lm, scg, gd, polynomial, kernel and ensemble, which is the mean of lm's repeats.
    # Also any other calibration method, such as wiener or one that you register.
    config.methods = ("lm", "polynomial", "kernel", "ensemble")
    config.hidden = ((12,), (18,), (24,), (12, 12), (12, 24))

    config.data = ConfigDict()
    # (first, last, step) in nm. Unset: a table's own bands, or 380-730 by 10 for the chips.
    config.data.wavelengths = placeholder(tuple)
    # The value in a table that stands for a reflectance of 1. Unset: 1, or 100 if clearly percent.
    config.data.white = placeholder(float)
    config.data.condition = placeholder(str)  # Which of a table's conditions or sheets.
    # Spectra whose roots differ by no more than this RMS stay in one set, as repeats of a colour.
    # Unset: 0.008, or 0 for the chips.
    config.data.duplicates = placeholder(float)

    # For spectra that come without readings.
    config.simulation = ConfigDict()
    config.simulation.kelvin = 3019.0
    config.simulation.noise = 0.0  # Standard deviation in linear light, where white is 1.

    # Given the workdir of a finished study, its search centres take the place of `hidden`.
    config.profile = ConfigDict()
    config.profile.study = ""
    config.profile.reach = 6  # Neurons to each side of a centre.

    # For the report and the profile. These may change at any time.
    config.analysis = ConfigDict()
    config.analysis.narrowest = (4, 4, 7)  # Least width of two layers, for 1, 2 and 3 cameras.
    config.analysis.criterion = "ciede2000_a"  # Or _d50, _d65, _f2, or "mse".
    config.analysis.margin = 1.5  # A just noticeable difference. It cannot move a centre.
    config.analysis.resamples = 1000  # Of the bootstrap.

    stopping = {"max_epochs": 1000, "patience": 6, "min_gradient": 1e-7}
    config.lm = ConfigDict(stopping)
    config.lm.mu = 1e-3
    config.lm.mu_decrease = 0.1
    config.lm.mu_increase = 10.0
    config.lm.mu_min = 1e-12
    config.lm.mu_max = 1e10

    config.scg = ConfigDict(stopping)
    config.scg.sigma = 5e-5
    config.scg.scale = 5e-7  # Moller's first lambda.

    config.gd = ConfigDict(stopping)
    config.gd.rate = 0.01
    config.gd.momentum = 0.9
    config.gd.adaptive = True  # The three keys below apply only then.
    config.gd.rate_increase = 1.05
    config.gd.rate_decrease = 0.7
    config.gd.largest_rise = 1.04  # A step that multiplies the error by more is undone.
    return config


def _paper() -> ConfigDict:
    """All of the paper's section 3."""
    config = _default()
    config.repeats = 41
    config.every_combination = True
    config.learning_percents = (90, 50, 30, 20, 15)
    config.methods = ("lm", "scg", "polynomial")
    config.hidden = (*product(range(3, 49)), *product(range(3, 49, 3), repeat=2))
    return config


def _study() -> ConfigDict:
    """The paper's cameras and learning sets with fewer shapes and repeats, and its rivals too."""
    config = _paper()
    config.repeats = 5
    config.methods = ("lm", "scg", "polynomial", "kernel", "ensemble")
    config.hidden = (*product(range(6, 49, 3)), *product(range(9, 28, 6), repeat=2))
    return config


def _bench() -> ConfigDict:
    """What the benchmarks time."""
    config = _default()
    config.repeats = 41
    config.cameras = ("nikon_5100",)
    config.methods = ("lm",)
    config.hidden = ((12,), (24,), (48,), (12, 24), (24, 24), (24, 48))
    return config
