"""From the shots of a plan to pairs of readings and spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, Detection, in_grid_order, locate
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.plan import Shot
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.io.tables.reading import TableHints, read_table
from jaxspec.spectra.containers import Pairs, Spectra, Wavelengths


@dataclass(frozen=True)
class Observation:
    """A shot, with its files read and its chart found."""

    reference: Spectra
    photos: dict[str, Photograph]
    detections: dict[str, Detection]

    @property
    def chart(self) -> Chart:
        """What was found."""
        return next(iter(self.detections.values())).chart


class Patches(NamedTuple):
    """Every patch of some observations."""

    pairs: Pairs
    matched: bool
    """Whether every photograph was read through its own greys."""


def observe(
    shots: Sequence[Shot], hints: TableHints, channels: Mapping[str, int] | None = None
) -> list[Observation]:
    """Read and find each chart.

    ``channels`` is each camera's count, if a model says it. If not, its first photograph does.
    """
    counts = dict(channels or {})

    @cache
    def read(camera: str, path: Path) -> Photograph:
        photo = read_photograph(path)
        if camera in counts:
            return photo.with_channels(counts[camera])
        photo = photo.with_likely_channels()
        counts[camera] = len(photo.channels)
        return photo

    observations = []
    for shot in shots:
        reference = in_grid_order(read_table(shot.reference, *hints).spectra)
        chart = Chart.of(str(shot.reference), reference, shot.layout)
        photos = {name: read(name, path) for name, path in shot.photos.items()}
        detections = {
            name: locate(one, chart, shot.corners.get(name)) for name, one in photos.items()
        }
        observations.append(Observation(reference, photos, detections))
    return observations


def describe_cameras(
    observations: Sequence[Observation], flats: Mapping[str, Path]
) -> dict[str, Camera]:
    """Take each camera as it was for the first chart."""
    photos = observations[0].photos
    fields = {
        name: FlatField.of(read_photograph(path), len(photos[name].channels))
        for name, path in flats.items()
    }
    return {
        name: Camera.of(photo, _seen_in(photo, observations), fields.get(name))
        for name, photo in photos.items()
    }


def read_patches(
    observations: Sequence[Observation],
    cameras: Mapping[str, Camera],
    match: bool = True,
) -> Patches:
    """Pair the patches' readings with their spectra, at the bands that the charts share.

    With ``match``, each photograph's tones are taken from its own greys.
    """
    readings: dict[str, list[np.ndarray]] = {name: [] for name in cameras}
    matched = []
    for observation in observations:
        for name, calibrated in cameras.items():
            photo = observation.photos[name]
            seen = _seen_in(photo, observations) if match else []
            camera, by_greys = calibrated.for_photograph(photo, seen)
            readings[name].append(
                camera.readings(camera.evened(photo, observation.detections[name]))
            )
            matched.append(by_greys)
    pairs = Pairs(
        reference_spectra(observations, observations[0].reference.wavelengths),
        {name: np.vstack(parts) for name, parts in readings.items()},
        channels={name: camera.channels for name, camera in cameras.items()},
    )
    return Patches(pairs, all(matched))


def reference_spectra(observations: Sequence[Observation], wavelengths: Wavelengths) -> Spectra:
    """Return every patch's spectrum, at those of ``wavelengths`` that all the charts cover."""
    references = [observation.reference for observation in observations]
    bands = shared_bands(references, wavelengths)
    names = tuple(
        f"{number}:{name}" if len(references) > 1 else name
        for number, reference in enumerate(references, 1)
        for name in reference.names
    )
    return Spectra(np.vstack([one.resample(bands).values for one in references]), bands, names)


def shared_bands(
    tables: Sequence[Spectra], wavelengths: Wavelengths
) -> Float[np.ndarray, " shared"]:
    """Return those of ``wavelengths`` that lie within the range of every table."""
    first, last = max(t.wavelengths[0] for t in tables), min(t.wavelengths[-1] for t in tables)
    shared = wavelengths[(first <= wavelengths) & (wavelengths <= last)]
    if len(shared) < 3:
        raise InputError("the spectra have fewer than three bands in common")
    return shared


def _seen_in(photo: Photograph, observations: Sequence[Observation]) -> list[Detection]:
    """List the charts in one photograph, whose panels share their greys."""
    pairs = [
        (one.photos[name], seen) for one in observations for name, seen in one.detections.items()
    ]
    return [seen for other, seen in pairs if other is photo]
