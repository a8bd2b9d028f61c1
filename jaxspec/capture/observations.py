"""From the shots of a plan to pairs of readings and spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Chart, Detection, in_grid_order, locate
from jaxspec.capture.flat_field import FlatField
from jaxspec.capture.lighting import spectral_shapes
from jaxspec.capture.plan import Shot
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph, read_photograph
from jaxspec.io.tables.reading import TableHints, read_table
from jaxspec.regression.readings import FEWEST_COLOURS, estimate_gamma
from jaxspec.regression.response import Response, fit_response
from jaxspec.spectra.colorimetry import shows_colour
from jaxspec.spectra.containers import Pairs, Spectra, Wavelengths

# A clipped reading is a lower bound, but the tones that make it linear are least sure there.
_BELOW_BOUND = 0.9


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


def read_patches(
    observations: Sequence[Observation], flats: Mapping[str, Path]
) -> tuple[dict[str, Camera], Pairs]:
    """Pair the patches' readings with their spectra, at the bands that the charts share.

    Each camera is returned as it was for the first chart.
    """
    spectra = reference_spectra(observations, observations[0].reference.wavelengths)
    cameras, readings = {}, {}
    for name, photo in observations[0].photos.items():
        card = read_photograph(flats[name]) if name in flats else None
        camera = Camera.of(photo, FlatField.of(card, len(photo.channels)) if card else None)
        cameras[name], readings[name] = _read_with(camera, name, observations, spectra)
    channels = {name: camera.channels for name, camera in cameras.items()}
    return cameras, Pairs(spectra, readings, channels=channels)


def _read_with(
    camera: Camera, name: str, observations: Sequence[Observation], spectra: Spectra
) -> tuple[Camera, Float[np.ndarray, "patches channels"]]:
    """Return one camera with all that the charts show of it, and its readings of them."""
    parts = []
    for index, observation in enumerate(observations):
        photo = observation.photos[name]
        camera.check(photo)
        # Panels in one photograph share their greys and their light.
        panels = [one for one in observations if one.photos[name] is photo]
        shapes = spectral_shapes(reference_spectra(panels, spectra.wavelengths))
        lit = None
        # Spectra beyond the visible do not say which patches are grey.
        if shows_colour(spectra.wavelengths) and (index == 0 or camera.tones is not None):
            lit = camera.by_charts(photo, [one.detections[name] for one in panels], shapes)
        lit = lit or camera.by_exposure(photo)
        camera = lit if index == 0 else camera
        parts.append(lit.patch_readings(photo, observation.detections[name]))
    readings = np.vstack(parts)
    clipped = np.vstack([one.detections[name].clipped_channels for one in observations])
    if (sound := np.sum(~clipped.any(1))) < min(FEWEST_COLOURS, len(clipped)):
        raise InputError(
            f"only {sound} patches are not clipped in {observations[0].photos[name].name}, and a "
            f"calibration needs {FEWEST_COLOURS}; take the photograph with less exposure"
        )
    if camera.tones is None and not camera.raw:
        # These readings are not yet linear, but their encoding is close to a power.
        power = estimate_gamma(readings[~clipped.any(1)].clip(0), spectra.values[~clipped.any(1)])
        return camera, _completed(readings.clip(0) ** power, clipped, spectra)[0] ** (1 / power)
    readings, response = _completed(readings, clipped, spectra)
    return replace(camera, response=response, chart_readings=readings), readings


def _completed(
    linear: np.ndarray, clipped: np.ndarray, spectra: Spectra
) -> tuple[Float[np.ndarray, "patches channels"], Response]:
    """Give each clipped channel the reading that its spectrum and the other patches imply."""
    response = fit_response(linear, spectra.values, spectra.wavelengths, clipped)
    implied = np.maximum(response(spectra.values), _BELOW_BOUND * linear)
    return np.where(clipped, implied, linear), response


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
