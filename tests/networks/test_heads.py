import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy.optimize import nnls

from jaxspec.networks import MLP
from jaxspec.networks.heads import Equivariant, Projected, RatioHead
from jaxspec.networks.layers import parameter
from jaxspec.spectra.containers import wavelength_range
from jaxspec.spectra.recipes import Simulator
from tests.networks.comparing import apply, gaussian_camera


def head_with_exponent(exponent, inputs=3):
    rngs = nnx.Rngs(0)
    head = RatioHead(MLP(inputs + 1, 5, rngs=rngs, channels=4), inputs, 5, rngs=rngs, pixel_width=8)
    head.body.output.bias[...] += exponent
    return head


@pytest.mark.parametrize("inputs", [1, 3, 6])
def test_a_new_ratio_head_gives_the_mean_of_the_readings(inputs, rng):
    image = rng.random((1, 1, 2, inputs), np.float32)
    image[0, 0, 0] = 0
    expected = image.mean(-1, keepdims=True).repeat(5, -1)
    np.testing.assert_allclose(apply(head_with_exponent(0.0, inputs), image), expected, rtol=1e-6)


@pytest.mark.parametrize("exponent", [-1e6, 1e6])
def test_the_output_is_positive_and_finite_whatever_the_body_says(exponent):
    output = head_with_exponent(exponent)(jnp.array([[[[1e-4, 0, 0], [1, 0, 1]]]]))
    assert np.all((output > 0) & np.isfinite(output))


CAMERA = Simulator.of(wavelength_range(400, 700, 10)).matrix


@pytest.fixture
def body():
    """Random, so its spectra have the wrong level and are often negative."""
    return MLP(3, 31, rngs=nnx.Rngs(0), channels=8)


def readings_of(camera, rng):
    """Those of jagged spectra from very dark to bright, and black."""
    values = rng.random((1, 20, 20, 31)) ** 4 * 10 ** rng.uniform(-3, 0.5, (1, 20, 20, 1))
    values[0, 0, 0] = 0
    return jnp.asarray(values @ camera, jnp.float32)


@pytest.fixture
def rgb(rng):
    return readings_of(CAMERA, rng)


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
    spectrum = np.linspace(0.1, 0.6, 31)
    body.zero_output()
    body.output.bias = parameter(spectrum)
    rgb = jnp.asarray(spectrum @ CAMERA, jnp.float32).reshape(1, 1, 1, 3)
    np.testing.assert_allclose(Projected(body, CAMERA)(rgb)[0, 0, 0], spectrum, rtol=1e-5)


def test_black_has_a_finite_gradient(body, rgb):
    network = Projected(Equivariant(body), CAMERA)
    gradient = jax.jit(jax.grad(lambda network: network(rgb).sum()))(network)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


OTHER_CAMERAS = {
    "1": gaussian_camera(1),
    "2": gaussian_camera(2),
    "4": gaussian_camera(4),
    "6": gaussian_camera(6),
    "6, in counts": 4095 * gaussian_camera(6),
    "6, filtered RGB": np.hstack([CAMERA, CAMERA * np.linspace(0.2, 1, 31)[:, None]]),
    "6, RGB twice": np.hstack([CAMERA, CAMERA]),
    "12": gaussian_camera(12, width=0.04),
}


@pytest.mark.parametrize("name", OTHER_CAMERAS)
def test_projection_takes_any_number_of_channels(name, rng):
    camera = OTHER_CAMERAS[name]
    inputs = camera.shape[1]
    network = Projected(Equivariant(MLP(inputs, 31, rngs=nnx.Rngs(0), channels=8)), camera)

    image = np.asarray(readings_of(camera, rng))
    errors = np.asarray(apply(network, image)).clip(0) @ camera - image
    assert np.all(np.abs(errors).max(-1) <= 1e-4 * image.max(-1))

    # With many channels, no spectrum has most of these colours.
    image = rng.random(image.shape, np.float32)
    errors = np.asarray(apply(network, image)).clip(0) @ camera - image
    errors_of_grey = image - image.mean(-1, keepdims=True) * camera.sum(0) / camera.sum(0).mean()
    assert np.all(np.linalg.norm(errors, axis=-1) <= np.linalg.norm(errors_of_grey, axis=-1) + 1e-4)


def test_projection_through_six_channels_keeps_what_fits_and_can_be_trained(rng):
    camera = gaussian_camera(6)
    body = MLP(6, 31, rngs=nnx.Rngs(0), channels=8)
    network = Projected(body, camera)
    gradient = jax.jit(jax.grad(lambda network, image: network(image).sum()))
    leaves = jax.tree.leaves(gradient(network, readings_of(camera, rng)))
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in leaves)

    spectrum = np.linspace(0.1, 0.6, 31)
    body.zero_output()
    body.output.bias = parameter(spectrum)
    image = jnp.asarray(spectrum @ camera, jnp.float32).reshape(1, 1, 1, 6)
    np.testing.assert_allclose(apply(network, image)[0, 0, 0], spectrum, rtol=1e-4)
