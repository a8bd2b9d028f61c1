"""The HINet of MST++'s zoo."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    TRANSPOSED,
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    zoo,
)
from jaxspec.importing.restoration import fusion, supervised_attention
from jaxspec.networks.hinet import NORMALISED_LEVELS

_BLOCK = [
    *conv("identity", "shortcut", bias=True),
    *conv("conv_1", "first", bias=True),
    *conv("conv_2", "second", bias=True),
]
_NORM = [Weight("norm.weight", "norm.gain"), Weight("norm.bias", "norm.shift")]
_DECODER = [*conv("up", "double", TRANSPOSED, bias=True), *nested("conv_block", "block", _BLOCK)]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("conv_in"),
        "bands": shapes.outputs("last"),
        "channels": shapes.inputs("last"),
        "levels": shapes.levels("down_path_1.{}."),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("conv_in", "first")
    for stage in range(2):
        yield from conv(f"conv_0{stage + 1}", f"stems.{stage}", bias=True)
        yield from _u_net(stage, sizes["levels"])
    yield from nested("sam12", "attention", supervised_attention(bias=True))
    yield from conv("cat12", "join", bias=True)
    yield from conv("last", "output", bias=True)


def _u_net(stage: int, levels: int) -> Iterator[Weight]:
    ours = f"stages.{stage}"
    for level in range(levels):
        down = f"down_path_{stage + 1}.{level}"
        block = _BLOCK + _NORM if level < NORMALISED_LEVELS else _BLOCK
        yield from nested(down, f"{ours}.encoder.{level}", block)
        if level == levels - 1:
            break
        yield from conv(f"{down}.downsample", f"{ours}.halve.{level}")
        if stage:
            yield from fusion(down + ".csff_{}", f"{ours}.fusions.{level}", bias=True)
        # Their decoder's lists start at the bottom.
        up = f"{stage + 1}.{levels - 2 - level}"
        yield from nested(f"up_path_{up}", f"{ours}.decoder.{level}", _DECODER)
        yield from conv(f"skip_conv_{up}", f"{ours}.decoder.{level}.skip", bias=True)


ARCHITECTURE = Architecture("HINet", "hinet", _sizes, _weights, zoo("hinet.py:paper"))
