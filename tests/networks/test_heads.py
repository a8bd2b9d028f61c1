import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import nnls

from jaxspec.networks.constraints import Equivariant, Projected
from jaxspec.networks.heads import RatioHead
from jaxspec.networks.layers import Compute, parameter
from jaxspec.networks.mlp import Architecture, PixelNetwork
from jaxspec.spectra.containers import wavelength_range
from jaxspec.spectra.recipes import Simulator


def head_with_exponent(exponent, rng):
    def build_body(inputs):
        return PixelNetwork(inputs, 5, Architecture(4), Compute(), rng)

    head = RatioHead(build_body, 5, 8, Compute(), rng)
    head.body.output.bias = parameter([exponent] * 5)
    return head


def test_a_zero_exponent_gives_the_mean_of_the_readings(rng):
    rgb = jnp.array([[[[0.0, 0, 0], [10, 20, 60]]]]) / 255
    expected = np.repeat([[0.0], [30]], 5, 1) / 255
    np.testing.assert_allclose(head_with_exponent(0.0, rng)(rgb)[0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("exponent", [-1e6, 1e6])
def test_the_output_is_positive_and_finite_whatever_the_body_says(exponent, rng):
    output = head_with_exponent(exponent, rng)(jnp.array([[[[1e-4, 0, 0], [1, 0, 1]]]]))
    assert np.all((output > 0) & np.isfinite(output))


CAMERA = Simulator.of(wavelength_range(400, 700, 10)).matrix


@pytest.fixture
def body(rng):
    """Random, so its spectra have the wrong level and are often negative."""
    return PixelNetwork(3, 31, Architecture(8), Compute(), rng)


@pytest.fixture
def rgb(rng):
    """The colours of jagged spectra from very dark to bright, and black."""
    values = rng.random((1, 20, 20, 31)) ** 4 * 10 ** rng.uniform(-3, 0.5, (1, 20, 20, 1))
    values[0, 0, 0] = 0
    return jnp.asarray(values @ CAMERA, jnp.float32)


@pytest.mark.parametrize("factor", [2, 0.37])
@pytest.mark.parametrize("projected", [False, True])
def test_an_equivariant_network_follows_exposure(factor, projected, body, rgb):
    network = Projected(Equivariant(body), CAMERA) if projected else Equivariant(body)
    assert not np.allclose(body(factor * rgb), factor * body(rgb), atol=1e-2)
    difference = np.abs(network(factor * rgb) - factor * network(rgb)).max(-1)
    assert np.all(difference <= 1e-5 * np.abs(factor * network(rgb)).max(-1))


def test_projected_spectra_give_the_input_even_when_clipped_at_zero(body, rgb):
    spectra = np.maximum(np.asarray(Projected(Equivariant(body), CAMERA)(rgb)), 0)
    np.testing.assert_allclose(spectra @ CAMERA, rgb, rtol=1e-4)


def test_projection_reaches_every_possible_colour_and_stays_tame_beyond(body):
    rgb = jnp.asarray(np.indices((6, 6, 6)).reshape(3, 1, 6, 36).transpose(1, 2, 3, 0) + 0.5) / 255
    spectra = np.asarray(Projected(body, CAMERA)(rgb)).reshape(-1, 31)
    colours = np.asarray(rgb, float).reshape(-1, 3)
    possible = np.array([nnls(CAMERA.T, colour)[1] < 1e-9 for colour in colours])
    assert 0.3 < possible.mean() < 0.9
    np.testing.assert_allclose(spectra.clip(0)[possible] @ CAMERA, colours[possible], atol=1e-6)
    assert np.abs(spectra @ CAMERA - colours).max() < colours.max()


def test_projection_leaves_a_spectrum_that_already_fits(body):
    body.output.zeroed().bias = parameter(spectrum := np.linspace(0.1, 0.6, 31))
    rgb = jnp.asarray(spectrum @ CAMERA, jnp.float32).reshape(1, 1, 1, 3)
    np.testing.assert_allclose(Projected(body, CAMERA)(rgb)[0, 0, 0], spectrum, rtol=1e-5)


def test_black_has_a_finite_gradient(body, rgb):
    network = Projected(Equivariant(body), CAMERA)
    gradient = jax.jit(jax.grad(lambda network: network(rgb).sum()))(network)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
