"""HRNet, HDNet, HINet, MIRNet and MPRNet."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.networks.build import parameter_count
from jaxspec.networks.hdnet import GroupAttention, SpatialSpectralAttention
from jaxspec.networks.heads import RatioHead
from jaxspec.networks.layers import plain_layers
from jaxspec.registry import NETWORKS
from jaxspec.runs.configs import load_config
from tests.networks.comparing import apply, assert_close, shaken, weights_of
from tests.references import zoo_convnets
from tests.references.resampling import mirror

# Of the zoo's own modules.
COUNTS = {
    "hrnet": 31_704_863,
    "hdnet": 2_659_243,
    "hinet": 5_223_688,
    "mirnet": 3_749_356,
    "mprnet": 3_619_003,
}
NARROW = {
    "hrnet": {"channels": 2, "levels": 3, "blocks": 1},
    "hdnet": {"channels": 8, "blocks_before": 2, "blocks_after": 1},
    "hinet": {"channels": 3, "levels": 3},
    "mirnet": {"groups": 1, "levels": 3},
    "mprnet": {"channels": 3, "growth": 1, "level_blocks": 1, "last_channels": 4, "last_blocks": 1},
}
SHALLOW = {"levels": 2}


def narrow(name, inputs=3, **settings):
    network = NETWORKS[name].value(inputs, 5, rngs=nnx.Rngs(0), **NARROW[name] | settings)
    network.eval()
    return network


def shallow(name, inputs=3, **settings):
    return narrow(name, inputs, **NETWORKS[name].select(SHALLOW) | settings)


def defaults(name):
    keywords = NETWORKS[name].keywords(2)
    return {key: keywords[key].default for key in keywords.keys() - {"rngs", "dtype"}}


@pytest.mark.parametrize("name", COUNTS)
def test_the_defaults_are_the_zoos(name):
    config = load_config(f"configs/{name}.py:paper")
    assert config.network.to_dict() == {"name": name, **defaults(name)}
    assert parameter_count(NETWORKS[name].value(3, 31, rngs=nnx.Rngs(0))) == COUNTS[name]


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        *((name, {}, {}) for name in COUNTS),
        ("hrnet", {"attention": True}, {"channels": 8, "levels": 1, "blocks": 2}),
        ("mirnet", {"columns": 2}, SHALLOW),
    ],
)
def test_a_network_matches_its_description(name, options, sizes, rng):
    network = narrow(name, **options, **sizes)
    nnx.update(network, shaken(nnx.state(network, nnx.Param), rng))
    statistics = nnx.state(network, nnx.BatchStat)
    nnx.update(network, jax.tree.map(lambda x: x + rng.random(x.shape, np.float32) / 4, statistics))
    images = rng.random((2, 17, 10, 3), np.float32)
    described = getattr(zoo_convnets, name)
    expected = [described(weights_of(network), image, **options) for image in images]
    assert_close(apply(network, images), np.array(expected), 1e-5)


@pytest.mark.parametrize("name", COUNTS)
def test_one_trace_serves_every_size_with_bfloat16_inside(name):
    shape = jax.export.symbolic_shape("1, height, width, 6")
    with plain_layers():
        network = shallow(name, inputs=6, dtype=jnp.bfloat16)
        traced = apply.trace(network, jax.ShapeDtypeStruct(shape, jnp.float32))
    assert "bf16" in str(traced.jaxpr)
    assert (traced.out_info.shape, traced.out_info.dtype) == ((*shape[:3], 5), jnp.float32)


@pytest.mark.parametrize("name", COUNTS)
def test_the_ratio_head_leaves_only_the_long_skip(name, rng):
    body = RatioHead(shallow(name, inputs=4), 3, 5, rngs=nnx.Rngs(0), pixel_width=0).body
    pixel = rng.random((1, 1, 4), np.float32)
    expected = np.zeros((1, 1, 5))
    if name in ("hinet", "mirnet", "mprnet"):
        expected = zoo_convnets.conv(weights_of(body.first), mirror(pixel, 8))[:1, :1]
    assert_close(getattr(zoo_convnets, name)(weights_of(body), pixel), expected)
    assert jax.eval_shape(body, pixel[None]).shape == (1, 1, 1, 5)


def test_hdnets_attention_starts_by_hes_rule_but_for_its_last_layer():
    weights = weights_of(SpatialSpectralAttention(64, rngs=nnx.Rngs(0)))
    variances = [weights[name]["kernel"].var() for name in ("query", "key", "value", "restore")]
    np.testing.assert_allclose(variances, [2 / 64] * 3 + [1 / (3 * 32)], rtol=0.1)


def test_hdnets_running_statistics_are_mostly_the_last_batchs(rng):
    group = GroupAttention(3, rngs=nnx.Rngs(0))
    x = rng.random((2, 4, 4, 3), np.float32)
    nnx.jit(GroupAttention.__call__)(group, x)
    weights = weights_of(group)
    normalised = x * weights["gain"] + weights["shift"]
    assert_close(weights["norm"]["mean"], 0.9 * normalised.mean((0, 1, 2)))
    assert_close(weights["norm"]["var"], 0.1 + 0.9 * normalised.var((0, 1, 2)))


@pytest.mark.parametrize("name", COUNTS)
def test_a_size_that_is_too_small_is_refused_by_its_key(name):
    for key in defaults(name).keys() - {"attention"}:
        least = 0 if key == "growth" else 1
        with pytest.raises(InputError, match=rf"network\.{key} must be at least {least}"):
            narrow(name, **{key: least - 1})


@pytest.mark.parametrize(("name", "channels"), [("hrnet", 3), ("hdnet", 6)])
def test_a_width_that_cannot_be_split_is_refused(name, channels):
    with pytest.raises(InputError, match=rf"network\.channels must be .*, not {channels}"):
        narrow(name, channels=channels)
