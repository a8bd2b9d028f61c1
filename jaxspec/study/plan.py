"""Which cells a config asks for, and which shard runs each."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations, product

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.regression.polynomial import feasible_degrees
from jaxspec.study.cells import GRID_METHODS, SOLVERS, Cell
from jaxspec.study.costs import cost
from jaxspec.study.splits import Sizes, learning_set_size

Shapes = Callable[[str, int, str], Sequence[tuple[int, ...]]]
"""Gives the hidden widths to try, for some cameras, a learning set's size and a solver."""

_MOST_COMBINED = 3
# Or else one channel would have a degree for each training sample.
_FEWEST_VARIABLES = 3
# With fewer buckets than this for each shard, the shards could not be balanced.
_BUCKETS_PER_SHARD = 8


def plan_cells(
    config: ConfigDict, inputs: Mapping[str, int], samples: int, shapes: Shapes | None = None
) -> list[Cell]:
    """List every cell once.

    ``inputs`` counts the channels of each choice of cameras. ``shapes`` takes the place of
    ``config.hidden``.
    """
    listed = [_widths(shape) for shape in config.hidden]
    wanted = {"lm" if method == "ensemble" else method for method in config.methods}
    cells = []
    for cameras, size in product(inputs, _learning_sizes(config, samples)):
        cell = partial(Cell, cameras, size, inputs=inputs[cameras])
        for solver in (solver for solver in SOLVERS if solver in wanted):
            hidden = shapes(cameras, size, solver) if shapes else listed
            cells += [cell(solver, *widths) for widths in hidden]
        if "polynomial" in wanted:
            variables = max(inputs[cameras], _FEWEST_VARIABLES)
            degrees = feasible_degrees(variables, Sizes.of(samples, size).training)
            cells += [cell("polynomial", degree=degree) for degree in degrees]
        if "kernel" in wanted:
            cells.append(cell("kernel"))
        cells += [cell(method) for method in config.methods if method not in GRID_METHODS]
    if not cells:
        raise InputError("the grid is empty; check config.learning_percents and config.hidden")
    return list(dict.fromkeys(cells))


def combine_cameras(wanted: Sequence[str], available: Sequence[str], every: bool) -> list[str]:
    """Return the choices of cameras, each as names joined by ``+``.

    ``wanted`` stands as it is, unless it is empty, or ``every`` is set and it joins no names.
    """
    for name in (name for choice in wanted for name in choice.split("+")):
        if name not in available:
            raise InputError(f"no camera is called {name!r}; the data has {', '.join(available)}")
    if twice := [c for c in wanted if len(set(c.split("+"))) < len(c.split("+"))]:
        raise InputError(f"config.cameras: {twice[0]} has one camera twice")
    names = list(dict.fromkeys(wanted or available))
    if every and not any("+" in name for name in names):
        counts = range(1, _MOST_COMBINED + 1)
        return ["+".join(some) for count in counts for some in combinations(names, count)]
    return names if wanted else list(dict.fromkeys([*names, "+".join(names)]))


def assign_shards(cells: Sequence[Cell], count: int) -> dict[Cell, int]:
    """Give each cell a shard from 0, the same on any machine, so that their costs are even."""
    buckets = defaultdict(list)
    for cell in cells:
        buckets[cell.bucket].append(cell)
    # A bucket stays together if it can, so that its code is compiled once.
    if len(buckets) >= _BUCKETS_PER_SHARD * count:
        groups = list(buckets.values())
    else:
        groups = [[cell] for cell in cells]
    costs = [sum(map(cost, group)) for group in groups]
    loads = [0] * count
    shards = dict.fromkeys(cells, 0)
    for index in sorted(range(len(groups)), key=lambda index: -costs[index]):
        lightest = loads.index(min(loads))
        loads[lightest] += costs[index]
        shards |= dict.fromkeys(groups[index], lightest)
    return shards


def _learning_sizes(config: ConfigDict, samples: int) -> list[int]:
    key = "learning_sizes"
    sizes = list(config.learning_sizes)
    if not all(isinstance(size, int) for size in sizes):
        raise InputError(f"config.learning_sizes takes numbers of samples, not {sizes}")
    if not sizes:
        key = "learning_percents"
        for percent in config.learning_percents:
            if not isinstance(percent, int | float) or not 1 <= percent < 100:
                raise InputError(f"config.{key} are per cent, from 1 to under 100, not {percent!r}")
            sizes.append(learning_set_size(samples, percent))
    for size in sizes:
        if min(Sizes.of(samples, size)) < 1:
            raise InputError(
                f"learning from {size} of {samples} samples leaves the training, validation, test "
                f"or independent set empty; add samples or change config.{key}"
            )
    return sizes


def _widths(shape: object) -> tuple[int, ...]:
    widths = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if len(widths) not in (1, 2) or not all(isinstance(w, int) and w > 0 for w in widths):
        raise InputError(f"config.hidden takes shapes such as (12,) or (12, 24), not {shape!r}")
    return widths
