from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec import networks
from jaxspec.errors import InputError
from jaxspec.networks.build import parameter_count
from jaxspec.networks.spatial_sharding import apply_sharded
from jaxspec.registry import NETWORKS
from jaxspec.runs.configs import load_config
from tests.networks.comparing import apply, assert_close, shaken, weights_of
from tests.references import comparators

COUNTS = {
    "drnda": 12_524_412,
    "hscnn_r": 19_551_263,
    "hscnn_d": 4_925_983,
    "pdfn": 6_947_229,
    "awan": 17_461_521,
    "hdran": 19_698_637,
    "mstpp": 1_619_625,
    "mst": 2_450_978,
    "restormer": 15_108_705,
    "edsr": 2_419_999,
    "mlp": 6_431,
}
COMPARATORS = ["hscnn_r", "hscnn_d", "pdfn", "awan", "hdran", "mstpp"]
NARROW = {"channels": 4, "blocks": 2, "towers": 2, "reduction": 2, "stages": 2, "drbs": 0}
NARROW |= {"drabs": 1, "multi_scale": False, "volume_channels": 4, "volume_blocks": 2}
PER_LEVEL = {"mst": {"blocks": (1, 1)}, "restormer": {"blocks": (1, 1), "heads": (1, 2)}}


def narrow(name, inputs=3, **settings):
    entry = NETWORKS[name]
    settings = entry.select(NARROW) | PER_LEVEL.get(name, {}) | settings
    return entry.value(inputs, 5, rngs=nnx.Rngs(0), **settings)


def defaults(name):
    keywords = NETWORKS[name].keywords(2)
    return {key: keywords[key].default for key in keywords.keys() - {"rngs", "dtype"}}


def test_the_exported_networks_are_the_registered_ones():
    exported = {getattr(networks, name) for name in networks.__all__}
    built_in = [name for name in NETWORKS if NETWORKS[name].built_in]
    assert exported == {NETWORKS[name].value for name in built_in}
    assert [name for name in built_in if not NETWORKS[name].options["spatial"]] == ["mlp"]


@pytest.mark.parametrize("name", COUNTS)
def test_the_defaults_are_the_papers(name):
    variant = "small" if name == "mlp" else "paper"
    config = load_config(f"configs/{name}.py:{variant}")
    # The constructors have the DRN-DA paper's HSCNN-D, and PyTorch's initialisation.
    sizes = {key: x for key, x in config.network.items() if key not in ("name", "initialisation")}
    expected = defaults(name) | ({"blocks": 58} if name == "hscnn_d" else {})
    assert sizes == {key: x for key, x in expected.items() if key != "initialisation"}
    assert parameter_count(NETWORKS[name].value(3, 31, rngs=nnx.Rngs(0))) == COUNTS[name]


@pytest.mark.parametrize("name", COMPARATORS)
def test_a_network_matches_its_description_whole_or_sharded(name, rng):
    network = shaken(narrow(name), rng)
    images = rng.random((2, 17, 10, 3), np.float32)
    expected = [getattr(comparators, name)(weights_of(network), image) for image in images]
    assert_close(apply(network, images), np.array(expected))
    if NETWORKS[name].options["spatial_sharding"]:
        sharded = jax.jit(partial(apply_sharded, devices=jax.devices("cpu")))
        assert_close(sharded(jax.device_get(network), images), np.array(expected))


@pytest.mark.parametrize("name", COMPARATORS)
def test_bfloat16_stays_inside_and_any_size_passes(name):
    traced = apply.trace(narrow(name, dtype=jnp.bfloat16), jnp.zeros((1, 1, 3, 3)))
    assert "bf16" in str(traced.jaxpr)
    assert (traced.out_info.shape, traced.out_info.dtype) == ((1, 1, 3, 5), jnp.float32)


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize("inputs", [1, 6])
def test_any_number_of_inputs_passes(name, inputs):
    output = jax.eval_shape(apply, narrow(name, inputs), jnp.zeros((1, 4, 3, inputs)))
    assert output.shape == (1, 4, 3, 5)


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [([2], [2, 2, 2, 2, 2]), ([4, 0], [0, 1, 2, 3, 4]), ([4, 0, 2, 9], [2, 1, 0, 2, 4])],
)
def test_pdfn_starts_from_its_first_three_channels_interpolated(pixel, expected):
    network = narrow("pdfn", len(pixel), stages=1)
    network.zero_output()
    output = apply(network, np.float32(pixel).reshape(1, 1, 1, -1))
    np.testing.assert_allclose(output.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("name", COUNTS)
def test_eval_shape_gives_the_structure_of_the_real_network(name):
    abstract = nnx.eval_shape(lambda: narrow(name))
    real = narrow(name)
    assert nnx.graphdef(abstract) == nnx.graphdef(real)
    abstract_shapes, real_shapes = (
        [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(network)]
        for network in (abstract, real)
    )
    assert abstract_shapes == real_shapes
    assert not jax.tree.leaves(nnx.state(real, nnx.Not(nnx.Param)))


@pytest.mark.parametrize("name", COUNTS)
def test_a_size_that_is_too_small_is_refused_by_its_key(name):
    sizes = [key for key, default in defaults(name).items() if type(default) is int]
    assert sizes
    for key in sizes:
        too_small = -1 if key in ("drbs", "drabs", "refinement_blocks") else 0
        with pytest.raises(InputError, match=rf"network\.{key} must be at least {too_small + 1}"):
            narrow(name, **{key: too_small})


def test_a_size_that_is_no_whole_number_is_refused():
    with pytest.raises(InputError, match=r"network\.layers must be a whole number"):
        narrow("mlp", layers=True)
