"""Wrappers that make any network obey two facts about light and cameras."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxspec.networks.layers import EXACT, Network

_Pictures = Float[Array, "batch height width 3"]
_Cubes = Float[Array, "batch height width bands"]

_MID_GREY = 0.18
_PASSES = 4
# The least weight of a band, against the pixel's brightness, so that one at 0 can still move.
_LEAST_WEIGHT = 1e-3


class Equivariant(Network):
    """``f(x) = s body(x / s)``, where ``s`` brings each pixel to mid-grey: ``f(kx) = k f(x)``."""

    def __init__(self, body: Network) -> None:
        self.body, self.shares_rows = body, body.shares_rows

    def __call__(self, rgb: _Pictures) -> _Cubes:
        scale = jnp.abs(rgb).mean(-1, keepdims=True) / _MID_GREY
        return scale * self.body(rgb / jnp.where(scale > 0, scale, 1))


class Projected(Network):
    """Moves the body's spectra ``s`` to ones that a linear ``camera`` M reads as the input ``x``.

    ``s += W M (M' W M)^-1 (x - M' s)`` with ``W = diag(s)``, so each band moves in proportion to
    its value. Any that turns negative is set to 0 and the step is repeated. A colour that no
    spectrum can give keeps some negative values, which a model then clips.
    """

    def __init__(self, body: Network, camera: Float[np.ndarray, "bands 3"]) -> None:
        self.body, self.shares_rows = body, body.shares_rows
        # Tuples, so that training leaves them alone.
        self.camera = tuple(map(tuple, camera.tolist()))

    def __call__(self, rgb: _Pictures) -> _Cubes:
        # In an orthonormal basis of the channels, the 3x3 systems are well conditioned.
        basis, triangle = np.linalg.qr(np.array(self.camera))
        products = (basis[:, :, None] * basis[:, None]).reshape(-1, 9)
        scale = jnp.abs(rgb).mean(-1, keepdims=True)
        divisor = jnp.where(scale > 0, scale, 1)
        wanted, spectra = _times(rgb / divisor, np.linalg.inv(triangle)), self.body(rgb) / divisor
        for _ in range(_PASSES):
            spectra = jnp.maximum(spectra, 0)
            weights = spectra + _LEAST_WEIGHT
            step = _solve(_times(weights, products), wanted - _times(spectra, basis))
            spectra += weights * _times(step, basis.T)
        return scale * spectra


def _times(x: Float[Array, "*pixels n"], matrix: Float[np.ndarray, "n m"]) -> Array:
    flat = jnp.matmul(x.reshape(-1, len(matrix)), matrix.astype(np.float32), precision=EXACT)
    return flat.reshape(*x.shape[:-1], -1)


def _solve(matrices: Float[Array, "*pixels 9"], b: Float[Array, "*pixels 3"]) -> Array:
    """Solve symmetric 3x3 systems by Cramer's rule, which fuses where LAPACK would loop."""
    u, v, w = jnp.split(matrices, 3, -1)
    rows = jnp.cross(v, w), jnp.cross(w, u), jnp.cross(u, v)
    determinant = (u * rows[0]).sum(-1, keepdims=True)
    return jnp.stack([(row * b).sum(-1) for row in rows], -1) / determinant
