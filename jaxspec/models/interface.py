"""What every model offers."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Float

from jaxspec.spectra.containers import Cube


class Model(ABC):
    """A map from camera readings to spectra."""

    @abstractmethod
    def predict(self, image: Float[np.ndarray, "height width 3"]) -> Cube:
        """Return finite, non-negative spectra for readings in 0..1, encoded as in training."""
