"""Checkpoints of the zoo's HRNet, HDNet, HINet, MIRNet and MPRNet."""

import zlib

import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

from jaxspec.errors import InputError
from jaxspec.importing.architectures import ARCHITECTURES
from jaxspec.importing.checkpoint import _weight_shapes, read_checkpoint
from jaxspec.registry import NETWORKS
from jaxspec.runs.configs import load_config

# Of the state dicts that the zoo's code saves, without the tensors that nothing reads: how many
# there are, and the CRC-32 of their sorted names and shapes.
ZOO = {
    "hrnet": (130, 0xF423FBA6),
    "hdnet": (311, 0xBB441A34),
    "hinet": (157, 0xC7D3ADD7),
    "mirnet": (314, 0xD0C93E37),
    "mprnet": (257, 0xE70EB262),
}
SIZES = {
    "hrnet": {"channels": 2, "levels": 4, "blocks": 4, "attention": False},
    "hdnet": {"channels": 8, "blocks_before": 1, "blocks_after": 3},
    "hinet": {"channels": 3, "levels": 3},
    "mirnet": {"groups": 1, "blocks": 2, "levels": 3, "columns": 2},
    "mprnet": {"channels": 4, "growth": 3, "level_blocks": 1, "reduction": 2}
    | {"last_channels": 6, "last_blocks": 2},
}
CONV, TRANSPOSED = (2, 3, 1, 0), (2, 3, 0, 1)
# Tensors that have the shape of another, or of their own transpose, so that a slip would be silent.
PLACES = {
    "hrnet": [
        ("top22.conv2.conv2d.weight", "levels.3.global_block.second.kernel", CONV),
        ("bot32.conv5.conv2d.weight", "levels.1.dense_blocks.1.last.kernel", CONV),
        ("mid4.conv2d.weight", "guides.1.kernel", CONV),
    ],
    "hdnet": [
        ("body.1.conv_q_left.weight", "attention.query.kernel", CONV),
        ("body.1.conv_v_right.weight", "attention.value.kernel", CONV),
        ("body.2.subspaces.3.bn_dws.running_var", "groups.3.norm.var", None),
        ("body.4.body.2.weight", "after.1.second.kernel", CONV),
    ],
    "hinet": [
        ("up_path_2.0.up.weight", "stages.1.decoder.1.double.kernel", TRANSPOSED),
        ("down_path_2.1.csff_dec.weight", "stages.1.fusions.1.decoded.kernel", CONV),
        ("conv_02.weight", "stems.1.kernel", CONV),
    ],
    "mirnet": [
        (
            "body.0.body.1.up.20_4.body.1.top.2.weight",
            "groups.0.blocks.1.exchanges.2.0.steps.1.second.kernel",
            TRANSPOSED,
        ),
        (
            "body.0.body.0.last_up.1.body.0.bot.1.weight",
            "groups.0.blocks.0.exits.1.steps.0.shortcut.kernel",
            CONV,
        ),
    ],
    "mprnet": [
        ("sam23.conv1.weight", "attentions.1.value.kernel", CONV),
        ("stage2_encoder.csff_enc3.weight", "encoders.1.fusions.2.encoded.kernel", CONV),
        ("stage3_orsnet.up_dec2.1.up.1.weight", "groups.2.enlarge_decoded.convs.1.kernel", CONV),
    ],
}


def mapped(name, sizes):
    """Lists each tensor of a checkpoint with its shape, which is None if nothing reads it."""
    (architecture,) = (one for one in ARCHITECTURES if one.network == name)
    shapes = _weight_shapes(NETWORKS[name].value(**sizes, rngs=nnx.Rngs(0)))
    return [
        (weight, weight.ours and weight.layout.their_shape(*shapes[weight.ours]))
        for weight in architecture.weights(sizes)
    ]


def random_state_dict(name, rng):
    by_weight = {None: np.zeros(1, np.float32)}
    return {
        weight.theirs: by_weight.setdefault(weight.ours, rng.random(shape or 1, np.float32))
        for weight, shape in mapped(name, {"inputs": 4, "bands": 5, **SIZES[name]})
    }


def read(tensors, folder):
    save_file(tensors, folder / "weights.safetensors")
    return read_checkpoint(folder / "weights.safetensors")


@pytest.mark.parametrize("name", ZOO)
def test_the_names_and_shapes_are_those_that_the_zoo_saves(name):
    sizes = load_config(f"configs/{name}.py:paper").network.to_dict() | {"inputs": 3, "bands": 31}
    del sizes["name"]
    listed = sorted((weight.theirs, shape) for weight, shape in mapped(name, sizes) if shape)
    assert (len(listed), zlib.crc32(repr(listed).encode())) == ZOO[name]


@pytest.mark.parametrize("name", ZOO)
def test_other_sizes_are_recognised_and_every_weight_is_filled(name, rng, tmp_path):
    tensors = random_state_dict(name, rng)
    checkpoint = read(tensors, tmp_path)
    assert checkpoint.network == {"name": name, **SIZES[name]}
    assert (checkpoint.inputs, checkpoint.bands) == (4, 5)
    assert (checkpoint.input_scaling, checkpoint.config) == ("min_max", f"{name}.py:paper")
    checkpoint.load_into(NETWORKS[name].value(4, 5, rngs=nnx.Rngs(0), **SIZES[name]))
    for theirs, ours, axes in PLACES[name]:
        np.testing.assert_array_equal(checkpoint.weights[ours], tensors[theirs].transpose(axes))


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("mirnet", "body.0.body.1.blocks.2.1.conv1x1.weight"),
        ("mprnet", "stage2_decoder.skip_attn1.body.1.weight"),
    ],
)
def test_copies_of_a_shared_weight_must_agree(name, copy, rng, tmp_path):
    tensors = random_state_dict(name, rng)
    with pytest.raises(InputError, match=f"{copy} differs from"):
        read(tensors | {copy: tensors[copy] + 1}, tmp_path)


def test_a_tensor_missing_from_hdnets_attention_is_named(rng, tmp_path):
    tensors = random_state_dict("hdnet", rng)
    del tensors["body.1.conv_q_right.weight"]
    with pytest.raises(InputError, match=r"HDNet, but:\s+missing: body.1.conv_q_right.weight$"):
        read(tensors, tmp_path)
