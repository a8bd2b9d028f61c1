from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.networks import drnda
from jaxspec.networks.build import build_network, parameter_count
from jaxspec.networks.drnda import DRNDA, Architecture
from jaxspec.networks.layers import Compute
from jaxspec.networks.spatial_sharding import run_shared
from jaxspec.runs.configs import load_config
from tests.networks.comparing import apply, assert_close, shaken, weights_of
from tests.references import drnda as reference

NARROW = Architecture(channels=6, ca_reduction=3, ddsa_reduction=2)
PLAIN = Compute()
DRB = partial(drnda.DenseBlock, drnda.ResidualUnit)
DRAB = partial(drnda.DenseBlock, drnda.MRAB)


def test_the_paper_variant_has_the_expected_parameters(rng):
    config = load_config("configs/drnda.py:paper")
    assert parameter_count(build_network(config.to_dict(), 31, rng)) == 12_524_412
    for block, count in {drnda.MRB: 270_849, DRB: 2_769_609, DRAB: 2_999_136}.items():
        assert parameter_count(block(Architecture(), PLAIN, rng)) == count


@pytest.mark.parametrize(
    ("block", "equations"),
    [
        (drnda.MRB, reference.mrb),
        (drnda.ChannelAttention, reference.channel_attention),
        (drnda.DDSA, reference.ddsa),
        (drnda.MRAB, reference.mrab),
        (DRB, reference.drb),
        (DRAB, reference.drab),
        (drnda.AMB, reference.amb),
    ],
    ids=["MRB", "CA", "DDSA", "MRAB", "DRB", "DRAB", "AMB"],
)
def test_block_matches_its_equations(block, equations, rng):
    module = shaken(block(NARROW, PLAIN, rng), rng)
    images = rng.normal(size=(2, 9, 14, 6)).astype(np.float32)
    for output, image in zip(apply(module, images), images, strict=True):
        assert_close(output, equations(weights_of(module), image))


def test_fusion_matches_its_equation(rng):
    module = shaken(drnda.AdaptiveFusion(NARROW, PLAIN, rng), rng)
    maps = rng.normal(size=(4, 1, 5, 7, 6)).astype(np.float32)
    assert_close(apply(module, list(maps))[0], reference.afb(weights_of(module), maps[:, 0]))


@pytest.mark.parametrize("compute", [PLAIN, Compute(cpu_convolutions=True, rolled=True)])
def test_network_matches_its_equations(compute, rng):
    network = shaken(DRNDA(3, 5, NARROW, compute, rng), rng)
    image = rng.random((11, 6, 3), np.float32)
    assert_close(apply(network, image[None])[0], reference.drnda(weights_of(network), image))


def test_fast_paths_match_the_plain_one_in_value_and_gradient(rng):
    x, direction = rng.normal(size=(2, 1, 9, 10, 32)).astype(np.float32)
    results = []
    for compute in (PLAIN, Compute(cpu_convolutions=True, rolled=True)):
        same = np.random.default_rng(1)
        module = shaken(drnda.MRAB(Architecture(channels=32), compute, same), same)

        def project(module, x):
            y = module(x)
            return jnp.vdot(y, direction), y

        (weights, dx), y = jax.jit(jax.grad(project, (0, 1), has_aux=True))(module, x)
        results.append([y, dx, np.concatenate([np.ravel(w) for w in jax.tree.leaves(weights)])])
    for plain, fast in zip(*results, strict=True):
        assert_close(fast, np.asarray(plain))


@pytest.mark.parametrize("height", [16, 19])
def test_an_image_shared_between_devices_gives_the_same(height, rng):
    arch, compute = replace(NARROW, drbs=0, drabs=1), Compute(cpu_convolutions=True, rolled=True)
    network, image = (
        shaken(DRNDA(3, 5, arch, compute, rng), rng),
        rng.random((height, 6, 3), np.float32),
    )
    shared = jax.jit(partial(run_shared, devices=jax.devices("cpu")))
    expected = apply(network, image[None])
    assert_close(shared(jax.device_get(network), image[None]), np.asarray(expected))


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
def test_a_part_switched_off_takes_exactly_its_weights(part, removed, rng):
    whole = replace(NARROW, drbs=0, drabs=1)
    full, ablated = (DRNDA(3, 28, a, PLAIN, rng) for a in (whole, replace(whole, **{part: False})))
    assert parameter_count(full) - parameter_count(ablated) == removed
    assert jax.eval_shape(apply, ablated, jnp.zeros((2, 1, 7, 3))).shape == (2, 1, 7, 28)


def test_bfloat16_keeps_float32_weights_and_output():
    arch = replace(NARROW, drbs=0, drabs=1, multi_scale=False)
    exact, rounded = (
        DRNDA(3, 5, arch, Compute(dtype), np.random.default_rng(0))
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
        Architecture(drbs=0, drabs=0)
