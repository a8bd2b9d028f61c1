"""How long cells take: for their order, for shards, for progress and for a dry run."""

from collections.abc import Sequence

from jaxspec.regression.mlp import coefficient_count
from jaxspec.regression.polynomial import term_count
from jaxspec.study.cells import Cell

_COMPILE_SECONDS = {"lm": 1.5, "scg": 0.7, "gd": 0.5, "polynomial": 0.1, "kernel": 0.0}
_SECONDS_A_CELL = 0.05


def cost(cell: Cell) -> int:
    """Return the microseconds that one of a cell's models takes on one core."""
    if cell.hidden:
        return 100 * coefficient_count((cell.inputs, *cell.hidden))
    return 1000 + 10 * term_count(cell.inputs, cell.degree)


def core_seconds(cells: Sequence[Cell], repeats: int) -> float:
    """Return the time of a grid on one core, compilation included."""
    fitting = sum(cost(cell) * (1 if cell.method == "kernel" else repeats) for cell in cells) / 1e6
    programs = {(cell.kin, cell.hidden if cell.hidden2 else None): cell.method for cell in cells}
    compiling = sum(_COMPILE_SECONDS[method] for method in programs.values())
    return fitting + compiling + _SECONDS_A_CELL * len(cells)
