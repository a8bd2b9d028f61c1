import io

import numpy as np
import pytest
from PIL import Image

from jaxspec.io.cameras import load_camera
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import wavelength_range
from jaxspec.spectra.recipes import ARAD_1K, REAL_WORLD, Simulator, readings

VISIBLE = wavelength_range(400, 700, 10)
REDDISH = np.broadcast_to(np.linspace(0.05, 0.4, 31), (120, 160, 31))


def test_clean_rgb_follows_the_challenges_own_curves(real_data, rng):
    path = real_data / "ntire2020/cie_1964_w_gain.npz"
    filters = np.load(path)["filters"]
    np.testing.assert_allclose(256 * Simulator.of(VISIBLE).matrix, filters, atol=2e-3)
    values = rng.random((20, 20, 1)) + 0.2 * rng.random((20, 20, 31))
    expected = np.trunc(255 * np.clip(values @ filters / 256, 0, 1))
    assert np.mean(Simulator.of(VISIBLE)(values, rng) == expected) > 0.99
    assert np.all(Simulator.of(VISIBLE, camera=load_camera(path))(values, rng) == expected)


def test_clean_rgb_truncates_and_clips(rng):
    greys = np.array([0.0, 0.5, 1.0, 3.0])[None, :, None] * np.ones(31)
    assert Simulator.of(VISIBLE)(greys, rng)[0, :, 1].tolist() == [0, 127, 254, 255]


def test_the_real_world_has_the_toolkits_level_and_noise(rng):
    simulator = Simulator.of(VISIBLE, REAL_WORLD, jpeg=0)
    assert simulator.matrix.sum(0) * 255 * 256 == pytest.approx([65535] * 3)
    linear, image = REDDISH[0, 0] @ simulator.matrix, readings(simulator(REDDISH, rng))
    np.testing.assert_allclose(image.mean((0, 1)), linear, rtol=3e-3)
    # Where the mosaic has red, that channel is not interpolated.
    electrons = 5000 * linear[0] / linear[1]
    expected = linear[0] * np.sqrt(electrons + 100**2) / electrons
    assert image[2:-2:2, 2:-2:2, 0].std() == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("light", [0.2, 1.0])
def test_arad_1k_exposes_to_mid_grey_after_shot_noise(light, rng):
    simulator = Simulator.of(VISIBLE, ARAD_1K, jpeg=0)
    green = readings(image := simulator(light * REDDISH, rng))[..., 1]
    assert readings(image).mean() == pytest.approx(0.18, rel=3e-3)
    electrons = 750 * light * REDDISH[0, 0] @ simulator.matrix[:, 1]
    assert green.std() / green.mean() == pytest.approx(electrons**-0.5, rel=0.03)


def test_a_part_is_exposed_as_its_whole_scene(rng):
    image = Simulator.of(VISIBLE, ARAD_1K)(REDDISH, rng, mean=2 * REDDISH[0, 0])
    assert readings(image).mean() == pytest.approx(0.09, rel=0.02)


@pytest.mark.parametrize(("recipe", "quality"), [(REAL_WORLD, 80), (ARAD_1K, 70)])
def test_jpeg_is_that_of_another_library(recipe, quality):
    simulator = Simulator.of(VISIBLE, recipe)
    plain = simulator.uncompressed(REDDISH, np.random.default_rng(0))
    Image.fromarray(plain).save(file := io.BytesIO(), "JPEG", quality=quality)
    ours = simulator(REDDISH, np.random.default_rng(0))
    assert np.abs(ours - np.asarray(Image.open(file), int)).mean() < 0.1


def test_a_light_and_noise(rng):
    camera, light = colour_tables.camera("nikon_5100"), colour_tables.illuminant("A")
    curves = camera.resample(VISIBLE).values * light.resample(VISIBLE).values
    image = readings(Simulator.of(VISIBLE, camera=camera, light=light, noise=0.02)(REDDISH, rng))
    expected = curves @ REDDISH[0, 0] / curves.sum(1) * 255 / 256
    np.testing.assert_allclose(image.mean((0, 1)), expected, atol=5e-4)
    np.testing.assert_allclose(image.std((0, 1)), 0.02, rtol=0.02)
