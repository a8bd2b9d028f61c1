"""The Restormer of MST++'s zoo."""

from collections.abc import Iterator

from jaxspec.importing.mapping import (
    DEPTHWISE,
    PER_HEAD,
    Architecture,
    Shapes,
    Sizes,
    Weight,
    conv,
    repeated,
    zoo,
)

# Their code always has these four resolutions.
_ENCODERS = ("encoder_level1", "encoder_level2", "encoder_level3", "latent")

_BLOCK = [
    Weight("norm1.body.weight", "attention_input.gain"),
    Weight("norm1.body.bias", "attention_input.shift"),
    Weight("attn.temperature", "scales", PER_HEAD),
    *conv("attn.qkv", "attention_input.widen"),
    *conv("attn.qkv_dwconv", "attention_input.spread", DEPTHWISE),
    *conv("attn.project_out", "attention_output"),
    Weight("norm2.body.weight", "gate_input.gain"),
    Weight("norm2.body.bias", "gate_input.shift"),
    *conv("ffn.project_in", "gate_input.widen"),
    *conv("ffn.dwconv", "gate_input.spread", DEPTHWISE),
    *conv("ffn.project_out", "gate_output"),
]


def _sizes(shapes: Shapes) -> Sizes:
    return {
        "inputs": shapes.inputs("patch_embed.proj"),
        "bands": shapes.outputs("output"),
        "channels": shapes.outputs("patch_embed.proj"),
        "blocks": tuple(shapes.count(name + ".{}.") for name in _ENCODERS),
        "heads": tuple(shapes.side(f"{name}.0.attn.temperature", 0) for name in _ENCODERS),
        "refinement_blocks": shapes.count("refinement.{}.", at_least=0),
        "expansion": _expansion(shapes),
    }


def _expansion(shapes: Shapes) -> float:
    """Return the shortest decimal that gives the widest block's hidden width, rounded down.

    It then gives the others' too, since their widths divide that block's.
    """
    layer = "latent.0.ffn.project_out"
    hidden, channels = shapes.inputs(layer), shapes.outputs(layer)
    middle = (hidden + 0.5) / channels
    decimals = (round(middle, digits) for digits in range(8))
    return next((factor for factor in decimals if int(channels * factor) == hidden), middle)


def _weights(sizes: Sizes) -> Iterator[Weight]:
    *upper, lowest = sizes["blocks"]
    yield from conv("patch_embed.proj", "first")
    for level, count in enumerate(upper, 1):
        ours = f"levels.{level - 1}"
        yield from repeated(f"encoder_level{level}", f"{ours}.encoder", count, _BLOCK)
        yield from conv(f"down{level}_{level + 1}.body.0", f"{ours}.before_unshuffle")
        yield from conv(f"up{level + 1}_{level}.body.0", f"{ours}.before_shuffle")
        if level > 1:
            yield from conv(f"reduce_chan_level{level}", f"{ours}.join")
        yield from repeated(f"decoder_level{level}", f"{ours}.decoder", count, _BLOCK)
    yield from repeated("latent", "bottom", lowest, _BLOCK)
    yield from repeated("refinement", "refinement", sizes["refinement_blocks"], _BLOCK)
    yield from conv("skip_conv", "skip")
    yield from conv("output", "output")


ARCHITECTURE = Architecture("Restormer", "restormer", _sizes, _weights, zoo("restormer.py:paper"))
