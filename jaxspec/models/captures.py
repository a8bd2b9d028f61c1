"""How one view of an object was taken: what can be corrected, and what is left in doubt."""

import logging
import math

from jaxspec.capture.camera import Camera
from jaxspec.capture.charts import Detection
from jaxspec.capture.matching import Matcher
from jaxspec.capture.shading import Shading
from jaxspec.io.photographs import Photograph
from jaxspec.models.drift import GLOSSY_CHART, GREYS, NO_GREYS, Capture
from jaxspec.models.uncertainty import DEVIATIONS

# As levels. Where no file states an exposure, it is one step of a camera's dial, a third of a stop.
# A file that has lost what its calibration's stated has been through other software: half a stop.
_UNSTATED_EXPOSURE, _LOST_EXPOSURE = 0.26, 0.41

logger = logging.getLogger(__name__)


def as_taken(
    camera: Camera, photo: Photograph, seen: Detection | None, matcher: Matcher, linear: bool
) -> tuple[Camera, Capture]:
    """Return a camera as it was for a photograph, by any chart ``seen`` there, and its doubts."""
    capture = Capture(linear or photo.raw, NO_GREYS, camera.flat is not None)
    if seen and (match := matcher.match(camera, photo, seen)):
        camera, frame = (
            match.camera,
            GLOSSY_CHART if matcher.is_nominal_gloss(seen.chart) else GREYS,
        )
        capture = capture._replace(frame=frame, doubt=DEVIATIONS * match.excess)
        used = "the greys" if camera.balance is None else "all the patches"
        logger.info("%s: matched to the calibration by %s of %s", photo.name, used, seen.chart.name)
        if match.another_lamp:
            logger.warning(
                "%s: it shows another lamp or white balance than the calibration's, "
                "which is corrected by %s; the interval allows for what is left",
                photo.name,
                used,
            )
    elif camera.exposure and photo.exposure:
        camera = camera.by_exposure(photo)
        logger.info("%s: no greys used, so the light is taken as the calibration's", photo.name)
    else:
        doubt = _LOST_EXPOSURE if camera.exposure else _UNSTATED_EXPOSURE
        camera = camera.by_exposure(photo)
        capture = capture._replace(doubt=doubt, exposure_checked=False)
        logger.warning(
            "%s: with no greys used and no EXIF to compare, its exposure is unchecked; it is "
            "taken as the calibration's, and the interval allows for a further %.0f %% either way",
            photo.name,
            100 * doubt,
        )
    _warn_if_uneven(camera, photo)
    return camera, capture


def usual_capture(camera: Camera, greys: bool) -> Capture:
    """Describe a value from anywhere in a photograph that was taken as the calibration's was."""
    flat = camera.flat is not None
    shading = camera.shading or Shading.unknown((2, 3), flat)
    shading = shading if greys else shading.carried_to(shading.size, flat)
    doubt = DEVIATIONS * shading.usual_variance() ** 0.5
    if not (greys or camera.exposure):
        doubt = math.hypot(doubt, _UNSTATED_EXPOSURE)
    return Capture(camera.is_linear, GREYS if greys else NO_GREYS, flat, doubt)


def _warn_if_uneven(camera: Camera, photo: Photograph) -> None:
    if camera.shading and not camera.shading.is_even:
        least, most = camera.shading.extremes()
        logger.warning(
            "%s: by %s chart, the light falls by %.0f %% over the frame, which is corrected; %s",
            photo.name,
            "the calibration's" if camera.balance is None else "its",
            100 * (1 - least / most),
            "the flat field may be of another light"
            if camera.flat
            else "a flat field would be surer",
        )
