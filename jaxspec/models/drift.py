"""What changes from a calibration's photograph to an object's, and so widens the interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.models.prediction import Prediction
from jaxspec.models.uncertainty import DEVIATIONS


class Spread(NamedTuple):
    """The half-width of a 90 % interval is about ``hypot(level * spectrum, offset)``."""

    level: float
    offset: float


NO_GREYS, GREYS, GLOSSY_CHART = "no greys", "known greys", "an unmeasured glossy chart"
"""What sets a photograph's tones. How dark gloss is depends on the geometry of the measurement."""

SPREADS = {
    ("rendered", NO_GREYS): Spread(0.155, 0.022),
    ("rendered", GREYS): Spread(0.0, 0.0),
    ("rendered", GLOSSY_CHART): Spread(0.0, 0.035),
    ("linear", NO_GREYS): Spread(0.1, 0.0),
    ("linear", GREYS): Spread(0.0, 0.0),
    ("linear", GLOSSY_CHART): Spread(0.0, 0.035),
}
"""By the kind of file and of frame. docs/calibration.md says how they were found."""

# Both are levels. The first is for uneven light that no `Shading` describes.
_WITHOUT_FLAT_FIELD = 0.03
# A clipped pixel may be any amount lighter, though most are only just so.
_CLIPPED = 0.15


class Capture(NamedTuple):
    """What is known of how one view of an object was taken."""

    linear: bool
    frame: str
    flat: bool
    doubt: float = 0.0
    """A further level, from an exposure that is unknown or from a chart that fits badly."""
    exposure_checked: bool = True

    @property
    def kind(self) -> tuple[str, str]:
        """Its key in `SPREADS`."""
        return "linear" if self.linear else "rendered", self.frame

    def __str__(self) -> str:
        flat = "a" if self.flat else "no"
        return f"a {self.kind[0]} photograph with {self.frame} and {flat} flat field"


@dataclass(frozen=True)
class Drift:
    """The errors that join a calibration's own, in squares."""

    level: float = 0.0
    offset: float = 0.0
    gain: float = 1.0
    """On all of this drift. It falls evenly on all bands, where the interval's profile does not."""
    factor: float = 1.0
    """On the whole interval, from a second chart."""

    @classmethod
    def of(
        cls, captures: Sequence[Capture], profile: Float[np.ndarray, " bands"], factor: float
    ) -> "Drift":
        """Return the drift of the mean view. Without any, as for a table, there is none."""
        squares = [
            (
                SPREADS[one.kind].level ** 2
                + one.doubt**2
                + (not one.flat) * _WITHOUT_FLAT_FIELD**2,
                SPREADS[one.kind].offset ** 2,
            )
            for one in captures
        ]
        level, offset = np.sqrt(np.mean(squares or [(0, 0)], 0)).tolist()
        return cls(level, offset, float(np.median(1 / profile)), factor)

    def widen(self, prediction: Prediction) -> Prediction:
        """Return a prediction whose interval allows for this drift, and for any clipping."""
        if prediction.uncertainty is None:
            return prediction
        levels: Any = self.level**2
        if prediction.clipped is not None:
            levels = levels + np.float32(_CLIPPED**2) * prediction.clipped
        squares = self.gain**2 * (levels * _mean_squares(prediction) + self.offset**2)
        return prediction._replace(
            uncertainty=self.factor * np.sqrt(prediction.uncertainty**2 + squares)
        )

    def per_light_variance(self, prediction: Prediction) -> Float[np.ndarray, " pixels"]:
        """Return what a unit of variance in the light's logarithm adds to a squared half-width."""
        return (self.factor * self.gain * DEVIATIONS) ** 2 * _mean_squares(prediction)


def _mean_squares(prediction: Prediction) -> np.ndarray:
    spectra = np.asarray(prediction.spectra)
    return np.einsum("...b,...b->...", spectra, spectra) / spectra.shape[-1]
