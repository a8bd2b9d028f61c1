"""The cells of a grid. A cell is one kind of model on one choice of data, repeated."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import feasible_degrees, term_count
from jaxspec.runs.devices import on_cpu
from jaxspec.spectra.containers import Pairs
from jaxspec.study.splits import Sizes, learning_set_size

METHODS = ("lm", "polynomial")
_WIDTH_MULTIPLE = 6


@dataclass(frozen=True)
class Cell:
    """The fields are columns of the results table, with 0 where one does not apply."""

    cameras: str
    """Names joined by ``+``."""
    learning_size: int
    method: str
    hidden1: int = 0
    hidden2: int = 0
    degree: int = 0

    @property
    def hidden(self) -> tuple[int, ...]:
        """The widths of the hidden layers."""
        return tuple(width for width in (self.hidden1, self.hidden2) if width)

    @property
    def program(self) -> tuple[object, ...]:
        """What cells must have in common to share compiled code."""
        return self.cameras.count("+"), self.learning_size, self.padded, self.degree

    @property
    def padded(self) -> tuple[int, ...]:
        """The widths at which the networks run. They set the rounding, so only the cell decides."""
        # On a CPU, padding two layers costs more time than compiling does.
        multiple = 1 if self.hidden2 and on_cpu() else _WIDTH_MULTIPLE
        return tuple(width + -width % multiple for width in self.hidden)

    @property
    def cost(self) -> int:
        """A model's rough time: a network's from its hidden weights, as larger ones stop sooner."""
        inputs = 3 * len(self.cameras.split("+"))
        if self.hidden:
            return coefficient_count((inputs, *self.hidden))
        return 1 + term_count(inputs, self.degree) // 6

    @property
    def key(self) -> str:
        """A name for files and seeds, the same in any grid that has this cell."""
        fields = (self.cameras, self.learning_size, self.method, *self.hidden, self.degree)
        return hashlib.sha256(" ".join(map(str, fields)).encode()).hexdigest()[:16]

    def rng(self, seed: int, repeat: int) -> np.random.Generator:
        """Return the source of one model's split and starting weights."""
        return np.random.default_rng([seed, int(self.key, 16), repeat])


def plan_cells(config: ConfigDict, pairs: Pairs) -> list[Cell]:
    """List every cell that the config asks for, each once."""
    if not config.methods or not set(config.methods) <= set(METHODS):
        raise InputError(f"config.methods must be some of {METHODS}, not {config.methods}")
    samples = len(pairs.spectra.values)
    sizes = [_learning_size(samples, percent) for percent in config.learning_percents]
    cells = []
    for cameras, size in product(_combinations(config.cameras, list(pairs.readings)), sizes):
        if "lm" in config.methods:
            cells += [Cell(cameras, size, "lm", *_widths(shape)) for shape in config.hidden]
        if "polynomial" in config.methods:
            inputs = sum(pairs.readings[name].shape[1] for name in cameras.split("+"))
            degrees = feasible_degrees(inputs, Sizes.of(samples, size).training)
            cells += [Cell(cameras, size, "polynomial", degree=degree) for degree in degrees]
    if not cells:
        raise InputError("the grid is empty; check config.learning_percents and config.hidden")
    return list(dict.fromkeys(cells))


def _combinations(wanted: Sequence[str], available: list[str]) -> list[str]:
    combinations = list(wanted) or [*available, "+".join(available)]
    for name in "+".join(map(str, combinations)).split("+"):
        if name not in available:
            raise InputError(f"no camera is called {name!r}; the data has {', '.join(available)}")
    return combinations


def _learning_size(samples: int, percent: object) -> int:
    if not isinstance(percent, int | float) or not 0 < percent < 100:
        raise InputError(f"config.learning_percents must lie between 0 and 100, not {percent!r}")
    size = learning_set_size(samples, percent)
    if min(Sizes.of(samples, size)) < 1:
        raise InputError(
            f"{percent} % of {samples} samples leaves the training, validation, test or "
            "independent set empty; add samples or change config.learning_percents"
        )
    return size


def _widths(shape: object) -> tuple[int, ...]:
    widths = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if len(widths) not in (1, 2) or not all(isinstance(w, int) and w > 0 for w in widths):
        raise InputError(f"config.hidden takes shapes such as (12,) or (12, 24), not {shape!r}")
    return widths
