"""The model that ``calibrate`` fits to pairs of readings and reflectances."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from jaxspec.errors import InputError
from jaxspec.models.pixel import Estimate, PixelModel
from jaxspec.models.uncertainty import Gamut, Interval
from jaxspec.registry import METHODS
from jaxspec.regression.methods import Regressor
from jaxspec.regression.readings import Examples, encode, group_duplicates, linearization
from jaxspec.regression.selection import AUTO, Selection, select
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.containers import Pairs, Wavelengths

MOST_CAMERAS = 3
_FEWEST_COLOURS = 12
_MOST_SAMPLES = 10_000

_SAME_READING = 1e-6


@dataclass(frozen=True)
class CalibratedModel(PixelModel):
    """A weighted mean of regressors, on ``(readings / white) ** gamma``."""

    wavelengths: Wavelengths
    white: Float[np.ndarray, " channels"]
    gamma: Float[np.ndarray, " channels"]
    members: dict[str, tuple[float, Regressor]]
    interval: Interval
    gamut: Gamut

    def formula(self, readings: Float[AnyArray, "pixels channels"]) -> Estimate:
        """Return reflectances, never negative, for each camera's R, G and B in turn."""
        x = self._linear(readings)
        first, *others = (weight * member(x).clip(0) for weight, member in self.members.values())
        spectra = sum(others, first)
        return Estimate(spectra, self.interval(x, spectra), self.gamut.excludes(x))

    def knows(
        self, readings: Float[np.ndarray, "samples channels"]
    ) -> Bool[np.ndarray, " samples"]:
        """Say which of these very readings it was fitted to."""
        return KDTree(self.interval.known).query(encode(self._linear(readings)))[0] < _SAME_READING

    def _linear(self, readings: AnyArray) -> AnyArray:
        return (readings.clip(0) / self.white[None]) ** self.gamma[None]

    def widened(self, factor: float) -> "CalibratedModel":
        """Return the same model with a wider interval."""
        return replace(self, interval=replace(self.interval, scale=factor * self.interval.scale))

    def half_widths(self, estimate: Estimate) -> Float[np.ndarray, "pixels bands"]:
        """Return the half-width of the 90 % interval at each band."""
        return np.outer(np.asarray(estimate.uncertainty), self.interval.profile)


def fit_calibration(
    pairs: Pairs, method: str = AUTO, linear: Collection[str] = (), rendered: bool = False
) -> tuple[CalibratedModel, Selection]:
    """Fit a method to pairs, whose readings may be linear or encoded, in any unit.

    ``linear`` names the cameras whose readings are known to be linear, or to have been made so.
    ``rendered`` says that some come from processed images.
    """
    y = pairs.spectra.values
    groups = _check(pairs, method)
    readings = np.hstack(list(pairs.readings.values())).clip(0)
    known = [index for index, name in enumerate(pairs.readings) if name in linear]
    white, gamma = linearization(readings, y, [x.shape[1] for x in pairs.readings.values()], known)
    examples = Examples((readings / white) ** gamma, y, groups)
    selection = select(examples, method, rendered)
    interval = Interval.fit(examples, selection.held_out[method], selection.folds)
    parts = selection.members, interval, Gamut.fit(examples.x)
    return CalibratedModel(pairs.spectra.wavelengths, white, gamma, *parts), selection


def check_method(method: str) -> None:
    """Refuse a name that is not a method's."""
    if method not in (AUTO, *METHODS):
        raise InputError(f"no method is called {method!r}; choose {AUTO}, {', '.join(METHODS)}")


def _check(pairs: Pairs, method: str) -> np.ndarray:
    """Return the groups of duplicates, if the pairs can be fitted."""
    check_method(method)
    if not 1 <= len(pairs.readings) <= MOST_CAMERAS:
        raise InputError(
            f"a calibration takes R, G and B from 1 to {MOST_CAMERAS} cameras, "
            f"but there are readings from {len(pairs.readings)}"
        )
    if len(pairs.spectra.values) > _MOST_SAMPLES:
        raise InputError(f"a calibration takes at most {_MOST_SAMPLES:,} samples; give fewer")
    groups = group_duplicates(pairs.spectra.values)
    if (colours := len(set(groups))) < _FEWEST_COLOURS:
        raise InputError(
            f"a calibration needs {_FEWEST_COLOURS} different, unclipped colours, "
            f"but there are {colours}"
        )
    for name, readings in pairs.readings.items():
        if np.any(np.ptp(readings.clip(0), axis=0) == 0):
            raise InputError(f"a channel of {name} reads the same for every sample")
    return groups
