import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec.networks.heads import RatioHead
from jaxspec.networks.layers import Compute, Conv, parameter


def head_with_exponent(exponent, rng):
    def build_body(inputs):
        body = Conv(inputs, 5, 1, Compute(), rng).zeroed()
        body.bias = parameter([exponent] * 5)
        return body

    return RatioHead(build_body, 5, 0.5 / 255, 8, Compute(), rng)


def test_a_zero_exponent_gives_the_mean_of_the_decoded_bytes(rng):
    rgb = jnp.array([[[[0.0, 0, 0], [10, 20, 60]]]]) / 255
    expected = np.repeat([[0.5], [30.5]], 5, 1) / 255
    np.testing.assert_allclose(head_with_exponent(0.0, rng)(rgb)[0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("exponent", [-1e6, 1e6])
def test_the_output_is_positive_and_finite_whatever_the_body_says(exponent, rng):
    output = head_with_exponent(exponent, rng)(jnp.array([[[[0.0, 0, 0], [1, 0, 1]]]]))
    assert np.all((output > 0) & np.isfinite(output))
