"""Per-pixel models of scenes that are fitted to a batch, with no gradient."""

import copy
from abc import abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxspec.datasets.input_scaling import HALF_STEP
from jaxspec.models.base import ModelInfo
from jaxspec.models.pixel import PixelModel
from jaxspec.models.prediction import Prediction
from jaxspec.models.runs import Run, RunMetadata
from jaxspec.models.trained import SceneCamera, TrainedModel, Trees
from jaxspec.regression.polynomial import Polynomial, fit_polynomial, term_count
from jaxspec.regression.sparse_coding import improve_dictionary, pursue
from jaxspec.spectra.arrays import AnyArray

_Readings = Float[np.ndarray, "samples channels"]
_Spectra = Float[np.ndarray, "samples bands"]


class AffineBaseline(PixelModel):
    """``[1, R, G, B] @ matrix``, which every run fits to its training pixels, and must beat."""

    compiles = False

    def __init__(self, run: Run) -> None:
        self.run, metadata = run, run.metadata
        self.info = ModelInfo(metadata.bands, tuple(metadata.channels), metadata.quantity)
        self.preprocessing = SceneCamera(metadata, HALF_STEP)
        self.matrix = np.array(metadata.baseline, float)

    @staticmethod
    def fit(readings: _Readings, spectra: _Spectra, floor: float) -> Float[np.ndarray, "_ bands"]:
        """Return the matrix of least squared relative error, with ``floor`` under the truth."""
        line = fit_polynomial(readings, spectra, degree=1, weights=1 / np.maximum(spectra, floor))
        channels = readings.shape[1]
        offset = line(np.zeros((1, channels)))
        return np.vstack([offset, line(np.eye(channels)) - offset])

    def forward(self, inputs: Float[AnyArray, "pixels channels"]) -> Prediction:
        return Prediction(inputs @ self.matrix[1:] + self.matrix[:1])


class PixelFit(TrainedModel, PixelModel):
    """A step of its training is a call of `refit`."""

    settings: tuple[str, ...]
    """Its keys in ``config.network``."""
    weights: dict[str, np.ndarray]

    @abstractmethod
    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Return the weights after a step on these pixels."""

    def trees(self) -> Trees:
        return {"weights": {name: jnp.asarray(x, jnp.float32) for name, x in self.weights.items()}}

    def with_trees(self, trees: Trees) -> "PixelFit":
        model = copy.copy(self)
        model.weights = jax.device_get(trees["weights"])
        vars(model).pop("_compiled", None)  # It holds the old weights.
        return model

    def traced(self, size: tuple[int, int]) -> Any:
        pixels = jax.ShapeDtypeStruct((size[0] * size[1], len(self.info.channels)), jnp.float32)
        return jax.make_jaxpr(self.forward)(pixels).jaxpr


class SparseCoding(PixelFit):
    """Arad and Ben-Shahar, "Sparse Recovery of Hyperspectral Signal from Natural RGB Images", 2016.

    A pixel is coded by as many atoms as it has channels, as the camera sees them. The code then
    weights the atoms' spectra.
    """

    settings = ("atoms", "sparsity")

    def __init__(self, metadata: RunMetadata) -> None:
        super().__init__(metadata, "a sparse dictionary", spatial=False)
        assert metadata.simulator is not None
        sizes, bands = metadata.config["network"], len(metadata.wavelengths)
        self.weights = {"atoms": np.zeros((sizes["atoms"], bands), np.float32)}
        self._sparsity = min(sizes["sparsity"], bands)
        self._camera = metadata.simulator.matrix.astype(np.float32)

    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Take a round of K-SVD. Each spectrum has length 1, so that dark ones count as much."""
        signals = spectra / _lengths(spectra)
        return {"atoms": improve_dictionary(signals, self.weights["atoms"], self._sparsity)}

    def forward(self, inputs: Float[AnyArray, "pixels channels"]) -> Prediction:
        atoms = self.weights["atoms"]
        seen = atoms @ self._camera
        lengths = _lengths(seen)
        signals = jnp.asarray(inputs, jnp.float32)
        chosen, code = pursue(signals, jnp.asarray(seen / lengths), inputs.shape[1])
        return Prediction((code[..., None] * jnp.asarray(atoms / lengths)[chosen]).sum(1))


class PixelPolynomial(PixelFit):
    """A polynomial in a pixel's channels, fitted by least squares on the relative error."""

    settings = ("degree",)

    def __init__(self, metadata: RunMetadata) -> None:
        super().__init__(metadata, "a polynomial", spatial=False)
        self._degree = metadata.config["network"]["degree"]
        channels, bands = len(metadata.channels), len(metadata.wavelengths)
        self.weights = {
            "centre": np.zeros((1, channels)),
            "scale": np.ones((1, channels)),
            "coefficients": np.zeros((term_count(channels, self._degree), bands)),
        }

    def refit(self, readings: _Readings, spectra: _Spectra) -> dict[str, np.ndarray]:
        """Fit afresh."""
        emphasis = 1 / np.maximum(spectra, self.metadata.config["loss_floor"])
        fit = fit_polynomial(readings, spectra, self._degree, emphasis)
        return {"centre": fit.centre, "scale": fit.scale, "coefficients": fit.coefficients}

    def forward(self, inputs: Float[AnyArray, "pixels channels"]) -> Prediction:
        return Prediction(Polynomial(self._degree, **self.weights)(inputs))


PIXEL_FITS: dict[str, Any] = {"arad": SparseCoding, "polynomial": PixelPolynomial}
"""By ``config.network.name``, in a config that has no optimizer."""


def _lengths(rows: Float[np.ndarray, "rows size"]) -> Float[np.ndarray, "rows 1"]:
    """Return each row's length, or 1 for a row of zeros."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 0, lengths, 1)
