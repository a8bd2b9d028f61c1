"""The HRNet of MST++'s zoo, whose code calls it SGN."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    LINEAR,
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    zoo,
)

# Each level's name and number of dense blocks, from full resolution down. Their code fixes both.
_LEVELS = {"main": 4, "bot": 2, "mid": 1, "top": 1}


def _layer(theirs: str, ours: str) -> list[Weight]:
    return conv(f"{theirs}.conv2d", ours, bias=True)


_DENSE_BLOCK = [
    *(weight for index in range(4) for weight in _layer(f"conv{index + 1}", f"growing.{index}")),
    *_layer("conv5", "last"),
]
_GLOBAL_BLOCK = [
    *_layer("conv1", "first"),
    *_layer("conv2", "second"),
    *conv("fc.0", "squeeze", LINEAR),
    *conv("fc.2", "hidden", LINEAR),
    *conv("fc.4", "excite", LINEAR),
]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("main1.conv2d"),
        "bands": shapes.outputs("main4.conv2d"),
        "channels": shapes.outputs("main1.conv2d"),
        "levels": len(_LEVELS),
        "blocks": _LEVELS["main"],
        "attention": False,
    }


def _weights(_: Sizes) -> Iterator[Weight]:
    for level, (name, blocks) in enumerate(_LEVELS.items()):
        ours = f"levels.{level}"
        yield from _layer(f"{name}1", f"{ours}.first")
        # They number a level's parts in order, and the top has no join.
        part = 2
        if name != "top":
            yield from _layer(f"{name}{part}", f"{ours}.join")
            part += 1
        for index in range(blocks):
            theirs = f"{name}{part}{index + 1}"
            yield from nested(theirs, f"{ours}.dense_blocks.{index}", _DENSE_BLOCK)
        yield from nested(f"{name}{part}{blocks + 1}", f"{ours}.global_block", _GLOBAL_BLOCK)
        yield from _layer(f"{name}{part + 1}", f"guides.{level - 1}" if level else "output")


ARCHITECTURE = Architecture("HRNet", "hrnet", _sizes, _weights, zoo("hrnet.py:paper"))
