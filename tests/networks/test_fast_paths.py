from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.networks.attention import attend, attend_fused, attend_in_blocks
from jaxspec.networks.convolutions import channels_last_conv, cpu_conv, plain_conv, winograd_conv
from jaxspec.networks.depthwise import cpu_depthwise
from jaxspec.networks.transformer import gelu
from jaxspec.runs.devices import on_recent_nvidia

pytestmark = pytest.mark.core

ATTENTION = [(2, 53, 4), (2, 11, 4), (2, 11, 4)]


def assert_same_value_and_gradient(fast, plain, shapes, rng, tolerance=1e-4):
    arguments = [jnp.asarray(rng.normal(size=shape), jnp.float32) for shape in shapes]
    direction = rng.normal(size=jax.eval_shape(plain, *arguments).shape).astype(np.float32)

    def everything(function, *arguments):
        value, pull_back = jax.vjp(function, *arguments)
        return function(*arguments), value, *pull_back(jnp.asarray(direction))

    with jax.default_matmul_precision("highest"):
        results = [jax.jit(partial(everything, f))(*arguments) for f in (fast, plain)]
    for actual, expected in zip(*results, strict=True):
        assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def whole_attention(queries, keys, values):
    return jax.nn.softmax(queries @ keys.mT) @ values


@pytest.mark.parametrize(
    ("kernel", "size"), [(3, (67, 70)), (3, (13, 6)), (3, (1, 3)), (5, (13, 18)), (7, (13, 18))]
)
def test_winograd(kernel, size, rng):
    shapes = [(2, *size, 64), (kernel, kernel, 64, 48)]
    assert_same_value_and_gradient(winograd_conv, plain_conv, shapes, rng)


@pytest.mark.parametrize("size", [3, 5, 7])
def test_channels_last(size, rng):
    shapes = [(2, 6, 9, 3), (size, size, 3, 4)]
    assert_same_value_and_gradient(channels_last_conv, plain_conv, shapes, rng)


def test_channels_are_padded_to_whole_vectors(rng):
    assert_same_value_and_gradient(cpu_conv, plain_conv, [(2, 6, 9, 31), (3, 3, 31, 15)], rng)


@pytest.mark.parametrize(("kernel", "size"), [(3, (8, 5)), (3, (1, 1)), (5, (7, 3))])
def test_depthwise(kernel, size, rng):
    def grouped(x, taps):
        layout, window = ("NHWC", "HWIO", "NHWC"), taps.reshape(kernel, kernel, 1, -1)
        return jax.lax.conv_general_dilated(
            x, window, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=3
        )

    assert_same_value_and_gradient(cpu_depthwise, grouped, [(2, *size, 3), (kernel**2, 3)], rng)


def test_gelu(rng):
    assert_same_value_and_gradient(
        gelu, partial(jax.nn.gelu, approximate=False), [(99,)], rng, 1e-6
    )


@pytest.mark.parametrize("max_scores", [1, 100, 10_000])
def test_attention_in_blocks(max_scores, rng):
    blocked = partial(attend_in_blocks, max_scores=max_scores)
    assert_same_value_and_gradient(blocked, whole_attention, ATTENTION, rng)


def test_the_fused_kernels_arguments(rng, monkeypatch):
    def as_strict_as_cudnn(*arrays, kernel=jax.nn.dot_product_attention, **options):
        assert all(x.shape[1] % 2 == x.shape[3] % 8 == 0 for x in arrays)
        return kernel(*arrays, **options)

    monkeypatch.setattr(jax.nn, "dot_product_attention", as_strict_as_cudnn)
    stand_in = partial(attend_fused, kernel="xla")
    assert_same_value_and_gradient(stand_in, whole_attention, ATTENTION, rng)


def test_the_fused_kernel_itself(rng):
    if not on_recent_nvidia():
        pytest.skip("needs an NVIDIA GPU")

    def fused(*arguments):
        return attend(*(x.astype(jnp.bfloat16) for x in arguments)).astype(jnp.float32)

    assert_same_value_and_gradient(fused, whole_attention, ATTENTION, rng, tolerance=0.05)


def test_attention_never_holds_the_score_matrix():
    queries, keys = (jax.ShapeDtypeStruct((1, n, 8), jnp.float32) for n in (482 * 512, 121 * 128))
    gradient = jax.jit(jax.grad(lambda *arguments: attend(*arguments).sum(), (0, 1, 2)))
    used = gradient.lower(queries, keys, keys).compile().memory_analysis().temp_size_in_bytes
    assert used < 0.1 * 4 * queries.shape[1] * keys.shape[1]
