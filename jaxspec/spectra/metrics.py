"""Errors between true and predicted spectra. Bands are the last axis.

All but `ssim` compute with the library of their arguments, NumPy or JAX, so that
training and scoring share one formula.
"""

from typing import TypeVar

import chex
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import gaussian_filter

from jaxspec.spectra.arrays import AnyArray

Values = TypeVar("Values", bound=Float[np.ndarray, "... bands"] | Float[Array, "... bands"])
Scalar = Float[Array, ""] | np.floating

SSIM_WINDOW = 11


def mrae(truth: Values, prediction: Values, floor: float = 0.0) -> Scalar:
    """Return the mean of ``|prediction - truth| / max(truth, floor)`` (DRN-DA's Eq. 19).

    Elements whose denominator is not positive are left out; a positive floor keeps them all.
    """
    chex.assert_equal_shape([truth, prediction])
    xp = truth.__array_namespace__()
    denominator = xp.maximum(truth, floor)
    counted = denominator > 0
    return xp.mean(xp.abs(prediction - truth) / xp.where(counted, denominator, 1), where=counted)


def mse(truth: Values, prediction: Values) -> Scalar:
    """Return the mean squared error over all samples and bands (the chip study's Eq. 1)."""
    chex.assert_equal_shape([truth, prediction])
    return ((prediction - truth) ** 2).mean()


def rmse(truth: Values, prediction: Values) -> Scalar:
    """Return the root of `mse`."""
    return mse(truth, prediction) ** 0.5


def psnr(truth: Values, prediction: Values, peak: float) -> Scalar:
    """Return ``10 log10(peak^2 / mse)`` in dB."""
    return 10 * truth.__array_namespace__().log10(peak**2 / mse(truth, prediction))


def sam(truth: Values, prediction: Values) -> Scalar:
    """Return the mean angle between spectra in degrees.

    Where the truth is all zero it has no direction and is left out. An all-zero prediction of
    anything else counts as 90 degrees.
    """
    chex.assert_equal_shape([truth, prediction])
    xp = truth.__array_namespace__()
    length = xp.linalg.norm(truth, axis=-1)
    lengths = length * xp.linalg.norm(prediction, axis=-1)
    cosine = xp.sum(truth * prediction, axis=-1) / xp.where(lengths > 0, lengths, 1)
    return xp.mean(xp.degrees(xp.arccos(xp.clip(cosine, -1, 1))), where=length > 0)


def gfc(
    truth: Float[AnyArray, "*#samples bands"], prediction: Float[AnyArray, "*#samples bands"]
) -> Float[AnyArray, "*samples"]:
    """Return each pair's goodness-of-fit coefficient: their cosine, or 0 if either is all zero."""
    xp = truth.__array_namespace__()
    lengths = xp.linalg.norm(truth, axis=-1) * xp.linalg.norm(prediction, axis=-1)
    return abs((truth * prediction).sum(-1)) / xp.where(lengths > 0, lengths, 1)


def ssim(
    truth: Float[np.ndarray, "height width bands"],
    prediction: Float[np.ndarray, "height width bands"],
    peak: float,
) -> float:
    """Return the structural similarity of Wang et al. (2004), averaged over bands.

    The window is their 11x11 Gaussian with sigma 1.5, at every position where it fits.
    """
    radius = SSIM_WINDOW // 2
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2

    def local_mean(image: np.ndarray) -> np.ndarray:
        return gaussian_filter(image, 1.5, radius=radius)[radius:-radius, radius:-radius]

    def of_band(x: np.ndarray, y: np.ndarray) -> float:
        mx, my = local_mean(x), local_mean(y)
        variances = local_mean(x * x + y * y) - mx**2 - my**2
        covariance = local_mean(x * y) - mx * my
        luminance = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
        return np.mean(luminance * (2 * covariance + c2) / (variances + c2))

    bands = range(truth.shape[-1])
    return float(np.mean([of_band(truth[..., b], prediction[..., b]) for b in bands]))
