"""The mean of models of any kinds, and the check that they belong together."""

import logging
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxspec.errors import InputError
from jaxspec.models.base import Model, ModelInfo
from jaxspec.models.prediction import Prediction, average
from jaxspec.spectra.containers import describe_bands, same_bands

_PROBES = 200
# Of the median colour. Two sound fits to one camera's readings differ by 1 to 4 %.
_LARGEST_DISAGREEMENT, _ROUNDING = 0.05, 1e-4

logger = logging.getLogger(__name__)


class Ensemble(Model):
    """The mean of several models, as in the paper's DRN-DA+. Each reads the input in its way."""

    def __init__(self, members: Sequence[Model]) -> None:
        for first, second in combinations(members, 2):
            if reason := mismatch(first, second):
                raise InputError(f"{first.name} and {second.name} cannot be averaged: {reason}")
            if (difference := _measured_difference(first, second)) > _ROUNDING:
                logger.warning(
                    "nothing states that %s and %s share their camera; their colours agree to %s",
                    first.name,
                    second.name,
                    f"{difference:.1%}",
                )
        self._members = tuple(members)
        self.name = "the ensemble"
        self.info = _joint_info([member.info for member in members])

    @property
    def members(self) -> Sequence[Model]:
        return self._members

    def apply(self, inputs: Float[np.ndarray, "... channels"]) -> Prediction:
        """Take the inputs as they are, which leaves each member its own preprocessing."""
        return self.predict(inputs)

    def predict(
        self, values: ArrayLike, *, tile: int | None = None, flip: bool = False
    ) -> Prediction:
        return average([member.predict(values, tile=tile, flip=flip) for member in self.members])


def mismatch(first: Model, second: Model) -> str | None:
    """Say why two models do not give the same thing from the same input, if they do not."""
    bands = first.info.wavelengths, second.info.wavelengths
    if not same_bands(*bands):
        return f"one gives {describe_bands(bands[0])}, and the other {describe_bands(bands[1])}"
    if {first.info.quantity, second.info.quantity} == {"reflectance", "radiance"}:
        return f"one gives {first.info.quantity}, and the other {second.info.quantity}"
    if first.preprocessing.takes_srgb or second.preprocessing.takes_srgb:
        return None
    if reason := _stated_difference(first, second):
        return f"they learned from different cameras or kinds of RGB ({reason})"
    if (difference := _measured_difference(first, second)) > _LARGEST_DISAGREEMENT:
        return (
            f"they seem to be of different cameras, as the same readings mean colours "
            f"{difference:.1%} apart; for tables from one camera, head both NAME_R and so on"
        )
    return None


def member_names(model: Model) -> dict[str, Model]:
    """Return an ensemble's members under names that differ; for any other model, none."""
    named: dict[str, Model] = {}
    for number, member in enumerate(model.members, 1):
        named[f"{member.name} ({number})" if member.name in named else member.name] = member
    return named if len(named) > 1 else {}


def describe_mean(phrases: Iterable[str]) -> str:
    """Return what is said of one model, or of the mean of several."""
    first, *others = distinct = list(dict.fromkeys(phrases))
    return f"mean of: {'; '.join(distinct)}" if others else first


def _stated_difference(first: Model, second: Model) -> str | None:
    ours, theirs = first.preprocessing.camera_facts(), second.preprocessing.camera_facts()
    for fact, value in ours.items():
        other = theirs.get(fact, value)
        if isinstance(value, np.ndarray):
            # Another processor may round a matrix otherwise.
            if not np.allclose(value, other):
                return f"other {fact}"
        elif value != other:
            return f"{fact}: {value} against {other}"
    return None


def _measured_difference(first: Model, second: Model) -> float:
    """Where no file says whose the readings were, compare what they mean to the two models."""
    ours, theirs = first.preprocessing, second.preprocessing
    if ours.takes_srgb or theirs.takes_srgb or ours.camera_proofs() & theirs.camera_proofs():
        return 0.0
    # The lesser, since a model of few colours may well be wrong on the other's.
    return min(
        filter(None, (_disagreement(first, second), _disagreement(second, first))), default=0
    )


def _disagreement(model: Model, other: Model) -> float:
    """Return the median relative difference over a model's colours, or 0 if that is unknown."""
    ours, theirs = (one.preprocessing.camera_matrix for one in (model, other))
    if ours is not None and theirs is not None:
        # Smooth spectra, since a fitted matrix is sure only of the shapes that its scenes had.
        waves = np.cos(np.outer(range(4), np.linspace(0, np.pi, len(ours))))
        spectra = np.exp(np.random.default_rng(0).normal(0, 0.5, (_PROBES, len(waves))) @ waves)
        return _median_difference(spectra @ ours, spectra @ theirs)
    readings = model.fitted_values()
    if readings is None or (theirs is None and other.fitted_values() is None):
        return 0.0
    readings = readings[:: 1 + len(readings) // _PROBES]
    spectra = np.asarray(model.predict(readings).spectra)
    if theirs is not None:
        return _median_difference(readings, spectra @ theirs)
    others = np.asarray(other.predict(readings).spectra)
    return _median_difference(*(_broad_bands(x, model.info.wavelengths) for x in (spectra, others)))


def _median_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    lengths = np.linalg.norm(ours, axis=1) + 1e-9
    return float(np.median(np.linalg.norm(ours - theirs, axis=1) / lengths))


def _broad_bands(
    spectra: Float[np.ndarray, "samples bands"], wavelengths: Float[np.ndarray, " bands"]
) -> Float[np.ndarray, "samples 3"]:
    """Return red, green and blue as a typical camera sees them, in which metamers agree."""
    curves = np.exp(-0.5 * ((wavelengths[:, None] - np.array([600, 535, 460])) / 35) ** 2)
    return spectra @ (curves / np.maximum(curves.sum(0), 1e-9))


def _joint_info(infos: Sequence[ModelInfo]) -> ModelInfo:
    def shared(values: Iterable[str], otherwise: str) -> str:
        first, *others = set(values)
        return otherwise if others else first

    layers = dict.fromkeys(name for info in infos for name in info.layers)
    profiles = [info.interval_profile for info in infos if info.interval_profile is not None]
    has_interval = len(profiles) == len(infos)
    return ModelInfo(
        wavelengths=infos[0].wavelengths,
        channels=infos[0].channels,
        quantity=shared((info.quantity for info in infos), otherwise="unstated"),
        encoding=shared((info.encoding for info in infos), otherwise="camera"),
        spatial=any(info.spatial for info in infos),
        label=describe_mean(info.label for info in infos),
        synthetic=any(info.synthetic for info in infos),
        layers=tuple(name for name in layers if has_interval or name != "uncertainty"),
        interval_profile=np.mean(profiles, axis=0) if has_interval else None,
    )
