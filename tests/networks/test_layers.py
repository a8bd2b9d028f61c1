from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec.networks import HSCNNR
from jaxspec.networks.layers import Conv, plain_layers
from jaxspec.networks.spatial_sharding import apply_sharded
from jaxspec.runs.devices import on_cpu
from tests.networks.comparing import apply, assert_close


def build(rngs, channels=2):
    return HSCNNR(3, 5, rngs=rngs, channels=channels, blocks=2)


def assert_same_weights(actual, expected):
    for one, other in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("seed", [0, 7, 2**32 - 1])
def test_layers_draw_in_turn_from_numpys_stream_of_the_seed(seed):
    rngs = nnx.Rngs(seed)
    layers = Conv(1, 2, 3, rngs=rngs), Conv(9, 4, 1, rngs=rngs)
    drawn = [np.ravel(weights[...]) for layer in layers for weights in (layer.kernel, layer.bias)]
    expected = np.random.default_rng(seed).uniform(-1 / 3, 1 / 3, 18 + 2 + 36 + 4)
    np.testing.assert_array_equal(np.concatenate(drawn), expected.astype(np.float32))


def test_the_params_stream_is_preferred_to_the_default():
    assert_same_weights(build(nnx.Rngs(0, params=1)), build(nnx.Rngs(1)))


def test_a_jitted_constructor_draws_the_same_and_advances_the_stream():
    traced, eager = nnx.Rngs(3), nnx.Rngs(3)
    jitted = nnx.jit(build)
    for _ in range(2):
        assert_same_weights(jitted(traced), build(eager))


@pytest.mark.parametrize("vmap", [jax.vmap, nnx.vmap])
def test_a_vmapped_constructor_stacks_the_networks_of_its_keys(vmap):
    keys = jax.random.split(jax.random.key(0), 2)
    stacked = vmap(lambda key: build(nnx.Rngs(key)))(keys)
    second = jax.tree.map(lambda weights: weights[1], stacked)
    assert_same_weights(second, build(nnx.Rngs(keys[1])))
    assert not np.array_equal(*stacked.first.kernel[...])


def test_plain_layers_switches_the_path_of_a_function_that_is_already_traced():
    if not on_cpu():
        pytest.skip("the fast paths are a CPU's")
    network = build(nnx.Rngs(0), channels=32)

    def traced():
        return str(apply.trace(network, jnp.zeros((1, 4, 4, 3))).jaxpr)

    fast = traced()
    with plain_layers():
        plain = traced()
    assert "winograd_conv" in fast
    assert "scan" in fast
    assert "custom_vjp" not in plain
    assert "scan" not in plain
    assert traced() == fast


def test_shards_of_one_height_and_another_overlap_do_not_reuse_a_trace(rng):
    # On two devices, 17 and 18 rows both give shards of 9. JAX caches the rolled blocks' trace.
    network = jax.device_get(build(nnx.Rngs(0), channels=32))
    sharded = jax.jit(partial(apply_sharded, devices=jax.devices("cpu")[:2]))
    for height in (17, 18):
        images = rng.random((1, height, 2, 3), np.float32)
        with plain_layers():
            expected = np.asarray(apply(network, images))
        assert_close(sharded(network, images), expected)
