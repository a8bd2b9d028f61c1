"""The spectra that could have given a reading: the prior, conditioned through a camera."""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.regression.kernel import matern, squared_distances
from jaxspec.regression.prior import Prior, shipped_prior
from jaxspec.regression.readings import Examples, encode, root
from jaxspec.regression.response import Response, fit_response, noise_scale
from jaxspec.spectra.arrays import AnyArray

# No reading is surer than this variance, which keeps exact and repeated channels invertible.
_LEAST_NOISE = 1e-7
# Of the kernel by which the examples adapt the prior. It is broad, so a few hundred are enough.
_LENGTH, _RIDGE, _MOST_SAMPLES = 1.0, 0.5, 500
_DARKEST = 1e-3

_Readings = Float[AnyArray, "samples channels"]


@dataclass(frozen=True)
class Posterior:
    """A mixture of Wiener estimates, each weighted by how well its component explains a reading.

    For component k the whitened reading is ``z = x @ whitening[:, k] - offsets[:, k]``, and the
    estimate is ``means[k] + z @ gains[:, k]``, where the rows of ``gains[:, k]`` are orthogonal.
    """

    log_weights: Float[np.ndarray, " components"]
    whitening: Float[np.ndarray, "channels components channels"]
    offsets: Float[np.ndarray, "channels components"]
    means: Float[np.ndarray, "components bands"]
    gains: Float[np.ndarray, "channels components bands"]
    variances: Float[np.ndarray, "components bands"]
    """What a reading leaves open within each component: the spread of its metamers."""

    @classmethod
    def of(cls, prior: Prior, camera: Response) -> "Posterior":
        """Condition a prior on a camera that has the same bands."""
        expected = camera(prior.means)
        seen = prior.factors @ (prior.basis @ camera.matrix)
        noise = noise_scale(expected)[..., None] ** 2 * camera.noise[None]
        lower = np.linalg.cholesky(
            seen.mT @ seen + noise + _LEAST_NOISE * np.eye(len(noise[0]))[None]
        )
        whitening = np.linalg.inv(lower)
        gains = whitening @ seen.mT @ prior.factors @ prior.basis
        # Any turn of z is as white. This one makes the length of an estimate a sum of squares.
        turn = np.linalg.eigh(gains @ gains.mT).eigenvectors.mT
        whitening, gains = turn @ whitening, turn @ gains
        variances = np.stack([((one @ prior.basis) ** 2).sum(0) for one in prior.factors])
        return cls(
            log_weights=np.log(prior.weights) - np.log(lower.diagonal(0, 1, 2)).sum(1),
            whitening=np.ascontiguousarray(whitening.swapaxes(0, 1)),
            offsets=np.einsum("kzx,kx->zk", whitening, expected),
            means=prior.means,
            gains=np.ascontiguousarray(gains.swapaxes(0, 1)),
            variances=(variances - (gains**2).sum(1)).clip(0),
        )

    def __call__(self, x: _Readings) -> Float[AnyArray, "samples bands"]:
        return self.moments(x)[0]

    def moments(
        self, x: _Readings
    ) -> tuple[Float[AnyArray, "samples bands"], Float[AnyArray, " samples"]]:
        """Return the mean spectrum, and the variance about it as a mean over the bands."""
        xp = x.__array_namespace__()

        def narrow(values: AnyArray) -> AnyArray:
            # Compiled code is for many pixels, and nothing here needs float64.
            return values.astype(np.float32) if isinstance(x, jax.Array) else values

        pairs = zip(narrow(self.whitening), narrow(self.offsets), strict=True)
        whitened = [narrow(x) @ rows.T - offsets[None] for rows, offsets in pairs]
        logits = narrow(self.log_weights)[None] - 0.5 * sum(z**2 for z in whitened)
        shares = xp.exp(logits - logits.max(1, keepdims=True))
        shares = shares / shares.sum(1, keepdims=True)
        mean = shares @ narrow(self.means)
        squares = narrow((self.variances + self.means**2).mean(1))[None]
        for z, gain in zip(whitened, self.gains, strict=True):
            mean = mean + (shares * z) @ narrow(gain)
            linear, square = narrow(np.mean([2 * gain * self.means, gain**2], 2))
            squares = squares + z * (linear[None] + z * square[None])
        return mean, ((shares * squares).sum(1) - (mean**2).mean(1)).clip(0)

    def band_variances(self) -> Float[np.ndarray, " bands"]:
        """Return the usual variance of metamers at each band."""
        # The whitening's determinant is the part of a log weight that is not the prior's.
        weights = np.exp(self.log_weights - np.linalg.slogdet(self.whitening.swapaxes(0, 1))[1])
        return weights @ self.variances


def fit_posterior(examples: Examples) -> Posterior:
    """Infer the camera from the examples, and condition the shipped prior on it."""
    if examples.wavelengths is None:
        raise InputError("the method prior needs the wavelengths of its examples")
    distinct = examples.distinct()
    camera = fit_response(distinct.x, distinct.y, examples.wavelengths)
    posterior = Posterior.of(shipped_prior().at(examples.wavelengths), camera)
    part = distinct.rows(np.random.default_rng(0).permutation(len(distinct.x))[:_MOST_SAMPLES])
    return _adapted(posterior, camera, part)


def metamer_variance(examples: Examples) -> float:
    """Return the mean variance that the examples' camera would leave open if it had no noise."""
    assert examples.wavelengths is not None
    camera = fit_response(examples.x, examples.y, examples.wavelengths)
    exact = replace(camera, noise=np.zeros_like(camera.noise))
    return float(
        Posterior.of(shipped_prior().at(examples.wavelengths), exact).band_variances().mean()
    )


def _adapted(posterior: Posterior, camera: Response, examples: Examples) -> Posterior:
    """Move each component by the errors on examples of its colour, as kernel regression finds them.

    So what the examples share, such as their instrument or their white pigment, reaches the rest.
    """
    known = np.asarray(encode(examples.x))

    def similarity(readings: np.ndarray) -> AnyArray:
        return matern(squared_distances(encode(readings.clip(0)), known), _LENGTH)

    errors = root(examples.y) - root(posterior(examples.x).clip(_DARKEST))
    coefficients = np.linalg.solve(similarity(examples.x) + _RIDGE * np.eye(len(known)), errors)
    roots = (
        root(posterior.means.clip(_DARKEST)) + similarity(camera(posterior.means)) @ coefficients
    )
    return replace(posterior, means=np.asarray(roots.clip(0) ** 2))
