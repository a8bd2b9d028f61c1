"""A grid's cell: one kind of model on one choice of data, repeated."""

import hashlib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np

from jaxspec.runs.devices import on_cpu

SOLVERS = ("lm", "scg", "gd")
GRID_METHODS = (*SOLVERS, "polynomial", "kernel", "ensemble")
"""The grid's own. Any other name in ``config.methods`` is that of a calibration method."""

DATA_COLUMNS = ["cameras", "learning_size"]
CELL_COLUMNS = [*DATA_COLUMNS, "method", "hidden1", "hidden2", "degree"]

# Of the inputs and each hidden layer. A gradient is cheap beside compiling, so it is padded more.
_MULTIPLES = (1, 6, 6)
_FIRST_ORDER_MULTIPLES = (9, 12, 12)


@dataclass(frozen=True)
class Cell:
    """All fields but ``inputs`` are columns of the results, with 0 where one does not apply."""

    cameras: str
    """Names joined by ``+``."""
    learning_size: int
    method: str
    hidden1: int = 0
    hidden2: int = 0
    degree: int = 0
    inputs: int = field(kw_only=True)
    """The number of channels of all its cameras."""

    @property
    def columns(self) -> tuple[Any, ...]:
        """Its values of `CELL_COLUMNS`."""
        return tuple(getattr(self, column) for column in CELL_COLUMNS)

    @property
    def hidden(self) -> tuple[int, ...]:
        """The widths of the hidden layers."""
        return tuple(width for width in (self.hidden1, self.hidden2) if width)

    @property
    def rounded_up(self) -> tuple[int, ...]:
        """The inputs and widths, rounded up to sizes that similar cells share."""
        multiples = _FIRST_ORDER_MULTIPLES if self.method in ("scg", "gd") else _MULTIPLES
        sizes = zip((self.inputs, *self.hidden), multiples, strict=False)
        return tuple(size + -size % multiple for size, multiple in sizes)

    @property
    def padded(self) -> tuple[int, ...]:
        """The inputs and widths as they run. They set the rounding, so only the cell decides."""
        # On a CPU, padding two layers costs Levenberg-Marquardt more time than compiling does.
        if self.method == "lm" and self.hidden2 and on_cpu():
            return (self.inputs, *self.hidden)
        return self.rounded_up

    @property
    def bucket(self) -> tuple[object, ...]:
        """What cells must have in common to share compiled code on some device."""
        return self.learning_size, self.method, self.degree, self.rounded_up

    @property
    def program(self) -> tuple[object, ...]:
        """What cells must have in common to share compiled code on this device."""
        return *self.bucket, self.padded

    @property
    def key(self) -> str:
        """A name for files and seeds, the same in any grid that has this cell."""
        parts = (self.cameras, self.learning_size, self.method, *self.hidden, self.degree)
        return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:16]

    @property
    def name(self) -> str:
        """See `model_name`."""
        return model_name(self)

    @property
    def folder(self) -> str:
        """A relative path that is safe whatever the cameras are called."""
        return f"{self.learning_size}-{quote(self.cameras, safe='+')}/{self.name}"

    def rng(self, seed: int, repeat: int) -> np.random.Generator:
        """Return the source of one model's split and starting weights."""
        return np.random.default_rng([seed, int(self.key, 16), repeat])


def model_name(cell: Any) -> str:
    """Name the model of a cell or of a row of results, as in ``lm-12-24`` or ``polynomial-3``."""
    sizes = [str(size) for size in (cell.hidden1, cell.hidden2, cell.degree) if size]
    return "-".join([cell.method, *sizes])
