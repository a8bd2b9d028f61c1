"""Heads: wrappers that build facts about light and cameras into any Flax module."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float
from scipy.spatial import ConvexHull

from jaxspec.networks.layers import EXACT
from jaxspec.networks.mlp import MLP
from jaxspec.spectra.arrays import solve_3x3

_Images = Float[Array, "batch height width inputs"]
_Cubes = Float[Array, "batch height width bands"]
_Camera = Float[np.ndarray, "bands inputs"]

# These bring the features of ordinary pixels to about [-1, 1], with brightness the weakest.
_CHROMA_GAIN = 2.0
_BRIGHTNESS_GAIN = 0.15
_TYPICAL_LOG_BRIGHTNESS = -3.0
# Under the logarithms. It is less than any byte stands for.
_LOG_FLOOR = 1e-3
# An unbounded exponent can overflow early in training. e^6 is 400 times the pixel's brightness.
_LARGEST_EXPONENT = 6.0

_MID_GREY = 0.18

_PROJECTION_PASSES = 3
# The least weight of a band, against the pixel's brightness, so that one at 0 can still move.
_LEAST_WEIGHT = 1e-3
# Against the strongest. A band that the camera hardly sees would need enormous values.
_FAINTEST_BAND = 0.04
# Against the largest singular value. A weaker mix of channels holds only their noise.
_FAINTEST_DIRECTION = 1e-3

_INTERIOR_STEPS = 24
_INTERIOR_DAMPING = 1e-5
# The most of its value that a band may lose in one step.
_LARGEST_FALL = 0.9


class RatioHead(nnx.Module):
    """``brightness * exp(body(log chromaticity, log brightness))``, which is never negative.

    The body thus predicts a spectrum's shape, not its level. If it has a ``zero_output`` method,
    that is called, so that training starts from a flat spectrum at each pixel's brightness.

    Args:
        body: A network from ``inputs + 1`` channels to ``bands``.
        inputs: Channels of the image.
        bands: Channels of the result.
        rngs: Its ``params`` stream draws the weights of the `MLP`.
        pixel_width: Neurons in each layer of an `MLP` that sees the features and the body's output,
            and adds to the exponent; 0 for none. It supplies cheaply the non-linear colour map
            that a narrow body is slow to learn.
    """

    def __init__(
        self, body: nnx.Module, inputs: int, bands: int, *, rngs: nnx.Rngs, pixel_width: int
    ) -> None:
        self.body = body
        self.pixel = (
            MLP(inputs + 1 + bands, bands, rngs=rngs, channels=pixel_width) if pixel_width else None
        )
        for network in (self.body, self.pixel):
            if network is not None and hasattr(network, "zero_output"):
                network.zero_output()

    def __call__(self, image: _Images) -> _Cubes:
        image = jnp.maximum(image, 0)
        brightness = image.mean(-1, keepdims=True)
        chroma = _log(image / jnp.where(brightness > 0, brightness, 1))
        level = _log(brightness) - _TYPICAL_LOG_BRIGHTNESS
        features = jnp.concatenate([_CHROMA_GAIN * chroma, _BRIGHTNESS_GAIN * level], -1)
        # A body may answer in bfloat16, whose rounding the exponential would repeat.
        exponent = self.body(features).astype(features.dtype)
        if self.pixel is not None:
            exponent += self.pixel(jnp.concatenate([features, exponent], -1))
        return brightness * jnp.exp(_LARGEST_EXPONENT * jnp.tanh(exponent / _LARGEST_EXPONENT))


def _log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.log(jnp.maximum(x, _LOG_FLOOR))


class Equivariant(nnx.Module):
    """``f(x) = s body(x / s)``, where ``s`` brings each pixel to mid-grey: ``f(kx) = k f(x)``."""

    def __init__(self, body: nnx.Module) -> None:
        self.body = body

    def __call__(self, image: _Images) -> _Cubes:
        scale = jnp.abs(image).mean(-1, keepdims=True) / _MID_GREY
        return scale * self.body(image / jnp.where(scale > 0, scale, 1))


class Projected(nnx.Module):
    """Moves the body's spectra ``s`` to ones that a linear ``camera`` M reads as the input ``x``.

    ``s += W M (M' W M)^-1 (x - M' s)`` with ``W = diag(s)``, so each band moves in proportion to
    its value. Any that turns negative is set to 0 and the step is repeated. What is still
    negative is cured by mixing in as little as will do of a non-negative spectrum of that colour.

    The input's noise is reproduced too, which matters the more, the more alike the channels are.
    """

    def __init__(self, body: nnx.Module, camera: _Camera) -> None:
        self.body = body
        # Tuples, so that training leaves them alone.
        self.camera = tuple(map(tuple, camera.tolist()))

    def __call__(self, image: _Images) -> _Cubes:
        camera = np.array(self.camera)
        basis, to_basis = _orthonormal_basis(camera)
        scale = jnp.abs(image).mean(-1, keepdims=True)
        divisor = jnp.where(scale > 0, scale, 1)
        wanted = _times(image / divisor, to_basis)
        spectra = self.body(image) / divisor
        for _ in range(_PROJECTION_PASSES):
            spectra = jnp.maximum(spectra, 0)
            weights = spectra + _LEAST_WEIGHT
            step = _solve(_weighted_gram(weights, basis), wanted - _times(spectra, basis))
            spectra += weights * _times(step, basis.T)

        # Only for three channels is the hull of the spectral locus small enough to search.
        find_fallback = _locus_spectrum if camera.shape[1] == 3 else _interior_spectrum
        fallback = find_fallback(image / divisor, camera)
        negative = spectra < 0
        needed = jnp.where(negative, spectra, 0) / jnp.where(negative, spectra - fallback, 1)
        fraction = needed.max(-1, keepdims=True)
        return scale * ((1 - fraction) * spectra + fraction * fallback)


def _orthonormal_basis(
    camera: _Camera,
) -> tuple[Float[np.ndarray, "bands rank"], Float[np.ndarray, "inputs rank"]]:
    """Return a basis of the spectra that the camera sees, and the map from its readings to that.

    In this basis the systems to solve are well conditioned.
    """
    if camera.shape[1] == 3:
        basis, triangle = np.linalg.qr(camera)
        return basis, np.linalg.inv(triangle)
    # Several cameras side by side may have channels that are nearly mixtures of the others.
    basis, gains, mixtures = np.linalg.svd(camera, full_matrices=False)
    kept = gains > _FAINTEST_DIRECTION * gains[0]
    return basis[:, kept], mixtures[kept].T / gains[kept]


def _locus_spectrum(rgb: _Images, camera: _Camera) -> _Cubes:
    """Return a flat spectrum plus two bands of the spectral locus, which together read ``rgb``.

    A colour beyond the locus, which no spectrum has, gets that of its hue on the locus.
    """
    levels = camera.sum(1)
    seen = np.flatnonzero(levels > _FAINTEST_BAND * levels.max())
    chromaticities = camera[seen, :2] / levels[seen, None]
    edges = seen[ConvexHull(chromaticities, qhull_options="QJ").simplices]
    white = camera.sum(0)
    inverses = np.hstack([np.linalg.pinv(np.vstack([white, camera[edge]])) for edge in edges])
    # For each edge, the amounts of white and of its two bands. The right edge has neither band < 0.
    amounts = _times(rgb, inverses).reshape(*rgb.shape[:-1], len(edges), 3)
    best = amounts[..., 1:].min(-1).argmax(-1)
    chosen = jnp.take_along_axis(amounts, best[..., None, None], -2)[..., 0, :].clip(0)
    lines = jax.nn.one_hot(jnp.asarray(edges)[best], len(camera))
    return chosen[..., :1] + (chosen[..., 1:, None] * lines).sum(-2)


def _interior_spectrum(image: _Images, camera: _Camera) -> _Cubes:
    """Return a positive spectrum that reads ``image``, whose pixels have a brightness of 1.

    It starts flat and takes damped affine-scaling steps, an interior-point method. No step makes a
    band negative or the error larger, so a colour that no spectrum has gets one near to it.
    """
    white_level = np.abs(camera).sum(0).mean()
    camera = camera / white_level
    basis, to_basis = _orthonormal_basis(camera)
    wanted = _times(image, to_basis)
    # This is a multiple of the identity among the camera's own channels, where the noise is.
    damping = _INTERIOR_DAMPING * np.linalg.norm(camera, 2) ** 2 * to_basis.T @ to_basis

    def improve(_: Array, spectra: Array) -> Array:
        systems = _weighted_gram(spectra**2, basis) + damping[None, None, None].astype(np.float32)
        step = _solve(systems, wanted - _times(spectra, basis))
        growth = spectra * _times(step, basis.T)
        overshoot = -growth.min(-1, keepdims=True) / _LARGEST_FALL
        return spectra * (1 + growth / jnp.maximum(overshoot, 1))

    flat = jnp.ones_like(wanted, shape=(*image.shape[:-1], len(camera)))
    return lax.fori_loop(0, _INTERIOR_STEPS, improve, flat) / float(white_level)


def _weighted_gram(
    weights: Float[Array, "*pixels bands"], basis: Float[np.ndarray, "bands rank"]
) -> Float[Array, "*pixels rank rank"]:
    """Return ``basis' diag(weights) basis`` for each pixel."""
    bands, rank = basis.shape
    products = (basis[:, :, None] * basis[:, None]).reshape(bands, rank * rank)
    return _times(weights, products).reshape(*weights.shape[:-1], rank, rank)


def _solve(
    matrices: Float[Array, "*pixels rank rank"], targets: Float[Array, "*pixels rank"]
) -> Float[Array, "*pixels rank"]:
    """Solve positive definite systems in elementwise steps, where LAPACK would loop over pixels."""
    rank = targets.shape[-1]
    if rank == 3:
        return jnp.asarray(solve_3x3(matrices, targets))
    # Gauss-Jordan elimination, which needs no pivoting on such systems.
    rows = jnp.concatenate([matrices, targets[..., None]], -1)
    for index in range(rank):
        pivot_row = rows[..., index, :] / rows[..., index, index, None]
        rows -= rows[..., index, None] * pivot_row[..., None, :]
        rows = rows.at[..., index, :].set(pivot_row)
    return rows[..., -1]


def _times(x: Float[Array, "*pixels n"], matrix: Float[np.ndarray, "n m"]) -> Array:
    flat = jnp.matmul(x.reshape(-1, len(matrix)), matrix.astype(np.float32), precision=EXACT)
    return flat.reshape(*x.shape[:-1], -1)
