"""MST++, from its own repository, which is also the zoo's."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    DEPTHWISE,
    LINEAR,
    PER_HEAD,
    Architecture,
    Layout,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    zoo,
)

# `Halve` and `Double` keep their windows' pixels side by side, in a 1x1.
_HALVE = Layout(
    lambda _rows, _columns, joined, outputs: (outputs, joined // 16, 4, 4), (2, 3, 1, 0)
)
_DOUBLE = Layout(lambda _rows, _columns, inputs, joined: (inputs, joined // 4, 2, 2), (0, 2, 3, 1))

BLOCK = [
    Weight("0.rescale", "attention.scales", PER_HEAD),
    *conv("0.to_q", "attention.query", LINEAR),
    *conv("0.to_k", "attention.key", LINEAR),
    *conv("0.to_v", "attention.value", LINEAR),
    *conv("0.proj", "attention.output", LINEAR, bias=True),
    *conv("0.pos_emb.0", "attention.position.0", DEPTHWISE),
    *conv("0.pos_emb.2", "attention.position.1", DEPTHWISE),
    *conv("1.fn.net.0", "widen"),
    *conv("1.fn.net.2", "spread", DEPTHWISE),
    *conv("1.fn.net.4", "narrow"),
    Weight("1.norm.weight", "gain"),
    Weight("1.norm.bias", "shift"),
]
_UP = [*conv("0", "conv", _DOUBLE), Weight("0.bias", "bias"), *conv("1", "join")]


def expansion(shapes: Shapes, block: str) -> int:
    """Return by how much the feed-forward layers of a block widen."""
    layer = f"{block}.1.fn.net.0"
    return max(1, shapes.outputs(layer) // shapes.inputs(layer))


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("conv_in"),
        "bands": shapes.outputs("conv_out"),
        "stages": shapes.count("body.{}."),
        "levels": shapes.levels("body.0.encoder_layers.{}."),
        "expansion": expansion(shapes, "body.0.bottleneck.blocks.0"),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("conv_in", "first")
    for index in range(sizes["stages"]):
        yield from nested(f"body.{index}", f"stages.{index}", _stage(sizes["levels"]))
    yield from conv("conv_out", "output")


def _stage(levels: int) -> Iterator[Weight]:
    yield from conv("embedding", "first")
    for level in range(levels):
        yield from nested(f"encoder_layers.{level}.0.blocks.0", f"down.{level}", BLOCK)
        yield from conv(f"encoder_layers.{level}.1", f"halve.{level}.conv", _HALVE)
        yield from nested(f"decoder_layers.{level}", f"double.{level}", _UP)
        yield from nested(f"decoder_layers.{level}.2.blocks.0", f"up.{level}", BLOCK)
    yield from nested("bottleneck.blocks.0", "bottom", BLOCK)
    yield from conv("mapping", "last")


ARCHITECTURE = Architecture("MST++", "mstpp", _sizes, _weights, zoo("mstpp.py:paper"))
