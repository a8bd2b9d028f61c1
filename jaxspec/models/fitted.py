"""Per-pixel models of scenes whose training step is a fit to the batch, with no gradient."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxspec.networks.layers import EXACT, Network, parameter
from jaxspec.regression.polynomial import fit_polynomial, monomials, term_count
from jaxspec.regression.sparse_coding import improve_dictionary, pursue

# Pixels at once, each of which is compared with every atom.
_CHUNK = 2**12

_Readings = Float[np.ndarray, "samples 3"]
_Spectra = Float[np.ndarray, "samples bands"]


class Fitted(Network):
    """A model that is saved and run as a network is."""

    @abstractmethod
    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Return the weights after a step on these pixels."""

    @abstractmethod
    def of_pixels(self, readings: Float[Array, "samples 3"]) -> Float[Array, "samples bands"]:
        """Return the spectra."""

    def __call__(
        self, rgb: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch height width bands"]:
        pixels = rgb.reshape(-1, 3)
        count = -(-len(pixels) // _CHUNK)
        chunks = jnp.pad(pixels, [(0, -len(pixels) % count), (0, 0)]).reshape(count, -1, 3)
        spectra = lax.map(lambda chunk: self.of_pixels(chunk), chunks)
        return spectra.reshape(-1, spectra.shape[-1])[: len(pixels)].reshape(*rgb.shape[:3], -1)


class SparseCoding(Fitted):
    """Arad and Ben-Shahar, "Sparse Recovery of Hyperspectral Signal from Natural RGB Images", 2016.

    A pixel is coded by three of the atoms as the ``camera`` sees them. The code weights the atoms.
    """

    def __init__(self, atoms: int, sparsity: int, camera: Float[np.ndarray, "bands 3"]) -> None:
        self.atoms = parameter(np.zeros((atoms, len(camera))))
        self.sparsity = min(sparsity, len(camera))
        self.camera = tuple(map(tuple, camera.tolist()))

    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Take a round of K-SVD. Each spectrum has length 1, so that dark ones count as much."""
        lengths = np.linalg.norm(spectra, axis=1, keepdims=True)
        signals = spectra / np.where(lengths > 0, lengths, 1)
        return {"atoms": improve_dictionary(signals, np.asarray(self.atoms[...]), self.sparsity)}

    def of_pixels(self, readings: Float[Array, "samples 3"]) -> Float[Array, "samples bands"]:
        """Return the spectra."""
        seen = jnp.matmul(self.atoms[...], jnp.array(self.camera), precision=EXACT)
        lengths = jnp.linalg.norm(seen, axis=1, keepdims=True)
        lengths = jnp.where(lengths > 0, lengths, 1)
        chosen, weights = pursue(readings, seen / lengths, 3)
        return (weights[..., None] * (self.atoms[...] / lengths)[chosen]).sum(1)


class PixelPolynomial(Fitted):
    """A polynomial in R, G and B, fitted by least squares on the relative error."""

    def __init__(self, degree: int, bands: int, floor: float) -> None:
        self.degree, self.floor = degree, floor
        self.centre, self.scale = parameter(np.zeros((1, 3))), parameter(np.ones((1, 3)))
        self.coefficients = parameter(np.zeros((term_count(3, degree), bands)))

    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Fit afresh."""
        fit = fit_polynomial(readings, spectra, self.degree, 1 / np.maximum(spectra, self.floor))
        return {"centre": fit.centre, "scale": fit.scale, "coefficients": fit.coefficients}

    def of_pixels(self, readings: Float[Array, "samples 3"]) -> Float[Array, "samples bands"]:
        """Return the spectra."""
        terms = monomials((readings - self.centre[...]) / self.scale[...], self.degree)
        return jnp.matmul(terms, self.coefficients[...], precision=EXACT)


FITTED = {"arad": ("atoms", "sparsity"), "polynomial": ("degree",)}
"""Each one's keys in ``config.network``."""


def build_fitted(
    config: Mapping[str, Any], bands: int, camera: Float[np.ndarray, "bands 3"] | None
) -> Fitted:
    """Return the unfitted model, of those in `FITTED`, that ``config.network`` describes."""
    sizes = config["network"]
    if sizes["name"] == "polynomial":
        return PixelPolynomial(sizes["degree"], bands, config["loss_floor"])
    assert camera is not None
    return SparseCoding(sizes["atoms"], sizes["sparsity"], camera)
