"""The model that ``calibrate`` fits to pairs of readings and reflectances."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from scipy.spatial import KDTree

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart
from jaxspec.errors import InputError
from jaxspec.models.base import ModelInfo, hash_of_leaves
from jaxspec.models.calibrated_cameras import CalibratedCameras, Fitted
from jaxspec.models.pixel import PixelModel
from jaxspec.models.prediction import Prediction
from jaxspec.models.uncertainty import RMSE_PER_HALF_WIDTH, Gamut, Interval
from jaxspec.registry import METHODS
from jaxspec.regression.methods import Regressor, can_be_compiled, from_record, to_record
from jaxspec.regression.posterior import Posterior
from jaxspec.regression.readings import (
    FEWEST_COLOURS,
    Examples,
    decode,
    encode,
    group_duplicates,
    linearization,
)
from jaxspec.regression.selection import AUTO, Selection, select
from jaxspec.runs.records import library_versions
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.containers import Pairs

MOST_CAMERAS = 3
_MOST_SAMPLES = 10_000
_LINEAR_GAMMA = 1.25
_SAME_READING = 1e-6
# The share of new 8-bit readings that may equal fitted ones by chance.
_CHANCE_REPEATS = 0.1


@dataclass(frozen=True)
class Calibration:
    """A weighted mean of regressors on ``(readings / white) ** gamma``, with its uncertainty."""

    white: Float[np.ndarray, " channels"]
    gamma: Float[np.ndarray, " channels"]
    regressors: dict[str, tuple[float, Regressor]]
    interval: Interval
    gamut: Gamut

    def __call__(self, readings: Float[AnyArray, "pixels channels"]) -> Prediction:
        """Return reflectances, never negative, for each camera's channels in turn."""
        x = self.linearize(readings)
        terms = [weight * regressor(x).clip(0) for weight, regressor in self.regressors.values()]
        spectra = sum(terms[1:], terms[0])
        return Prediction(spectra, self.interval(x, spectra), self.gamut.excludes(x))

    def linearize(self, readings: AnyArray) -> AnyArray:
        """Return the regressors' input."""
        scaled = readings.clip(0) / self.white[None]
        return scaled if np.all(self.gamma == 1) else scaled ** self.gamma[None]

    def to_record(self) -> dict[str, Any]:
        """Return a tree of arrays, numbers and text."""
        members = {n: {"weight": w, **to_record(one)} for n, (w, one) in self.regressors.items()}
        parts = {"interval": asdict(self.interval), "gamut": asdict(self.gamut), "members": members}
        return {"white": self.white, "gamma": self.gamma, **parts}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Calibration":
        """Undo `to_record`."""
        regressors = {n: (one["weight"], from_record(one)) for n, one in record["members"].items()}
        metamers = record["interval"].get("metamers")
        interval = Interval(**record["interval"] | {"metamers": metamers and Posterior(**metamers)})
        return cls(record["white"], record["gamma"], regressors, interval, Gamut(**record["gamut"]))


@dataclass(frozen=True, kw_only=True)
class CalibrationMetadata:
    """Everything about a calibration but its numbers. docs/stored.md explains each field."""

    wavelengths: list[float]
    quantity: str = "reflectance"
    method: str
    simulated: bool = False
    """Whether the readings that it was fitted to were simulated."""
    cameras: dict[str, dict[str, Any]]
    """In the order of the model's channels."""
    charts: list[dict[str, Any]] = field(default_factory=list)
    data: list[str]
    """Content hashes of the photographs or the table that it was fitted to."""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    widening: dict[str, float] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=library_versions)


