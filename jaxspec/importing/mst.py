"""The MST-L of MST++'s zoo."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    DEPTHWISE,
    TRANSPOSED,
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    repeated,
    zoo,
)
from jaxspec.importing.mstpp import BLOCK, expansion

_GUIDE = [
    *conv("0.mm.conv1", "first", bias=True),
    *conv("0.mm.conv2", "second", bias=True),
    *conv("0.mm.depth_conv", "spread", DEPTHWISE, bias=True),
]


def _sizes(shapes: Shapes) -> Sizes:
    levels = shapes.levels("encoder_layers.{}.")
    rows = [*(f"encoder_layers.{level}.0" for level in range(levels)), "bottleneck"]
    return {
        "inputs": shapes.inputs("embedding_2"),
        "bands": shapes.outputs("mapping"),
        "blocks": tuple(shapes.count(row + ".blocks.{}.") for row in rows),
        "expansion": expansion(shapes, "bottleneck.blocks.0"),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    *upper, lowest = sizes["blocks"]
    yield from conv("embedding_1", "mask")
    yield from conv("embedding_2", "first")
    for level, count in enumerate(upper):
        encoder = [
            *nested("0", "encoder", _guided_blocks(count)),
            *conv("1", "halve"),
            *conv("2", "halve_mask"),
        ]
        decoder = [
            *conv("0", "double", TRANSPOSED, bias=True),
            *conv("1", "join"),
            *nested("2", "decoder", _guided_blocks(count)),
        ]
        yield from nested(f"encoder_layers.{level}", f"levels.{level}", encoder)
        # Their decoders are numbered from the bottom up.
        yield from nested(f"decoder_layers.{len(upper) - 1 - level}", f"levels.{level}", decoder)
    yield from nested("bottleneck", "bottom", _guided_blocks(lowest))
    yield from conv("mapping", "output")


def _guided_blocks(count: int) -> Iterator[Weight]:
    yield from repeated("blocks", "blocks", count, BLOCK)
    yield from repeated("blocks", "guides", count, _GUIDE)


ARCHITECTURE = Architecture("MST-L", "mst", _sizes, _weights, zoo("mst.py:paper"))
