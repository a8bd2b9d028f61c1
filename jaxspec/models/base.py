"""The interface that every model implements, and that every command uses."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from jaxspec.datasets.input_scaling import unit_range
from jaxspec.errors import DivergedError, InputError
from jaxspec.models import tiling
from jaxspec.models.prediction import Prediction, average, concatenate
from jaxspec.models.preprocessing import Preprocessing, stored_values
from jaxspec.models.runs import Run
from jaxspec.spectra.containers import RGB, Wavelengths


def hash_of_leaves(tree: Any) -> str:
    """Return the SHA-256 of the arrays, numbers and text in a tree."""
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class ModelInfo:
    """What a model takes and what it gives.

    Attributes:
        wavelengths: The bands of its spectra, in nm.
        channels: The names of its input's channels, in order.
        quantity: ``reflectance``, ``radiance`` or ``unstated``.
        encoding: What its input is: ``srgb``; ``simulated`` or ``paired_pictures``, as the images
            of its training scenes were; or ``camera``, for a camera's values as they are stored.
        spatial: Whether a pixel's spectrum depends on its neighbours. If so, it takes only images.
        label: What kind of estimate it gives, in words.
        synthetic: Whether it learned from synthetic scenes or simulated readings alone.
        layers: The fields of its `Prediction` that are set, beside the spectra.
        interval_profile: Each band's share of its interval's width, with an RMS of 1.

    Example:
        >>> info = api.load_model().info
        >>> info.channels, info.quantity, info.spatial
        (('R', 'G', 'B'), 'reflectance', False)
    """

    wavelengths: Wavelengths
    channels: tuple[str, ...] = RGB
    quantity: str = "unstated"
    encoding: str = "camera"
    spatial: bool = False
    label: str = "estimate"
    synthetic: bool = False
    layers: tuple[str, ...] = ()
    interval_profile: Float[np.ndarray, " bands"] | None = None

    def half_widths(self, prediction: Prediction) -> Float[np.ndarray, "... bands"] | None:
        """Return the half-width of a prediction's 90 % interval at each band, if it has one."""
        if prediction.uncertainty is None or self.interval_profile is None:
            return None
        return np.multiply.outer(prediction.uncertainty, self.interval_profile)


class Model(ABC):
    """A map from a camera's values to spectra. A new kind sets ``info`` and defines `apply`.

    Attributes:
        info: Its `ModelInfo`.
        name: Its folder, if it has one.
        network: For a network, the Flax module with its trained weights, in evaluation mode.
        run: For a model from ``train``, its ``folder``, ``step`` and ``metadata``.

    Example:
        >>> class Flat(api.Model):
        ...     info = api.ModelInfo(api.wavelength_range(400, 700, 100))
        ...     def apply(self, inputs):
        ...         return api.Prediction(inputs.mean(-1, keepdims=True).repeat(4, -1))
        >>> api.reconstruct(np.zeros((2, 5, 3), np.uint8), Flat()).values.shape
        (2, 5, 4)
    """

    info: ModelInfo
    network: Any = None
    run: Run | None = None

    @abstractmethod
    def apply(self, inputs: Float[np.ndarray, "... channels"]) -> Prediction:
        """Predict from preprocessed inputs: pixels x channels or, if spatial, one whole image."""

    def predict(
        self, values: ArrayLike, *, tile: int | None = None, flip: bool = False
    ) -> Prediction:
        """Return the spectra of values from the model's camera, encoded as in training.

        Args:
            values: uint8, uint16, or floats in 0..1, with the channels last. A spatial model
                takes an image or a batch of images, and any other takes any shape.
            tile: For a spatial model, a larger image than this goes through in tiles. By default
                an image goes through whole up to 2.1 megapixels, and else in tiles of 512.
            flip: For a spatial model, average with the same image upside down.

        Returns:
            A `Prediction` with the shape of ``values``, but for the last axis.
        """
        stored = stored_values(values, self.info.channels)
        encoder = self.preprocessing.for_array(stored)
        if not self.info.spatial:
            pixels = unit_range(stored.reshape(-1, stored.shape[-1]))
            flat = encoder.drift.widen(self.predict_inputs(encoder.encode(pixels)))
            return flat.map(lambda x: x.reshape(stored.shape[:-1] + x.shape[1:]))
        if stored.ndim < 3:
            raise InputError(f"{self.name} is an image network, which takes images and not tables")
        if stored.ndim > 3:
            images = (self.predict(image, tile=tile, flip=flip) for image in stored)
            return concatenate([image.map(lambda x: x[None]) for image in images])

        def rows(top: int, bottom: int) -> np.ndarray:
            strip = unit_range(stored[top:bottom])
            return encoder.encode(strip.reshape(-1, strip.shape[-1])).reshape(*strip.shape[:2], -1)

        return concatenate(list(self.predict_strips(rows, stored.shape[:2], tile, flip)))

    def predict_inputs(self, inputs: Float[np.ndarray, "... channels"]) -> Prediction:
        """Return `apply` as NumPy arrays, with spectra that are finite and clipped at 0."""
        prediction = self.apply(inputs).map(np.asarray)
        wanted = (*inputs.shape[:-1], len(self.info.wavelengths))
        if prediction.spectra.shape != wanted:
            raise InputError(f"{self.name} must give {wanted}, but gave {prediction.spectra.shape}")
        if not np.isfinite(prediction.spectra).all():
            raise DivergedError("the model's output is not finite")
        return prediction._replace(spectra=np.maximum(prediction.spectra, 0, dtype=np.float32))

    def predict_strips(
        self, rows: tiling.Rows, size: tuple[int, int], tile: int | None, flip: bool
    ) -> Iterator[Prediction]:
        """Yield a spatial model's cube from the top, given the rows of its preprocessed image."""

        def spectra(image: np.ndarray) -> np.ndarray:
            views = [self.predict_inputs(image)]
            if flip:  # The DRN-DA paper's self-ensemble (section 4.2.1).
                views.append(self.predict_inputs(image[::-1]).map(lambda x: x[::-1]))
            return np.asarray(average(views).spectra)

        return map(Prediction, tiling.predict_in_tiles(spectra, rows, size, tile))

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """How users' arrays, tables and photographs become the input of `apply`."""
        return Preprocessing(self.info.channels)

    @cached_property
    def name(self) -> str:
        """What messages and tables call it."""
        return type(self).__name__

    @property
    def sha256(self) -> str | None:
        """The hash of its fitted numbers, by which a cube names it; None if they are unknown."""
        return None

    @property
    def members(self) -> Sequence["Model"]:
        """The models that an ensemble averages; for any other, itself alone."""
        return (self,)

    def fitted_values(self) -> Float[np.ndarray, "samples channels"] | None:
        """Return the camera's values, in 0..1, that it was fitted to, if it keeps them."""
        return None

    def was_fitted_to(
        self, hashes: Collection[str], values: Shaped[np.ndarray, "samples channels"] | None
    ) -> bool:
        """Say whether it was fitted to photographs or a table with these hashes or readings."""
        return False
