import numpy as np
import pytest
import rawpy

from jaxspec.io.photographs import read_photograph
from jaxspec.io.raw import _saturation
from tests import photographs as simulated


def shoot(path, lightest, saturation, noise):
    """Grey steps under a warm lamp, with shot noise of this share at full scale."""
    steps = np.linspace(0.1, lightest, 8).repeat(40)[None, :, None] * np.array([1, 0.93, 0.5])
    linear = np.broadcast_to(steps, (200, 320, 3))
    noisy = linear + noise * np.sqrt(linear) * np.random.default_rng(0).normal(size=linear.shape)
    return read_photograph(simulated.save_dng(path, np.minimum(noisy, saturation), 0.1))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("saturation", [0.74, 0.85, 0.96])
def test_saturation_below_the_stated_white_counts_as_clipping(saturation, noise, tmp_path):
    photo = shoot(tmp_path / "a.dng", 1.2, saturation, noise)
    np.testing.assert_allclose(photo.saturates_at, [saturation, saturation, 1], atol=0.002)
    clipped = photo.clips(photo.pixels[100, [20, 300]] / 65535)
    assert clipped.tolist() == [[False, False, False], [True, True, False]]


def test_a_ceiling_that_differs_a_little_between_columns_is_found(rng, tmp_path):
    photo = shoot(tmp_path / "a.dng", 1.2, rng.normal(0.6, 0.0015, (320, 1)), 0.01)
    np.testing.assert_allclose(photo.saturates_at[:2], 0.6, atol=0.002)


@pytest.mark.parametrize("noise", [0, 0.004, 0.01])
def test_a_light_patch_is_no_saturation(noise, tmp_path):
    assert shoot(tmp_path / "a.dng", 0.85, 1, noise).saturates_at == (1, 1, 1)


def test_saturation_is_found_in_a_real_sensors_counts(real_data):
    with rawpy.imread(str(real_data / "charts/passport.dng")) as raw:
        assert min(_saturation(raw)) > 0.95
        counts, black = raw.raw_image, raw.black_level_per_channel[0]
        # Exposed until a twentieth of the sites stop at 85 % of the range.
        level = black + 0.85 * (raw.white_level - black)
        gain = (level - black) / (np.quantile(counts, 0.95) - black)
        counts[:] = (black + gain * (counts.astype(float) - black)).clip(0, level)
        assert min(_saturation(raw)) == pytest.approx(0.85, abs=0.005)
