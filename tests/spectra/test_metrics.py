import jax.numpy as jnp
import numpy as np
import pytest
from skimage import metrics as skimage

from jaxspec.spectra import metrics


def test_psnr_ssim_and_rmse_match_scikit_image(rng):
    truth = 2 * rng.random((17, 23, 4))
    guess = truth + rng.normal(0, 0.4, truth.shape)
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    ssim = skimage.structural_similarity(truth, guess, data_range=2, channel_axis=-1, **wang)
    assert metrics.ssim(guess, truth, 2.0) == pytest.approx(ssim)
    psnr = skimage.peak_signal_noise_ratio(truth, guess, data_range=2)
    assert metrics.psnr(guess, truth, 2.0) == pytest.approx(psnr)
    assert metrics.rmse(guess, truth) ** 2 == pytest.approx(
        skimage.mean_squared_error(truth, guess)
    )


@pytest.mark.parametrize("xp", [np, jnp])
def test_mrae_leaves_out_zeros_unless_it_has_a_floor(xp):
    truth, guess = xp.array([0.5, 0.2, 0.0]), xp.array([0.6, 0.1, 0.3])
    assert metrics.mrae(guess, truth) == pytest.approx((0.2 + 0.5) / 2)
    assert metrics.mrae(guess, truth, floor=0.25) == pytest.approx((0.2 + 0.4 + 1.2) / 3)


def test_sam_is_in_degrees_and_skips_black():
    truth = np.array([[1.0, 0], [2, 2], [0, 0], [1, 0]])
    guess = np.array([[3.0, 3], [1, 1], [1, 0], [0, 0]])
    assert metrics.sam(guess, truth) == pytest.approx((45 + 0 + 90) / 3, abs=1e-5)


@pytest.mark.parametrize("metric", [metrics.mrae, metrics.mse, metrics.sam])
def test_shapes_are_not_broadcast(metric):
    with pytest.raises(AssertionError):
        metric(np.ones((4, 3)), np.ones((1, 3)))
