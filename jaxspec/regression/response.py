"""A camera's spectral response under its light, inferred from readings of known spectra."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxspec.spectra.containers import Wavelengths

# In nm, over which a response is smooth: a narrow filter's, and a colour camera's.
_SMOOTHNESS = (12.0, 30.0)
_RIDGES = np.geomspace(1e-6, 1, 19)
# The likely size of the reading of black, as from flare, where white is 1.
_FLARE = 0.01
_NOISE_FLOOR = 0.1
# Few samples cannot show all the correlations of many channels' errors.
_INDEPENDENT_NOISE = 0.2


@dataclass(frozen=True)
class Response:
    """Linear readings are ``spectra @ matrix + black``, with Gaussian errors."""

    matrix: Float[np.ndarray, "bands channels"]
    black: Float[np.ndarray, " channels"]
    noise: Float[np.ndarray, "channels channels"]
    """The covariance of the errors, once they are divided by `noise_scale`."""

    def __call__(
        self, spectra: Float[np.ndarray, "samples bands"]
    ) -> Float[np.ndarray, "samples channels"]:
        return spectra @ self.matrix + self.black


def noise_scale(readings: Float[np.ndarray, "samples _"]) -> Float[np.ndarray, "samples 1"]:
    """Return what errors are proportional to. Those of light and rendering grow with the level."""
    return readings.mean(1, keepdims=True).clip(0) + _NOISE_FLOOR


def smooth_curves(wavelengths: Wavelengths, smoothness: float) -> Float[np.ndarray, "bands curves"]:
    """Return bell curves, whose random sums are a Gaussian process of that length in nm."""
    centres = np.arange(wavelengths[0] - smoothness, wavelengths[-1] + smoothness, smoothness / 2)
    curves = np.exp(-(((wavelengths[:, None] - centres) / smoothness) ** 2))
    widths = np.gradient(wavelengths) if len(wavelengths) > 1 else np.ones(1)
    return curves * (widths / widths.sum())[:, None]


def fit_response(
    readings: Float[np.ndarray, "samples channels"],
    spectra: Float[np.ndarray, "samples bands"],
    wavelengths: Wavelengths,
    clipped: Bool[np.ndarray, "samples channels"] | None = None,
) -> Response:
    """Fit each channel by ridge regression on smooth curves, to the samples that it did not clip.

    The smoothness and the ridge are those of the greatest marginal likelihood. The noise is that
    of the leave-one-out errors, and so includes what the samples leave open about the curves.
    """
    scale = noise_scale(readings)
    bases = [smooth_curves(wavelengths, smoothness) for smoothness in _SMOOTHNESS]
    designs = [np.column_stack([spectra @ one, np.full(len(spectra), _FLARE)]) for one in bases]
    curves, blacks, errors = [], [], np.zeros(readings.shape)
    for channel, values in enumerate((readings / scale).T):
        rows = np.full(len(values), True) if clipped is None else ~clipped[:, channel]
        fits = [_likeliest_ridge((design / scale)[rows], values[rows]) for design in designs]
        best = np.argmin([cost for cost, _, _ in fits])
        _, coefficients, errors[rows, channel] = fits[best]
        curves.append(bases[best] @ coefficients[:-1])
        blacks.append(_FLARE * coefficients[-1])
    noise = errors.T @ errors / len(errors)
    noise += _INDEPENDENT_NOISE * (np.diag(noise.diagonal()) - noise)
    return Response(np.stack(curves, 1), np.array(blacks), noise)


def _likeliest_ridge(a: np.ndarray, b: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return -2 log likelihood less a constant, the coefficients and the leave-one-out errors."""
    u, singular, vt = np.linalg.svd(a, full_matrices=False)
    projected, ratios = u.T @ b, singular**2 / _RIDGES[:, None]
    unexplained = b @ b - (ratios / (1 + ratios)) @ projected**2
    costs = len(b) * np.log(unexplained.clip(1e-18)) + np.log1p(ratios).sum(1)
    gain = singular / (singular**2 + _RIDGES[costs.argmin()])
    coefficients, leverage = vt.T @ (gain * projected), u**2 @ (gain * singular)
    return float(costs.min()), coefficients, (b - a @ coefficients) / (1 - leverage)
