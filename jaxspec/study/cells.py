"""A grid's cell: one kind of model on one choice of data, repeated."""

import hashlib
from dataclasses import dataclass, fields
from urllib.parse import quote

import numpy as np

from jaxspec.runs.devices import on_cpu

SOLVERS = ("lm", "scg", "gd")
METHODS = (*SOLVERS, "polynomial", "kernel", "ensemble")
# Of the inputs and each hidden layer. A gradient is cheap beside compiling, so it is padded more.
_MULTIPLES, _FIRST_ORDER_MULTIPLES = (1, 6, 6), (9, 12, 12)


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
    def inputs(self) -> int:
        """The number of readings of a sample."""
        return 3 * len(self.cameras.split("+"))

    @property
    def hidden(self) -> tuple[int, ...]:
        """The widths of the hidden layers."""
        return tuple(width for width in (self.hidden1, self.hidden2) if width)

    @property
    def padded(self) -> tuple[int, ...]:
        """The inputs and widths as they run. They set the rounding, so only the cell decides."""
        # On a CPU, padding two layers costs Levenberg-Marquardt more time than compiling does.
        exact = self.method == "lm" and self.hidden2 and on_cpu()
        return (self.inputs, *self.hidden) if exact else self.kin[-1]

    @property
    def program(self) -> tuple[object, ...]:
        """What cells must have in common to share compiled code on this device."""
        return *self.kin, self.padded

    @property
    def kin(self) -> tuple[int, str, int, tuple[int, ...]]:
        """What cells must have in common to share compiled code on some device."""
        multiples = _FIRST_ORDER_MULTIPLES if self.method in SOLVERS[1:] else _MULTIPLES
        sizes = zip((self.inputs, *self.hidden), multiples, strict=False)
        return self.learning_size, self.method, self.degree, tuple(n + -n % m for n, m in sizes)

    @property
    def key(self) -> str:
        """A name for files and seeds, the same in any grid that has this cell."""
        parts = (self.cameras, self.learning_size, self.method, *self.hidden, self.degree)
        return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:16]

    @property
    def name(self) -> str:
        """The model alone, such as ``lm-12-24`` or ``polynomial-3``."""
        return "-".join(map(str, filter(None, (self.method, *self.hidden, self.degree))))

    @property
    def folder(self) -> str:
        """A relative path that is safe whatever the cameras are called."""
        return f"{self.learning_size}-{quote(self.cameras, safe='+')}/{self.name}"

    def rng(self, seed: int, repeat: int) -> np.random.Generator:
        """Return the source of one model's split and starting weights."""
        return np.random.default_rng([seed, int(self.key, 16), repeat])


CELL_COLUMNS = [field.name for field in fields(Cell)]
DATA_COLUMNS = CELL_COLUMNS[:2]
