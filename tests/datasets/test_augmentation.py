import numpy as np
import pytest

from jaxspec.datasets.augmentation import Augmentation
from jaxspec.datasets.patches import PatchSampler, sample_pixels
from jaxspec.datasets.simulated import fit_simulator
from jaxspec.spectra.recipes import Simulator
from tests.builders import WAVELENGTHS, synthetic_splits

CAMERA = Simulator.of(WAVELENGTHS)


@pytest.fixture(scope="module")
def scenes():
    return synthetic_splits(WAVELENGTHS)["train"]


def batch(scenes, size, **settings):
    settings = {"exposure": 0.0, "cameras": (), "noise": 0.0} | settings
    augment = Augmentation.of(settings, CAMERA, WAVELENGTHS)
    return PatchSampler(scenes, 64, size, 0, True, augment).batch(3)


@pytest.mark.parametrize("size", [1, 8])
def test_exposure_scales_the_image_and_the_cube_together(size, scenes):
    (rgb, cubes), (_, plain) = batch(scenes, size, exposure=1.0), batch(scenes, size)
    np.testing.assert_allclose(rgb, np.minimum(cubes @ CAMERA.matrix, 1), atol=0.501 / 255)
    factors = np.log2(cubes / plain)
    assert np.ptp(factors, axis=(1, 2, 3)).max() < 1e-5
    assert -1 <= factors.min() < -0.5
    assert 0.5 < factors.max() <= 1


def test_cameras_and_noise_change_the_image_alone(scenes):
    rgb, cubes = batch(scenes, 8, cameras=("nikon_5100",))
    own = np.abs(rgb - cubes @ CAMERA.matrix).max((1, 2, 3)) < 0.501 / 255
    assert 0.3 < own.mean() < 0.7
    rgb, cubes = batch(scenes, 8, noise=0.02)
    deviations = (rgb - cubes @ CAMERA.matrix).std((1, 2, 3))
    assert deviations.min() < 0.004
    assert 0.016 < deviations.max() < 0.024


def test_a_linear_camera_is_found_from_its_images_and_no_other_is(scenes, rng):
    rgb, spectra = sample_pixels(scenes, 5000, 0)
    np.testing.assert_allclose(fit_simulator(rgb, spectra).matrix, CAMERA.matrix, atol=5e-3)
    assert fit_simulator(rgb ** (1 / 2.2), spectra) is None
    assert fit_simulator(rgb * rng.uniform(0.5, 1, (len(rgb), 1)), spectra) is None
