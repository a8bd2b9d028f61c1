"""What the calibration methods assume of their pairs: linear readings, and known duplicates."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxspec.spectra.arrays import AnyArray

FEWEST_COLOURS = 12

_GAMMAS = np.geomspace(0.8, 3.2, 25)
_ENCODING_GAMMA = 2.2
# Keeps the encoding's slope finite at black, where it would magnify noise without limit.
_TOE = 0.002
# RMS difference in the root of reflectance. Measuring one paint twice gives about half of it.
_DUPLICATE_DISTANCE = 0.008


class Examples(NamedTuple):
    """What a calibration method is fitted to.

    Attributes:
        x: Linear readings, with white near 1.
        y: Their reflectances.
        groups: A label that the repeats of one colour share. Hold them out together.
        wavelengths: The bands of ``y``, in nm. ``calibrate`` and ``grid`` always give them.

    Example:
        >>> examples = api.Examples(np.eye(3), np.ones((3, 31)), np.array([0, 0, 1]))
        >>> len(examples.distinct().x)
        2
    """

    x: Float[np.ndarray, "samples channels"]
    y: Float[np.ndarray, "samples bands"]
    groups: Int[np.ndarray, " samples"]
    wavelengths: Float[np.ndarray, " bands"] | None = None

    def rows(self, chosen: np.ndarray) -> "Examples":
        """Return the examples at some indices, or under a mask."""
        return Examples(self.x[chosen], self.y[chosen], self.groups[chosen], self.wavelengths)

    def distinct(self) -> "Examples":
        """Return the first example of each group."""
        return self.rows(np.unique(self.groups, return_index=True)[1])


def encode(linear: Float[AnyArray, "*shape"]) -> Float[AnyArray, "*shape"]:
    """Return readings on a scale of about equal steps, on which distances between colours count."""
    return (linear + _TOE) ** (1 / _ENCODING_GAMMA)


def decode(encoded: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Undo `encode`."""
    return (encoded**_ENCODING_GAMMA - _TOE).clip(0)


def root(reflectance: Float[AnyArray, "*shape"]) -> Float[AnyArray, "*shape"]:
    """Return the square root, with values below zero taken as zero."""
    return reflectance.clip(0) ** 0.5


def linearization(
    readings: Float[np.ndarray, "samples channels"],
    spectra: Float[np.ndarray, "samples bands"],
    channel_counts: Sequence[int],
    linear: Container[int] = (),
) -> tuple[Float[np.ndarray, " channels"], Float[np.ndarray, " channels"]]:
    """Return the ``white`` and ``gamma`` that make ``(readings / white) ** gamma`` linear.

    Each camera has one power for all its channels, of which ``channel_counts`` gives the number.
    ``linear`` lists the cameras, from 0, that are known to need none.
    """
    white = np.where(readings.max(0) > 0, readings.max(0), 1.0)
    cameras = np.split(readings / white, np.cumsum(channel_counts)[:-1], axis=1)
    gammas = [
        1.0 if index in linear else estimate_gamma(camera, spectra)
        for index, camera in enumerate(cameras)
    ]
    return white, np.repeat(gammas, channel_counts)


def estimate_gamma(
    readings: Float[np.ndarray, "samples channels"], spectra: Float[np.ndarray, "samples bands"]
) -> float:
    """Return the power that brings one camera's readings nearest to a linear map of the spectra."""
    components = np.linalg.svd(spectra - spectra.mean(0), full_matrices=False)[0]
    basis = np.column_stack([np.ones(len(spectra)), components[:, : min(8, len(spectra) // 3)]])
    inverse = np.linalg.pinv(basis)

    def error(gamma: float) -> float:
        fitted = (basis @ (inverse @ readings**gamma)).clip(0) ** (1 / gamma)
        return float(np.abs(fitted - readings).mean())

    return float(min(_GAMMAS, key=error))


def group_duplicates(
    spectra: Float[np.ndarray, "samples bands"], distance: float | None = None
) -> Int[np.ndarray, " samples"]:
    """Label spectra from 0, alike where one is a repeat of another, as on an SG's border."""
    limit = _DUPLICATE_DISTANCE if distance is None else distance
    roots, groups = np.asarray(root(spectra)), np.full(len(spectra), -1)
    for index in range(len(roots)):
        if groups[index] < 0:
            near = np.mean((roots - roots[index]) ** 2, 1) <= limit**2
            groups[near & (groups < 0)] = groups.max() + 1
    return groups
