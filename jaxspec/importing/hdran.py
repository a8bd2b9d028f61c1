"""HDRAN, from its own repository."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    Architecture,
    Layout,
    Origin,
    Shapes,
    Sizes,
    Weight,
    conv,
    gate,
    nested,
    prelu,
    repeated,
)

# A `VolumeConv` has three bands' channels side by side.
_VOLUME = Layout(
    lambda rows, columns, joined, outputs: (outputs, joined // 3, 3, rows, columns), (3, 4, 2, 1, 0)
)

_FLAT_BLOCK = [
    *conv("conv1", "first", bias=True),
    *prelu("relu1", "inner"),
    *conv("conv2", "second", bias=True),
    *prelu("relu2", "outer"),
    *gate("se.fc.0", "se.fc.1", "se.fc.2", "gate"),
]
_VOLUME_BLOCK = [
    *conv("conv1", "first", _VOLUME),
    *prelu("prelu1", "inner"),
    *conv("conv2", "second", _VOLUME),
    *prelu("prelu2", "outer"),
    *gate("se.fc1", "se.relu", "se.fc2", "gate"),
]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("input_conv"),
        "bands": shapes.outputs("output_conv"),
        "channels": shapes.outputs("input_conv"),
        "blocks": shapes.count("conv_seq.{}."),
        "reduction": shapes.reduction("conv_seq.0.se.fc.0", usual=16),
        "volume_channels": shapes.outputs("second_network.input_conv"),
        "volume_blocks": shapes.count("second_network.conv_seq.{}."),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("input_conv", "flat.first", bias=True)
    yield from repeated("conv_seq", "flat.blocks", sizes["blocks"], _FLAT_BLOCK)
    yield from conv("conv", "flat.middle", bias=True)
    yield from prelu("relu", "flat.activation")
    yield from conv("output_conv", "flat.output", bias=True)
    yield from nested("second_network", "solid", _volume_stage(sizes["volume_blocks"]))


def _volume_stage(blocks: int) -> Iterator[Weight]:
    yield from conv("input_conv", "first", _VOLUME)
    yield from repeated("conv_seq", "blocks", blocks, _VOLUME_BLOCK)
    yield from conv("conv", "middle", _VOLUME)
    yield from prelu("prelu", "activation")
    yield from conv("output_conv", "output", _VOLUME)


# The repository has the network alone. This scaling is that of the same authors' AWAN.
_ORIGIN = Origin("HDRAN's own repository", "unit", "hdran.py:paper")

ARCHITECTURE = Architecture("HDRAN", "hdran", _sizes, _weights, _ORIGIN)
