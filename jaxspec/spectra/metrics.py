"""Errors between true and predicted spectra. Bands are the last axis.

All but `ssim` compute with the library of their arguments, NumPy or JAX, so that
training and scoring share one formula.
"""

from typing import TypeVar

import chex
import cv2
import numpy as np
from jaxtyping import Array, Float

from jaxspec.spectra.arrays import AnyArray

Values = TypeVar("Values", bound=Float[np.ndarray, "... bands"] | Float[Array, "... bands"])
Scalar = Float[Array, ""] | np.floating

SSIM_WINDOW = 11


def mrae(prediction: Values, truth: Values, floor: float = 0.0) -> Scalar:
    """Return the mean of ``|prediction - truth| / max(truth, floor)`` (DRN-DA's Eq. 19).

    Elements whose denominator is not positive are left out; a positive floor keeps them all.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.
        floor: The least denominator.

    Returns:
        A scalar; 0.1 is an error of 10 %.

    Example:
        >>> float(api.mrae(np.array([0.3, 0.5]), np.array([0.2, 0.5])).round(6))
        0.25
    """
    chex.assert_equal_shape([truth, prediction])
    xp = truth.__array_namespace__()
    denominator = xp.maximum(truth, floor)
    counted = denominator > 0
    return xp.mean(xp.abs(prediction - truth) / xp.where(counted, denominator, 1), where=counted)


def mse(prediction: Values, truth: Values) -> Scalar:
    """Return the mean squared error over all samples and bands (the chip study's Eq. 1).

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.

    Returns:
        A scalar, in the square of their unit.

    Example:
        >>> float(api.mse(np.array([0.5, 0.5]), np.array([0.0, 1.0])))
        0.25
    """
    chex.assert_equal_shape([truth, prediction])
    return ((prediction - truth) ** 2).mean()


def rmse(prediction: Values, truth: Values) -> Scalar:
    """Return the root of `mse`.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.

    Returns:
        A scalar, in their unit.

    Example:
        >>> float(api.rmse(np.array([0.5, 0.5]), np.array([0.0, 1.0])))
        0.5
    """
    return mse(prediction, truth) ** 0.5


def psnr(prediction: Values, truth: Values, peak: float = 1.0) -> Scalar:
    """Return ``10 log10(peak^2 / mse)`` in dB.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.
        peak: The range of the values.

    Returns:
        A scalar, in dB.

    Example:
        >>> float(api.psnr(np.array([0.1, 0.1]), np.zeros(2)).round(6))
        20.0
    """
    return decibels(mse(prediction, truth), peak)


def decibels(squared_error: Scalar, peak: float) -> Scalar:
    """Return the PSNR of a mean squared error."""
    return 10 * squared_error.__array_namespace__().log10(peak**2 / squared_error)


def sam(prediction: Values, truth: Values) -> Scalar:
    """Return the mean angle between spectra in degrees.

    Where the truth is all zero it has no direction and is left out. An all-zero prediction of
    anything else counts as 90 degrees.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.

    Returns:
        A scalar, from 0 to 180.

    Example:
        >>> float(api.sam(np.array([[1.0, 1.0]]), np.array([[1.0, 0.0]])).round(6))
        45.0
    """
    chex.assert_equal_shape([truth, prediction])
    xp = truth.__array_namespace__()
    length = xp.linalg.norm(truth, axis=-1)
    lengths = length * xp.linalg.norm(prediction, axis=-1)
    cosine = xp.sum(truth * prediction, axis=-1) / xp.where(lengths > 0, lengths, 1)
    return xp.mean(xp.degrees(xp.arccos(xp.clip(cosine, -1, 1))), where=length > 0)


def gfc(
    prediction: Float[AnyArray, "*#samples bands"], truth: Float[AnyArray, "*#samples bands"]
) -> Float[AnyArray, "*samples"]:
    """Return each pair's goodness-of-fit coefficient: their cosine, or 0 if either is all zero.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.

    Returns:
        A value from 0 to 1 for each spectrum.

    Example:
        >>> api.gfc(np.array([[0.6, 0.8]]), np.array([[1.0, 0.0]]))
        array([0.6])
    """
    xp = truth.__array_namespace__()
    lengths = xp.linalg.norm(truth, axis=-1) * xp.linalg.norm(prediction, axis=-1)
    return abs((truth * prediction).sum(-1)) / xp.where(lengths > 0, lengths, 1)


def ssim(
    prediction: Float[np.ndarray, "height width bands"],
    truth: Float[np.ndarray, "height width bands"],
    peak: float = 1.0,
) -> float:
    """Return the structural similarity of Wang et al. (2004), averaged over bands.

    The window is their 11x11 Gaussian with sigma 1.5, at every position where it fits.

    Args:
        prediction: The estimated spectra, with the bands last.
        truth: The measured ones, of the same shape.
        peak: The range of the values.

    Returns:
        A number, which is 1 for equal cubes.

    Example:
        >>> cube = np.random.default_rng(0).random((16, 16, 4))
        >>> round(api.ssim(cube, cube), 6)
        1.0
    """
    radius = SSIM_WINDOW // 2
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2

    def local_mean(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(image, (SSIM_WINDOW,) * 2, 1.5)[radius:-radius, radius:-radius]

    def of_band(band: int) -> float:
        x, y = (cube[..., band].astype(np.float64, order="C") for cube in (truth, prediction))
        mx, my = local_mean(x), local_mean(y)
        variances = local_mean(x * x + y * y) - mx**2 - my**2
        covariance = local_mean(x * y) - mx * my
        luminance = (2 * mx * my + c1) / (mx**2 + my**2 + c1)
        return np.mean(luminance * (2 * covariance + c2) / (variances + c2))

    return float(np.mean([of_band(band) for band in range(truth.shape[-1])]))