class CalibratedModel(PixelModel):
    """A `Calibration` behind the cameras that it was fitted to."""

    def __init__(self, metadata: CalibrationMetadata, calibration: Calibration) -> None:
        self.metadata, self.calibration = metadata, calibration
        self.compiles = all(can_be_compiled(one) for _, one in calibration.regressors.values())
        cameras = {name: Camera.from_json(saved) for name, saved in metadata.cameras.items()}
        charts = [
            Chart(saved["name"], tuple(saved["layout"]), np.array(saved["colours"]))
            for saved in metadata.charts
        ]
        wavelengths = np.array(metadata.wavelengths, float)
        fitted = Fitted(
            wavelengths,
            calibration.interval.profile,
            lambda readings: calibration.interval.strangeness(calibration.linearize(readings)),
            bool(np.all(calibration.gamma < _LINEAR_GAMMA)),
            metadata.widening,
            metadata.data,
        )
        self.preprocessing: CalibratedCameras = CalibratedCameras(cameras, charts, fitted)
        simulated = metadata.simulated
        kind = "reflectance for a simulated camera" if simulated else "calibrated reflectance"
        self.info = ModelInfo(
            wavelengths=wavelengths,
            channels=self.preprocessing.channels,
            quantity=metadata.quantity,
            label=f"{kind} ({metadata.method})",
            synthetic=simulated,
            layers=("uncertainty", "outside_gamut"),
            interval_profile=calibration.interval.profile,
        )

    def forward(self, inputs: Float[AnyArray, "pixels channels"]) -> Prediction:
        return self.calibration(inputs)

    @property
    def sha256(self) -> str:
        metadata = self.metadata
        return hash_of_leaves([self.calibration.to_record(), metadata.cameras, metadata.widening])

    def expected_errors(self) -> dict[str, float]:
        """Return the RMSE to expect on an object with colours like the calibration's.

        The keys are those of `CalibratedCameras.usual_drifts`.
        """
        calibration = self.calibration
        # An object's colours lie between the known ones, and not on them.
        between = replace(calibration, interval=replace(calibration.interval, nearest=1.0))
        known = decode(calibration.interval.known[:: 1 + len(calibration.interval.known) // 500])
        prediction = between(calibration.white * known ** (1 / calibration.gamma))
        return {
            way: RMSE_PER_HALF_WIDTH * float(np.asarray(drift.widen(prediction).uncertainty).mean())
            for way, drift in self.preprocessing.usual_drifts().items()
        }

    def fitted_values(self) -> Float[np.ndarray, "samples channels"]:
        # It keeps them encoded. Each channel's encoding rises, so a grey ramp inverts it.
        ramp = np.linspace(0, 1, 1024)
        encoded = self._encoded(np.outer(ramp, np.ones(len(self.info.channels))))
        channels = zip(self.calibration.interval.known.T, encoded.T, strict=True)
        return np.stack([np.interp(known, curve, ramp) for known, curve in channels], axis=1)

    def was_fitted_to(
        self, hashes: Collection[str], values: Shaped[np.ndarray, "samples channels"] | None
    ) -> bool:
        if set(hashes) & set(self.metadata.data):
            return True
        if values is None:
            return False
        distances, _ = KDTree(self.calibration.interval.known).query(self._encoded(values))
        return bool(np.mean(distances < _SAME_READING) > _CHANCE_REPEATS)

    def _encoded(self, values: np.ndarray) -> np.ndarray:
        """Return a camera's values on the scale of the interval's known colours."""
        readings = self.preprocessing.for_array(values).encode(values)
        return np.asarray(encode(self.calibration.linearize(readings)))


def fit_calibration(
    pairs: Pairs, method: str = AUTO, cameras: Collection[Camera] = ()
) -> tuple[Calibration, Selection]:
    """Fit a method to pairs, whose readings may be linear or encoded, in any unit.

    ``cameras`` are those that photographed them, in the order of the readings, if any did.
    """
    spectra = pairs.spectra.values
    groups = _check(pairs, method)
    readings = np.hstack(list(pairs.readings.values())).clip(0)
    channel_counts = [values.shape[1] for values in pairs.readings.values()]
    known_linear = [index for index, camera in enumerate(cameras) if camera.tones or camera.raw]
    white, gamma = linearization(readings, spectra, channel_counts, known_linear)
    examples = Examples((readings / white) ** gamma, spectra, groups, pairs.spectra.wavelengths)
    rendered = not all(camera.is_linear for camera in cameras)
    selection = select(examples, method, rendered)
    interval = Interval.fit(examples, selection.held_out[method], selection.folds)
    # A photographed chart is never of the object's own materials, but a table may be.
    if share := 1.0 if cameras else selection.variety:
        interval = interval.with_metamers(examples, share, len(cameras), rendered)
    return Calibration(white, gamma, selection.members, interval, Gamut.fit(examples.x)), selection


def check_method(method: str) -> None:
    """Refuse a name that is not a method's."""
    if method != AUTO:
        METHODS.require(method, also=[AUTO])


def _check(pairs: Pairs, method: str) -> np.ndarray:
    """Return the groups of duplicates, if the pairs can be fitted."""
    check_method(method)
    if not 1 <= len(pairs.readings) <= MOST_CAMERAS:
        raise InputError(
            f"a calibration takes the readings of 1 to {MOST_CAMERAS} cameras, "
            f"but there are readings from {len(pairs.readings)}"
        )
    if len(pairs.spectra.values) > _MOST_SAMPLES:
        raise InputError(f"a calibration takes at most {_MOST_SAMPLES:,} samples; give fewer")
    groups = group_duplicates(pairs.spectra.values)
    if (colours := len(set(groups))) < FEWEST_COLOURS:
        raise InputError(
            f"a calibration needs {FEWEST_COLOURS} different colours, but there are {colours}"
        )
    for name, readings in pairs.readings.items():
        if np.any(np.ptp(readings.clip(0), axis=0) == 0):
            raise InputError(f"a channel of {name} reads the same for every sample")
    return groups
