"""What holds for every cell of a grid."""

from dataclasses import dataclass

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.regression.first_order import GradientDescent, ScaledConjugateGradient
from jaxspec.regression.levenberg_marquardt import LevenbergMarquardt
from jaxspec.regression.solver import Solver
from jaxspec.runs import settings
from jaxspec.runs.configs import shipped_config
from jaxspec.study.cells import METHODS, SOLVERS, Cell

FREE_KEYS = ("analysis.narrowest", "analysis.margin", "analysis.criterion", "analysis.resamples")
"""These change no model, so a finished grid may be given others."""

CRITERIA = ("mse", "ciede2000_a", "ciede2000_d50", "ciede2000_d65", "ciede2000_f2")


@dataclass(frozen=True)
class Protocol:
    """The settings under which a cell is fitted."""

    repeats: int
    seed: int
    methods: tuple[str, ...]
    solvers: dict[str, Solver]

    @classmethod
    def of(cls, config: ConfigDict) -> "Protocol":
        """Take them from a config that `check_config` has passed."""
        kinds = LevenbergMarquardt, ScaledConjugateGradient, GradientDescent
        solvers = {name: kind(**config[name]) for name, kind in zip(SOLVERS, kinds, strict=True)}
        return cls(config.repeats, config.seed, tuple(config.methods), solvers)

    def model_counts(self, cell: Cell) -> dict[str, int]:
        """Count a cell's rows by method. An ensemble is the mean of an ``lm`` cell's repeats."""
        counts = {cell.method: 1 if cell.method == "kernel" else self.repeats}
        counts |= {"ensemble": 1} if cell.method == "lm" else {}
        return {method: count for method, count in counts.items() if method in self.methods}


def check_config(config: ConfigDict) -> None:
    """Refuse values that no grid can run with, naming the key."""
    settings.require_keys(config, "grid", "hidden", *SOLVERS, "analysis", "profile")
    settings.require_known(config, shipped_config("munsell.py"))
    if not config.methods or not set(config.methods) <= set(METHODS):
        raise InputError(f"config.methods takes some of {', '.join(METHODS)}, not {config.methods}")
    for solver in SOLVERS:
        settings.require_at_least(config, 1, f"{solver}.max_epochs", f"{solver}.patience")
        settings.require_at_least(config, 0, f"{solver}.min_gradient")
    settings.require_at_least(config, 1, "repeats", "gd.rate_increase", "gd.largest_rise")
    settings.require_at_least(config, 0, "seed", "simulation.noise", "profile.reach")
    settings.require_at_least(config, 0, "data.duplicates")
    settings.require_at_least(config, 1000, "simulation.kelvin")
    settings.require_at_least(config, 100, "analysis.resamples")
    # Or else a rejected step would be tried for ever.
    settings.require_at_least(config, 1.01, "lm.mu_increase")
    settings.require_at_least(config, 1e-30, "lm.mu", "lm.mu_min", "scg.scale")
    settings.require_positive(config, "data.white", "lm.mu_decrease", "lm.mu_max")
    settings.require_positive(config, "scg.sigma", "gd.rate")
    settings.require_share(config, "gd.momentum", "gd.rate_decrease")
    settings.require_band_range(config, "data.wavelengths")
    settings.require_choice(config, "analysis.criterion", CRITERIA)
    narrowest = config.analysis.narrowest
    if not narrowest or not all(isinstance(width, int) for width in narrowest):
        raise InputError(f"config.analysis.narrowest takes widths such as 4,4,7, not {narrowest}")
