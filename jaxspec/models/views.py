"""Several photographs of one object: their alignment, and a check that each has its right name."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from jaxtyping import Float

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Detection
from jaxspec.capture.frame import Frame, View
from jaxspec.capture.options import Options
from jaxspec.capture.registration import Registration, register
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph

Landmarks = Mapping[str, Float[np.ndarray, "points 2"]]
"""By camera, the pixels (x, y) of the same points, such as a chart's patches."""

_SAMPLED_SIDE = 100
# Much of a frame may be grey, which looks alike in any order of the views.
_QUANTILE = 0.8
# In the calibration's own standard deviations; see `Interval.strangeness`.
_PLAUSIBLE, _CLEARLY_STRANGER = 3.0, 2.0
# In the cube's pixels. Beyond this, edges show fringes of false spectra.
_LARGEST_ERROR = 2.0

logger = logging.getLogger(__name__)


def align(
    photos: Mapping[str, Photograph], first: str, options: Options, landmarks: Landmarks
) -> dict[str, Registration]:
    """Register each view to the first, by their details or, where too few match, by landmarks."""
    found = dict.fromkeys(photos, Registration(np.eye(3)))
    for name in (name for name in photos if name != first):
        photo, base = photos[name], photos[first]
        if np.array_equal(photo.pixels, base.pixels):
            raise InputError(f"{photo.name} is given for both {first} and {name}; each has its own")
        if options.aligned and photo.size != base.size:
            raise InputError(
                f"{photo.name} and {base.name} differ in size, so they are not --aligned"
            )
        if options.aligned:
            continue
        try:
            found[name] = register(base, photo)
        except InputError:
            if not landmarks:
                raise
            logger.warning("%s is aligned by its chart alone, as too few details match", photo.name)
            found[name] = Registration.through(landmarks[first], landmarks[name])
        error = found[name].error or 0.0
        log = logger.warning if error * options.scale > _LARGEST_ERROR else logger.info
        log("%s: aligned with %s to %.2f pixels RMS", photo.name, base.name, error)
    return found


def shared_patches(seen: Mapping[str, Detection | None]) -> Landmarks:
    """Return the patches of a chart, if every view shows the same."""
    found = {name: one for name, one in seen.items() if one is not None}
    charts = dict.fromkeys(one.chart.name for one in found.values())
    if len(charts) > 1:
        logger.warning("the views may be of different objects: they show %s", " and ".join(charts))
    is_shared = len(found) == len(seen) and len(charts) == 1
    return {name: one.centres for name, one in found.items()} if is_shared else {}


def refuse_swapped(
    cameras: Mapping[str, Camera],
    views: Sequence[View],
    first: Photograph,
    strangeness: Callable[[np.ndarray], np.ndarray],
) -> None:
    """Refuse views whose colours suit the calibration far better under each other's names."""
    frame = Frame(views, first, None, min(1, _SAMPLED_SIDE / max(first.size)))
    strip, counts = frame.strip(0, frame.size[0]), [len(view.photo.channels) for view in views]
    values = strip.values[~strip.clipped & ~strip.unseen.ravel()]
    parts = np.split(values, np.cumsum(counts)[:-1], axis=1)

    def strangeness_of(order: tuple[int, ...]) -> float:
        readings = [
            replace(camera, gain=camera.exposure_gain(views[index].photo)).readings(parts[index])
            for camera, index in zip(cameras.values(), order, strict=True)
        ]
        return float(np.quantile(strangeness(np.hstack(readings)), _QUANTILE))

    orders = [one for one in permutations(range(len(views))) if [counts[n] for n in one] == counts]
    scores = {order: strangeness_of(order) for order in orders if len(values)}
    best = min(scores, key=scores.__getitem__, default=None)
    if best and scores[best] < min(_PLAUSIBLE, scores[orders[0]] / _CLEARLY_STRANGER):
        flags = [f"--view {n}={views[i].photo.name}" for n, i in zip(cameras, best, strict=True)]
        raise InputError(
            f"the views seem to be swapped: their colours suit the calibration as {' '.join(flags)}"
        )
