"""The MIRNet of MST++'s zoo."""

from collections.abc import Iterator
from itertools import permutations

from jaxspec.importing.mapping import (
    TRANSPOSED,
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    prelu,
    repeated,
    zoo,
)
from jaxspec.importing.restoration import CHANNEL_ATTENTION

_UNIT = [
    *conv("body.0", "first"),
    *conv("body.2", "second"),
    *conv("SA.spatial.conv", "spatial"),
    *nested("CA", "channel", CHANNEL_ATTENTION),
    *conv("conv1x1", "join"),
]
_RESIZE = [
    *conv("top.0", "first"),
    *prelu("top.1", "activations.0"),
    *prelu("top.3", "activations.1"),
    *conv("bot.1", "shortcut"),
]
_HALVE = [
    *_RESIZE,
    *conv("top.2", "second"),
    *conv("top.5", "last"),
    # The blur's taps are saved, though they are constants.
    Weight("top.4.filt", None),
    Weight("bot.0.filt", None),
]
_DOUBLE = [*_RESIZE, *conv("top.2", "second", TRANSPOSED), *conv("top.4", "last")]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("conv_in"),
        "bands": shapes.outputs("conv_out"),
        "groups": shapes.count("body.{}."),
        # A group's sequence ends in a convolution.
        "blocks": shapes.count("body.0.body.{}.", at_least=2) - 1,
        "levels": shapes.levels("body.0.body.0.blocks.{}."),
        "columns": shapes.count("body.0.body.0.blocks.0.{}."),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("conv_in", "first")
    for group in range(sizes["groups"]):
        theirs, ours = f"body.{group}.body", f"groups.{group}"
        for block in range(sizes["blocks"]):
            yield from _units(f"{theirs}.{block}", f"{ours}.blocks.{block}", sizes)
            yield from nested(f"{theirs}.{block}", f"{ours}.blocks.{block}", _mixing(sizes))
        yield from conv(f"{theirs}.{sizes['blocks']}", f"{ours}.last")
    yield from conv("conv_out", "output")


def _units(theirs: str, ours: str, sizes: Sizes) -> Iterator[Weight]:
    """Map a block's attention units, which are saved once for each column, each with the PReLU."""
    for level in range(sizes["levels"]):
        for column in range(sizes["columns"]):
            unit = f"{theirs}.blocks.{level}.{column}"
            yield from nested(unit, f"{ours}.units.{level}", _UNIT)
            yield from prelu(f"{unit}.body.1", "activation")


def _mixing(sizes: Sizes) -> Iterator[Weight]:
    """Map the rest of a block."""
    levels = range(sizes["levels"])
    for source, target in permutations(levels, 2):
        direction, step = ("down", _HALVE) if source < target else ("up", _DOUBLE)
        steps = abs(target - source)
        # They name each by the channels that it takes and the factor by which it resizes.
        theirs = f"{direction}.{sizes['bands'] * 2**source}_{2**steps}.body"
        yield from repeated(theirs, f"exchanges.{source}.{target}.steps", steps, step)
    for level in levels:
        yield from repeated(f"last_up.{level}.body", f"exits.{level}.steps", level, _DOUBLE)
        yield from nested(f"selective_kernel.{level}", f"fusions.{level}", _fusion(len(levels)))
    yield from conv("conv_out", "last")


def _fusion(streams: int) -> Iterator[Weight]:
    yield from conv("conv_du.0", "squeeze")
    yield from prelu("conv_du.1", "activation")
    for stream in range(streams):
        yield from conv(f"fcs.{stream}", f"scores.{stream}")


ARCHITECTURE = Architecture("MIRNet", "mirnet", _sizes, _weights, zoo("mirnet.py:paper"))
