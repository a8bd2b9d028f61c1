from contextlib import nullcontext
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxspec.errors import InputError
from jaxspec.networks import DRNDA, drnda
from jaxspec.networks.build import parameter_count
from jaxspec.networks.layers import plain_layers
from jaxspec.networks.spatial_sharding import apply_sharded
from tests.networks.comparing import apply, assert_close, shaken, weights_of
from tests.references import drnda as reference

NARROW = {"channels": 6, "ca_reduction": 3, "ddsa_reduction": 2}
ONE_BLOCK = NARROW | {"drbs": 0, "drabs": 1}


def mrab(channels, *, rngs, ca_reduction=3, ddsa_reduction=2):
    return drnda.MRAB(
        channels, rngs=rngs, ca_reduction=ca_reduction, ddsa_reduction=ddsa_reduction, ddsa_stride=4
    )


def drb(channels, *, rngs):
    return drnda.DenseBlock(lambda: drnda.ResidualUnit(channels, rngs=rngs), channels, rngs=rngs)


def drab(channels, *, rngs, **reductions):
    return drnda.DenseBlock(lambda: mrab(channels, rngs=rngs, **reductions), channels, rngs=rngs)


def test_the_papers_blocks_have_the_expected_parameters():
    rngs = nnx.Rngs(0)
    assert parameter_count(drnda.MRB(64, rngs=rngs)) == 270_849
    assert parameter_count(drb(64, rngs=rngs)) == 2_769_609
    assert parameter_count(drab(64, rngs=rngs, ca_reduction=16, ddsa_reduction=8)) == 2_999_136


@pytest.mark.parametrize(
    ("block", "equations"),
    [
        (drnda.MRB, reference.mrb),
        (partial(drnda.ChannelAttention, reduction=3), reference.channel_attention),
        (partial(drnda.DDSA, reduction=2, stride=4), reference.ddsa),
        (mrab, reference.mrab),
        (drb, reference.drb),
        (drab, reference.drab),
        (drnda.AMB, reference.amb),
    ],
    ids=["MRB", "CA", "DDSA", "MRAB", "DRB", "DRAB", "AMB"],
)
def test_block_matches_its_equations(block, equations, rng):
    module = shaken(block(6, rngs=nnx.Rngs(0)), rng)
    images = rng.normal(size=(2, 9, 14, 6)).astype(np.float32)
    for output, image in zip(apply(module, images), images, strict=True):
        assert_close(output, equations(weights_of(module), image))


def test_fusion_matches_its_equation(rng):
    module = shaken(drnda.AdaptiveFusion(6, 4, rngs=nnx.Rngs(0)), rng)
    maps = rng.normal(size=(4, 1, 5, 7, 6)).astype(np.float32)
    assert_close(apply(module, list(maps))[0], reference.afb(weights_of(module), maps[:, 0]))


@pytest.mark.parametrize("path", [plain_layers, nullcontext])
def test_network_matches_its_equations(path, rng):
    network = shaken(DRNDA(3, 5, rngs=nnx.Rngs(0), **NARROW), rng)
    image = rng.random((11, 6, 3), np.float32)
    with path():
        output = apply(network, image[None])[0]
    assert_close(output, reference.drnda(weights_of(network), image))


def test_fast_paths_match_the_plain_one_in_value_and_gradient(rng):
    x, direction = rng.normal(size=(2, 1, 9, 10, 32)).astype(np.float32)
    module = shaken(mrab(32, rngs=nnx.Rngs(0), ca_reduction=16, ddsa_reduction=8), rng)

    def project(module, x):
        y = module(x)
        return jnp.vdot(y, direction), y

    def value_and_gradients():
        (weights, dx), y = jax.jit(jax.grad(project, (0, 1), has_aux=True))(module, x)
        return y, dx, np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(weights)])

    with plain_layers():
        expected = value_and_gradients()
    for fast, plain in zip(value_and_gradients(), expected, strict=True):
        assert_close(fast, np.asarray(plain))


@pytest.mark.parametrize("height", [16, 19])
def test_an_image_sharded_among_devices_gives_the_same(height, rng):
    network = shaken(DRNDA(3, 5, rngs=nnx.Rngs(0), **ONE_BLOCK), rng)
    images = rng.random((1, height, 6, 3), np.float32)
    sharded = jax.jit(partial(apply_sharded, devices=jax.devices("cpu")))
    assert_close(sharded(jax.device_get(network), images), np.asarray(apply(network, images)))


@pytest.mark.parametrize(
    ("part", "removed"),
    [
        ("multi_scale", 9 * (5 * 330 + 72)),
        ("ca", 3 * (14 + 1 + 18 + 324)),
        ("ddsa", 3 * (3 * 21 + 24 + 324)),
        ("afb", 330 + 1),
        ("global_residual", 906),
        ("amb", 2 * (330 + 906 + 1770) + 3 + 3),
    ],
)
def test_a_part_switched_off_takes_exactly_its_weights(part, removed):
    full = DRNDA(3, 28, rngs=nnx.Rngs(0), **ONE_BLOCK)
    ablated = DRNDA(3, 28, rngs=nnx.Rngs(0), **ONE_BLOCK, **{part: False})
    assert parameter_count(full) - parameter_count(ablated) == removed
    assert jax.eval_shape(apply, ablated, jnp.zeros((2, 1, 7, 3))).shape == (2, 1, 7, 28)


def test_bfloat16_keeps_float32_weights_and_output():
    exact, rounded = (
        DRNDA(3, 5, rngs=nnx.Rngs(0), **ONE_BLOCK, multi_scale=False, dtype=dtype)
        for dtype in (jnp.float32, jnp.bfloat16)
    )
    image = np.random.default_rng(1).random((1, 8, 8, 3), np.float32)
    expected, output = apply(exact, image), apply(rounded, image)
    gradient = jax.eval_shape(jax.grad(lambda network: network(jnp.asarray(image)).sum()), rounded)
    assert {leaf.dtype for leaf in jax.tree.leaves([output, gradient])} == {np.dtype("float32")}
    assert not np.array_equal(output, expected)
    assert_close(output, np.asarray(expected), 2e-3)


def test_a_network_needs_a_block():
    with pytest.raises(InputError, match="drbs"):
        DRNDA(3, 5, rngs=nnx.Rngs(0), drbs=0, drabs=0)
