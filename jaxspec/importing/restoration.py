"""The layers and blocks that several networks borrowed from image restoration have in common."""

from jaxspec.importing.mapping import Weight, conv

CHANNEL_ATTENTION = [*conv("conv_du.0", "squeeze"), *conv("conv_du.2", "excite")]


def supervised_attention(bias: bool) -> list[Weight]:
    """Map the layers of a `SupervisedAttention`."""
    return [
        *conv("conv1", "value", bias=bias),
        *conv("conv2", "correction", bias=bias),
        *conv("conv3", "gate", bias=bias),
    ]


def fusion(theirs: str, ours: str, *, bias: bool = False) -> list[Weight]:
    """Map a `CrossStageFusion`, whose two layers have ``enc`` and ``dec`` for ``{}`` in theirs."""
    return [
        *conv(theirs.format("enc"), f"{ours}.encoded", bias=bias),
        *conv(theirs.format("dec"), f"{ours}.decoded", bias=bias),
    ]
