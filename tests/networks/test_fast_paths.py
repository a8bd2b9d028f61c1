from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.networks.attention import attend
from jaxspec.networks.direct_conv import channels_last_conv, plain_conv
from jaxspec.networks.winograd import winograd_conv


def assert_same_value_and_gradient(fast, plain, shapes, rng):
    arguments = [jnp.asarray(rng.normal(size=shape), jnp.float32) for shape in shapes]
    direction = rng.normal(size=jax.eval_shape(plain, *arguments).shape).astype(np.float32)

    def everything(function, *arguments):
        value, pull_back = jax.vjp(function, *arguments)
        return value, *pull_back(jnp.asarray(direction))

    results = (jax.jit(partial(everything, f))(*arguments) for f in (fast, plain))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("size", [(16, 16), (13, 6), (1, 3)])
def test_winograd(size, rng):
    assert_same_value_and_gradient(winograd_conv, plain_conv, [(2, *size, 64), (3, 3, 64, 48)], rng)


@pytest.mark.parametrize("size", [3, 5, 7])
def test_channels_last(size, rng):
    shapes = [(2, 6, 9, 3), (size, size, 3, 4)]
    assert_same_value_and_gradient(channels_last_conv, plain_conv, shapes, rng)


@pytest.mark.parametrize("max_scores", [1, 100, 10_000])
def test_attention_in_blocks(max_scores, rng):
    def whole(queries, keys, values):
        return jax.nn.softmax(queries @ keys.mT) @ values

    shapes = [(2, 53, 4), (2, 11, 4), (2, 11, 3)]
    assert_same_value_and_gradient(partial(attend, max_scores=max_scores), whole, shapes, rng)


def test_attention_never_holds_the_score_matrix():
    queries, keys = (jax.ShapeDtypeStruct((1, n, 8), jnp.float32) for n in (482 * 512, 121 * 128))
    gradient = jax.jit(jax.grad(lambda *arguments: attend(*arguments).sum(), (0, 1, 2)))
    used = gradient.lower(queries, keys, keys).compile().memory_analysis().temp_size_in_bytes
    assert used < 0.1 * 4 * queries.shape[1] * keys.shape[1]
