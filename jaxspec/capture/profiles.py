"""The colours of an ordinary photograph."""

import imagecodecs
import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io.images import srgb_profile
from jaxspec.io.photographs import Photograph

_RELATIVE_COLORIMETRIC = 1
_PROBES = 0.3 + 0.5 * np.eye(3)
_GREY_PROBES = np.array([0.3, 0.5, 0.8])
_SPACE_IN_HEADER = slice(16, 20)


def colour_space(photo: Photograph) -> list[float]:
    """Return a few numbers that are the same for any two profiles of one colour space."""
    if len(photo.channels) != 3 and (photo.profile or b"")[_SPACE_IN_HEADER] == b"GRAY":
        return _decoded(_GREY_PROBES, photo, "gray").ravel().tolist()
    return linear_srgb(_PROBES, photo).ravel().tolist()


def linear_srgb(
    values: Float[np.ndarray, "pixels 3"], photo: Photograph
) -> Float[np.ndarray, "pixels 3"]:
    """Decode values in 0..1 by the photograph's ICC profile, or as sRGB if it has none.

    Colours beyond sRGB's gamut come out beyond 0..1.
    """
    return _decoded(values, photo, "rgb")


def _decoded(values: np.ndarray, photo: Photograph, space: str) -> Float[np.ndarray, "pixels 3"]:
    try:
        return imagecodecs.cms_transform(
            values.astype(np.float32)[:, None],
            photo.profile or imagecodecs.cms_profile("srgb"),
            srgb_profile(gamma=1.0),
            colorspace=space,
            outcolorspace="rgb",
            intent=_RELATIVE_COLORIMETRIC,
        )[:, 0]
    except imagecodecs.CmsError as error:
        raise InputError(
            f"the ICC profile of {photo.name} is damaged or is not for RGB; export it as sRGB"
        ) from error
