"""Models that average other models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxspec.models.interface import Model
from jaxspec.spectra.containers import Cube


def average(cubes: Sequence[Cube]) -> Cube:
    """Return the mean of cubes of one size and the same bands."""
    first, *others = (cube.values for cube in cubes)
    return Cube(sum(others, first) / len(cubes), cubes[0].wavelengths)


@dataclass(frozen=True)
class Ensemble(Model):
    """The mean of several models of any kind, as in the paper's DRN-DA+."""

    members: Sequence[Model]

    def predict(self, picture: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the mean of their cubes."""
        return average([member.predict(picture) for member in self.members])


@dataclass(frozen=True)
class Flipped(Model):
    """The paper's self-ensemble (section 4.2.1), of a picture and the same upside down."""

    model: Model

    def predict(self, picture: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return the mean of the two cubes."""
        mirrored = self.model.predict(picture[::-1])
        upright = Cube(mirrored.values[::-1], mirrored.wavelengths)
        return average([self.model.predict(picture), upright])
