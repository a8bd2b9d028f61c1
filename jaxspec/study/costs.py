"""How long cells take: for their order, for shards, for progress and for a dry run.

The laws were fitted to times on one core of an AMD EPYC, on the Munsell chips.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from jaxspec.registry import METHODS
from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import term_count
from jaxspec.study.cells import Cell

_COMPILE_SECONDS = {"lm": 1.7, "scg": 1.5, "gd": 1.0, "polynomial": 0.4}
"""For each hidden layer. Other methods compile little or nothing."""
_SAVING_SECONDS = 0.1
_BANDS = 36


class Task(NamedTuple):
    """Cells that share their compiled code, and their time on one core."""

    cells: list[Cell]
    seconds: float


def cost(cell: Cell) -> int:
    """Return the microseconds that one of a cell's models takes on one core."""
    samples = cell.learning_size
    match cell.method:
        case "lm" if cell.hidden2:
            fitting = 1.6 * coefficient_count((cell.inputs, *cell.hidden)) ** 1.25 * samples**0.8
        case "lm":
            fitting = 260 * (coefficient_count((cell.inputs, *cell.hidden)) * samples) ** 0.53
        case "polynomial":
            fitting = 4e-4 * term_count(cell.inputs, cell.degree) ** 2 * samples
        case "kernel":
            fitting = 2.0 * samples**2
        case "scg" | "gd":
            fitting = 0.07 * coefficient_count((*cell.rounded_up, _BANDS)) * samples**1.2
        case "wiener-kernel":
            fitting = 1.0 * samples**2
        case "shape-kernel":
            fitting = 3.0 * samples**2
        case "network":
            fitting = 2500 * samples
        case name if name in METHODS:
            # That of a linear method. Nothing is known of a user's.
            fitting = 40 * samples
        case name:
            raise ValueError(f"no cell has the method {name!r}")
    return round(5000 + fitting)


def plan_tasks(model_counts: Mapping[Cell, int]) -> list[Task]:
    """Gather the cells that share code, the longest first, so that workers end together.

    ``model_counts`` says how many models each cell is to fit.
    """
    programs: dict[object, dict[Cell, int]] = defaultdict(dict)
    for cell, count in model_counts.items():
        programs[cell.program][cell] = count
    tasks = [Task(list(counts), _seconds(counts)) for counts in programs.values()]
    return sorted(tasks, key=lambda task: -task.seconds)


def _seconds(model_counts: Mapping[Cell, int]) -> float:
    seconds = sum(n * cost(cell) / 1e6 + _SAVING_SECONDS for cell, n in model_counts.items())
    if any(model_counts.values()):
        first = next(iter(model_counts))
        seconds += _COMPILE_SECONDS.get(first.method, 0.0) * max(1, len(first.hidden))
    return seconds
