"""AWAN, from its own repository or from MST++'s zoo, which has the same code at another width."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    Architecture,
    Origin,
    Shape,
    Shapes,
    Sizes,
    Weight,
    conv,
    gate,
    prelu,
    repeated,
    zoo,
)

_ZOO_CHANNELS = 96

# All three are in the order in which PyTorch saves them.
_HEAD = [
    *conv("input_conv2D.conv2d", "head.0"),
    *prelu("input_prelu2D", "activations.0"),
    *conv("head_conv2D.conv2d", "head.1"),
]
_BLOCK = [
    *conv("conv1.conv2d", "convs.0"),
    *prelu("relu1", "activations.0"),
    *conv("conv2.conv2d", "convs.1"),
    *prelu("relu2", "activations.1"),
    *conv("up_conv.conv2d", "convs.2"),
    *prelu("up_relu", "activations.2"),
    *conv("se.conv", "attention.score"),
    *gate("se.fc.0", "se.fc.1", "se.fc.2", "attention.gate"),
    *conv("down_conv.conv2d", "convs.3"),
    *prelu("down_relu", "activations.3"),
]
_TAIL = [
    *conv("tail_conv2D.conv2d", "tail"),
    *prelu("output_prelu2D", "activations.1"),
    *conv("output_conv2D.conv2d", "output"),
    *conv("tail_nonlocal.non_local.g", "psnl.value"),
    *conv("tail_nonlocal.non_local.W", "psnl.restore"),
    *conv("tail_nonlocal.non_local.theta", "psnl.key"),
]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("input_conv2D.conv2d"),
        "bands": shapes.outputs("output_conv2D.conv2d"),
        "channels": shapes.outputs("input_conv2D.conv2d"),
        "blocks": shapes.count("backbone.{}."),
        "reduction": shapes.reduction("backbone.0.se.fc.0", usual=16),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from _HEAD
    yield from repeated("backbone", "blocks", sizes["blocks"], _BLOCK)
    yield from _TAIL


def _origin(sizes: Sizes) -> Origin:
    # Only the width tells them apart. AWAN's authors released 128, 180 and 200.
    if sizes["channels"] == _ZOO_CHANNELS:
        return zoo("awan.py:zoo")
    return Origin("AWAN's own repository", "unit", "awan.py:paper")


def _by_position(shapes: list[Shape]) -> list[str] | None:
    blocks = max(1, (len(shapes) - len(_HEAD) - len(_TAIL)) // len(_BLOCK))
    weights = list(_weights({"blocks": blocks}))
    # Only a PReLU's slope has a layout without axes, and it has one dimension.
    ranks = [len(weight.layout.axes) if weight.layout.axes else 1 for weight in weights]
    if ranks != [len(shape) for shape in shapes]:
        return None
    return [weight.theirs for weight in weights]


ARCHITECTURE = Architecture("AWAN", "awan", _sizes, _weights, _origin, _by_position)
