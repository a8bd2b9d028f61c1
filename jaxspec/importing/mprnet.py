"""The MPRNet of MST++'s zoo, whose code counts stages and levels from 1."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    nested,
    prelu,
    zoo,
)
from jaxspec.importing.restoration import CHANNEL_ATTENTION, fusion, supervised_attention
from jaxspec.networks.mprnet import LEVELS

_BLOCK = [
    *conv("body.0", "first"),
    *conv("body.2", "second"),
    *nested("CA", "attention", CHANNEL_ATTENTION),
]


def _sizes(shapes: Shapes) -> Sizes:
    channels = shapes.outputs("concat12")
    return {
        "inputs": shapes.inputs("conv_in"),
        "bands": shapes.outputs("tail"),
        "channels": channels,
        "growth": shapes.outputs("stage1_encoder.down12.down.1") - channels,
        "level_blocks": shapes.count("stage1_encoder.encoder_level1.{}."),
        "last_channels": shapes.inputs("tail"),
        # A group's sequence ends in a convolution.
        "last_blocks": shapes.count("stage3_orsnet.orb1.body.{}.", at_least=2) - 1,
        # The widest block leaves the least doubt about a divisor that was rounded down.
        "reduction": shapes.reduction("stage1_encoder.encoder_level3.0.CA.conv_du.0", usual=1),
    }


def _weights(sizes: Sizes) -> Iterator[Weight]:
    yield from conv("conv_in", "first")
    for stage in range(3):
        yield from conv(f"shallow_feat{stage + 1}.0", f"stems.{stage}.conv")
        yield from _block(f"shallow_feat{stage + 1}.1", f"stems.{stage}.block")
    for stage, border in enumerate(("12", "23")):
        yield from _encoder(stage, sizes["level_blocks"])
        yield from _decoder(stage, sizes["level_blocks"])
        yield from nested(f"sam{border}", f"attentions.{stage}", supervised_attention(bias=False))
        yield from conv(f"concat{border}", f"joins.{stage}")
    for level in range(LEVELS):
        yield from _group(level, sizes["last_blocks"])
    yield from conv("tail", "output")


def _block(theirs: str, ours: str) -> Iterator[Weight]:
    yield from nested(theirs, ours, _BLOCK)
    # Every block saves its own copy of the one PReLU.
    yield from prelu(f"{theirs}.body.1", "activation")


def _blocks(theirs: str, ours: str, count: int) -> Iterator[Weight]:
    for index in range(count):
        yield from _block(f"{theirs}.{index}", f"{ours}.blocks.{index}")


def _encoder(stage: int, blocks: int) -> Iterator[Weight]:
    theirs, ours = f"stage{stage + 1}_encoder", f"encoders.{stage}"
    for level in range(LEVELS):
        number = level + 1
        yield from _blocks(f"{theirs}.encoder_level{number}", f"{ours}.levels.{level}", blocks)
        if stage:
            yield from fusion(f"{theirs}.csff_{{}}{number}", f"{ours}.fusions.{level}")
        if number < LEVELS:
            yield from conv(f"{theirs}.down{number}{number + 1}.down.1", f"{ours}.widen.{level}")


def _decoder(stage: int, blocks: int) -> Iterator[Weight]:
    theirs, ours = f"stage{stage + 1}_decoder", f"decoders.{stage}"
    for level in range(LEVELS):
        number = level + 1
        yield from _blocks(f"{theirs}.decoder_level{number}", f"{ours}.levels.{level}", blocks)
        if number < LEVELS:
            yield from _block(f"{theirs}.skip_attn{number}", f"{ours}.skips.{level}")
            up = f"{theirs}.up{number + 1}{number}.up.1"
            yield from conv(up, f"{ours}.enlarge.{level}.convs.0")


def _group(level: int, blocks: int) -> Iterator[Weight]:
    theirs, ours = "stage3_orsnet", f"groups.{level}"
    body = f"{theirs}.orb{level + 1}.body"
    yield from _blocks(body, f"{ours}.body", blocks)
    yield from conv(f"{body}.{blocks}", f"{ours}.last")
    yield from fusion(f"{theirs}.conv_{{}}{level + 1}", f"{ours}.fusion")
    for side, enlarge in (("enc", "enlarge_encoded"), ("dec", "enlarge_decoded")):
        for step in range(level):
            # Only the two steps from the lowest level are a sequence.
            up = f"up_{side}{level}" if level == 1 else f"up_{side}{level}.{step}"
            yield from conv(f"{theirs}.{up}.up.1", f"{ours}.{enlarge}.convs.{step}")


ARCHITECTURE = Architecture("MPRNet", "mprnet", _sizes, _weights, zoo("mprnet.py:paper"))
