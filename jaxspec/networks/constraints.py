"""Wrappers that make any network obey two facts about light and cameras."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial import ConvexHull

from jaxspec.networks.layers import EXACT, Network
from jaxspec.spectra.arrays import solve_3x3

_Images = Float[Array, "batch height width 3"]
_Cubes = Float[Array, "batch height width bands"]

_MID_GREY = 0.18
_PASSES = 3
# The least weight of a band, against the pixel's brightness, so that one at 0 can still move.
_LEAST_WEIGHT = 1e-3
# Against the strongest. A band that the camera hardly sees would need enormous values.
_FAINTEST_BAND = 0.04


class Equivariant(Network):
    """``f(x) = s body(x / s)``, where ``s`` brings each pixel to mid-grey: ``f(kx) = k f(x)``."""

    def __init__(self, body: Network) -> None:
        self.body, self.shares_rows = body, body.shares_rows

    def __call__(self, rgb: _Images) -> _Cubes:
        scale = jnp.abs(rgb).mean(-1, keepdims=True) / _MID_GREY
        return scale * self.body(rgb / jnp.where(scale > 0, scale, 1))


class Projected(Network):
    """Moves the body's spectra ``s`` to ones that a linear ``camera`` M reads as the input ``x``.

    ``s += W M (M' W M)^-1 (x - M' s)`` with ``W = diag(s)``, so each band moves in proportion to
    its value. Any that turns negative is set to 0 and the step is repeated. What is still
    negative is cured by as little as will do of a `_plain_spectrum` of the same colour.
    """

    def __init__(self, body: Network, camera: Float[np.ndarray, "bands 3"]) -> None:
        self.body, self.shares_rows = body, body.shares_rows
        # Tuples, so that training leaves them alone.
        self.camera = tuple(map(tuple, camera.tolist()))

    def __call__(self, rgb: _Images) -> _Cubes:
        # In an orthonormal basis of the channels, the 3x3 systems are well conditioned.
        basis, triangle = np.linalg.qr(np.array(self.camera))
        products = (basis[:, :, None] * basis[:, None]).reshape(-1, 9)
        scale = jnp.abs(rgb).mean(-1, keepdims=True)
        divisor = jnp.where(scale > 0, scale, 1)
        wanted, spectra = _times(rgb / divisor, np.linalg.inv(triangle)), self.body(rgb) / divisor
        for _ in range(_PASSES):
            spectra = jnp.maximum(spectra, 0)
            weights = spectra + _LEAST_WEIGHT
            systems = _times(weights, products).reshape(*wanted.shape, 3)
            step = jnp.asarray(solve_3x3(systems, wanted - _times(spectra, basis)))
            spectra += weights * _times(step, basis.T)
        plain, negative = _plain_spectrum(rgb / divisor, np.array(self.camera)), spectra < 0
        needed = jnp.where(negative, spectra, 0) / jnp.where(negative, spectra - plain, 1)
        share = needed.max(-1, keepdims=True)
        return scale * ((1 - share) * spectra + share * plain)


def _plain_spectrum(rgb: _Images, camera: Float[np.ndarray, "bands 3"]) -> _Cubes:
    """Return a flat spectrum plus two bands of the spectral locus, which together read ``rgb``.

    A colour beyond the locus, which no spectrum has, gets that of its hue on the locus.
    """
    levels = camera.sum(1)
    seen = np.flatnonzero(levels > _FAINTEST_BAND * levels.max())
    edges = seen[ConvexHull(camera[seen, :2] / levels[seen, None], qhull_options="QJ").simplices]
    inverses = np.hstack([np.linalg.pinv(np.vstack([camera.sum(0), camera[e]])) for e in edges])
    amounts = _times(rgb, inverses).reshape(*rgb.shape[:-1], len(edges), 3)
    best = amounts[..., 1:].min(-1).argmax(-1)
    chosen = jnp.take_along_axis(amounts, best[..., None, None], -2)[..., 0, :].clip(0)
    lines = jax.nn.one_hot(jnp.asarray(edges)[best], len(camera))
    return chosen[..., :1] + (chosen[..., 1:, None] * lines).sum(-2)


def _times(x: Float[Array, "*pixels n"], matrix: Float[np.ndarray, "n m"]) -> Array:
    flat = jnp.matmul(x.reshape(-1, len(matrix)), matrix.astype(np.float32), precision=EXACT)
    return flat.reshape(*x.shape[:-1], -1)
