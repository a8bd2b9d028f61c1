"""Models that average other models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.models.interface import Model
from jaxspec.spectra.containers import Cube, Wavelengths, describe_bands, same_bands


def check_same_bands(models: Mapping[Path, Wavelengths]) -> None:
    """Refuse to average models, given by their folders, unless all give the same bands."""
    (first, wanted), *others = models.items()
    for folder, bands in others:
        if not same_bands(bands, wanted):
            raise InputError(
                f"{folder} gives {describe_bands(bands)}, but {first} gives "
                f"{describe_bands(wanted)}, so they cannot be averaged"
            )


def describe_mean(phrases: Sequence[str]) -> str:
    """Return what is said of one model, or of the mean of several."""
    return phrases[0] if len(phrases) == 1 else f"mean of: {'; '.join(dict.fromkeys(phrases))}"


def average(cubes: Sequence[Cube]) -> Cube:
    """Return the mean of cubes of one size and the same bands."""
    first, *others = (cube.values for cube in cubes)
    return Cube(sum(others, first) / len(cubes), cubes[0].wavelengths)


@dataclass(frozen=True)
class Ensemble(Model):
    """The mean of several models of any kind, as in the paper's DRN-DA+."""

    members: Sequence[Model]

    def predict(self, image: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the mean of their cubes."""
        return average([member.predict(image) for member in self.members])


@dataclass(frozen=True)
class Flipped(Model):
    """The paper's self-ensemble (section 4.2.1), of an image and the same upside down."""

    model: Model

    def predict(self, image: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the mean of the two cubes."""
        mirrored = self.model.predict(image[::-1])
        upright = Cube(mirrored.values[::-1], mirrored.wavelengths)
        return average([self.model.predict(image), upright])
