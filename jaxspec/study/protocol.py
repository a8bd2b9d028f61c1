"""What holds for every cell of a grid."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.registry import METHODS
from jaxspec.regression import methods  # noqa: F401 (It registers the built-in ones.)
from jaxspec.regression.first_order import GradientDescent, ScaledConjugateGradient
from jaxspec.regression.levenberg_marquardt import LevenbergMarquardt
from jaxspec.regression.solver import Solver
from jaxspec.runs import settings
from jaxspec.runs.configs import shipped_config
from jaxspec.runs.records import flatten
from jaxspec.study.cells import GRID_METHODS, SOLVERS, Cell

FREE_KEYS = ("analysis.narrowest", "analysis.margin", "analysis.criterion", "analysis.resamples")
"""These change no model, so a finished grid may be given others."""

CRITERIA = ("mse", "ciede2000_a", "ciede2000_d50", "ciede2000_d65", "ciede2000_f2")

_FOLDER_NAME = re.compile(r"[a-z0-9]([a-z0-9_.-]{0,98}[a-z0-9])?")
_GRID_FOLDER_NAME = re.compile(rf"({'|'.join(GRID_METHODS)})(-\d+)*")


@dataclass(frozen=True)
class Protocol:
    """The settings under which a cell is fitted."""

    repeats: int
    seed: int
    methods: tuple[str, ...]
    solvers: dict[str, Solver]

    @classmethod
    def of(cls, config: ConfigDict | Mapping[str, Any]) -> "Protocol":
        """Take them from a config that `check_config` has passed."""
        solvers = {
            "lm": LevenbergMarquardt(**config["lm"]),
            "scg": ScaledConjugateGradient(**config["scg"]),
            "gd": GradientDescent(**config["gd"]),
        }
        return cls(config["repeats"], config["seed"], tuple(config["methods"]), solvers)

    def repeats_of(self, cell: Cell) -> int:
        """Count a cell's repeats. The kernel learns from the whole learning set, so it has one."""
        return 1 if cell.method == "kernel" else self.repeats

    def outputs(self, cell: Cell) -> list[Cell]:
        """List what a cell gives rows for: itself, and for ``lm`` the ensemble of its repeats."""
        outputs = [cell, replace(cell, method="ensemble")] if cell.method == "lm" else [cell]
        return [output for output in outputs if output.method in self.methods]


def check_config(config: ConfigDict) -> None:
    """Refuse values that no grid can run with, naming the key."""
    settings.require_keys(config, "grid", "hidden", *SOLVERS, "analysis", "profile")
    settings.require_known(
        flatten(config.to_dict()), flatten(shipped_config("munsell.py").to_dict())
    )
    _check_methods(config.methods)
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


def _check_methods(names: Sequence[str]) -> None:
    choices = ", ".join(dict.fromkeys([*GRID_METHODS, *METHODS]))
    if not names:
        raise InputError(f"config.methods takes some of {choices}")
    # Some file systems ignore case.
    folders: dict[str, str] = {}
    for name in (name for name in names if name not in GRID_METHODS):
        if not isinstance(name, str) or name not in METHODS:
            raise InputError(
                f"config.methods takes some of {choices}, not {name!r}. For one of your own, pass "
                "--import FILE_OR_MODULE with the code that registers it"
            )
        folder = name.lower()
        if not _FOLDER_NAME.fullmatch(folder):
            raise InputError(
                f"config.methods: {name!r} cannot name a folder; register it under a name of "
                "letters and digits, with any of - _ . between them"
            )
        if _GRID_FOLDER_NAME.fullmatch(folder) or folders.setdefault(folder, name) != name:
            raise InputError(
                f"config.methods: {name!r} could share its folder with another model; register "
                "it under another name"
            )
