import numpy as np
import pytest
from scipy.stats import multivariate_normal

from jaxspec.io.cameras import load_camera
from jaxspec.regression.posterior import Posterior, fit_posterior
from jaxspec.regression.prior import shipped_prior
from jaxspec.regression.readings import Examples
from jaxspec.regression.response import Response, fit_response
from jaxspec.spectra.containers import wavelength_range
from jaxspec.spectra.simulation import response
from tests import photographs as simulated
from tests.photographs import BANDS


def covariances(prior):
    roots = prior.factors @ prior.basis
    return roots.mT @ roots


@pytest.mark.parametrize("channels", [1, 3, 6])
def test_the_moments_are_those_of_a_conditioned_mixture(channels):
    prior, matrix = shipped_prior().at(BANDS), response(simulated.filter_camera(channels), BANDS)
    camera = Response(matrix, np.full(channels, 0.01), 1e-3 * np.eye(channels))
    x = camera(simulated.classic().values)
    weights, means, squares = [], [], []
    for weight, mean, covariance in zip(
        prior.weights, prior.means, covariances(prior), strict=True
    ):
        expected = mean @ matrix + 0.01
        noise = (expected.mean() + 0.1) ** 2 * camera.noise + 1e-7 * np.eye(channels)
        spread = matrix.T @ covariance @ matrix + noise
        gain = covariance @ matrix @ np.linalg.inv(spread)
        weights.append(weight * multivariate_normal(expected, spread).pdf(x))
        means.append(mean + (x - expected) @ gain.T)
        squares.append(np.diag(covariance - gain @ matrix.T @ covariance) + means[-1] ** 2)
    shares = (np.array(weights) / np.sum(weights, 0))[..., None]
    mean = np.sum(shares * means, 0)
    found_mean, found_variance = Posterior.of(prior, camera).moments(x)
    np.testing.assert_allclose(found_mean, mean, atol=1e-9)
    np.testing.assert_allclose(
        found_variance, (np.sum(shares * squares, 0) - mean**2).mean(1), 1e-6
    )


def test_beyond_its_bands_the_prior_holds_its_ends_and_grows_less_sure():
    prior = shipped_prior().at(wavelength_range(780, 1000, 110))
    np.testing.assert_allclose(prior.means, shipped_prior().means[:, [-1, -1, -1]])
    assert np.all(np.diff(covariances(prior).diagonal(0, 1, 2)) > 0.005)


def test_a_chart_shows_its_cameras_response_to_other_spectra_despite_a_clipped_channel():
    matrix, chart = response(load_camera("nikon_5100"), BANDS), simulated.classic().values
    clipped = chart @ matrix > [0.5, 1, 1]
    readings = np.minimum(chart @ matrix, [0.5, 1, 1])
    camera = fit_response(readings, chart, BANDS, clipped)
    assert clipped.sum() > 2
    np.testing.assert_allclose(camera(simulated.library()), simulated.library() @ matrix, atol=0.01)


def test_what_the_examples_share_reaches_other_colours():
    # As if the instrument read the last band, which the camera hardly sees, too low.
    spectra = simulated.library() * np.append(np.ones(len(BANDS) - 1), 0.5)
    x = simulated.linear_image(spectra)
    posterior = fit_posterior(Examples(x[190:214], spectra[190:214], np.arange(24), BANDS))
    assert posterior(x)[:, -1].mean() == pytest.approx(spectra[:, -1].mean(), rel=0.2)
