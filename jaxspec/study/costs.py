"""How long cells take: for their order, for shards, for progress and for a dry run.

The laws were fitted to times on one core of an AMD EPYC, on the Munsell chips.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import term_count
from jaxspec.study.cells import Cell

_COMPILE_SECONDS = {"lm": 1.7, "scg": 1.5, "gd": 1.0, "polynomial": 0.4, "kernel": 0.0}
"""For each hidden layer."""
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
        case _:
            fitting = 0.07 * coefficient_count((*cell.kin[-1], _BANDS)) * samples**1.2
    return round(5000 + fitting)


def plan_tasks(cells: Sequence[Cell], repeats: int) -> list[Task]:
    """Gather the cells that share code, the longest first, so that workers end together."""
    programs = defaultdict(list)
    for cell in cells:
        programs[cell.program].append(cell)
    tasks = [Task(some, _seconds(some, repeats)) for some in programs.values()]
    return sorted(tasks, key=lambda task: -task.seconds)


def _seconds(cells: Sequence[Cell], repeats: int) -> float:
    models = 1 if cells[0].method == "kernel" else repeats
    compiling = _COMPILE_SECONDS[cells[0].method] * max(1, len(cells[0].hidden))
    return compiling + sum(models * cost(cell) / 1e6 + _SAVING_SECONDS for cell in cells)
