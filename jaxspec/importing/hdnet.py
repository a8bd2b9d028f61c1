"""The HDNet of MST++'s zoo, whose blocks and attention are all in one sequence."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    Architecture,
    Layout,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    repeated,
    zoo,
)
from jaxspec.networks.hdnet import GROUPS

_PER_CHANNEL = Layout(lambda channels: (channels, 1, 1, 1))


def _batch_norm(theirs: str, ours: str) -> Iterator[Weight]:
    weights = [
        Weight("weight", "scale"),
        Weight("bias", "bias"),
        Weight("running_mean", "mean"),
        Weight("running_var", "var"),
        Weight("num_batches_tracked", None, optional=True),
    ]
    return nested(theirs, ours, weights)


_BLOCK = [*conv("body.0", "first", bias=True), *conv("body.2", "second", bias=True)]
_ATTENTION = [
    *conv("conv_q_right", "score"),
    *conv("conv_v_right", "value"),
    *conv("conv_up", "restore"),
    *conv("conv_q_left", "query"),
    *conv("conv_v_left", "key"),
]
_GROUP = [
    Weight("conv_dws.weight", "gain", _PER_CHANNEL),
    Weight("conv_dws.bias", "shift"),
    *_batch_norm("bn_dws", "norm"),
    *conv("conv_point", "score", bias=True),
    *_batch_norm("bn_point", "score_norm"),
]


def _sizes(shapes: Shapes) -> Sizes:
    # Two attention modules and a last convolution are in the sequence too.
    blocks = shapes.count("body.{}.", at_least=5) - 3
    places = (
        place
        for place in range(1, blocks)
        if any(f"body.{place}.{weight.theirs}" in shapes for weight in _ATTENTION)
    )
    before = next(places, (blocks + 1) // 2)
    return {
        "inputs": shapes.inputs("head.0"),
        "bands": shapes.outputs("tail.0"),
        "channels": shapes.outputs("head.0"),
        "blocks_before": before,
        "blocks_after": blocks - before,
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    before, after = sizes["blocks_before"], sizes["blocks_after"]
    yield from conv("head.0", "first", bias=True)
    yield from repeated("body", "before", before, _BLOCK)
    yield from nested(f"body.{before}", "attention", _ATTENTION)
    yield from repeated(f"body.{before + 1}.subspaces", "groups", GROUPS, _GROUP)
    for index in range(after):
        yield from nested(f"body.{before + 2 + index}", f"after.{index}", _BLOCK)
    yield from conv(f"body.{before + 2 + after}", "middle", bias=True)
    yield from conv("tail.0", "output", bias=True)


ARCHITECTURE = Architecture("HDNet", "hdnet", _sizes, _weights, zoo("hdnet.py:paper"))
