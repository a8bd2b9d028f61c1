"""A photograph with what its file says of it."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import exifread
import imagecodecs
import numpy as np
from jaxtyping import Bool, Float, Shaped

from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.raw import develop
from jaxspec.spectra.containers import default_channels, describe_channels

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".dng", ".iiq", ".nef"),
    *(".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"),
)
SUFFIXES = images.SUFFIXES + RAW_SUFFIXES

# JPEG's rounding keeps a clipped area a little under full scale.
_CLIPPED_FROM = 0.99

# It warns of every file without EXIF.
logging.getLogger("exifread").setLevel(logging.ERROR)
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photograph:
    """Pixels as stored, upright. Fields that the file does not state are None."""

    name: str
    pixels: Shaped[np.ndarray, "height width channels"]
    raw: bool = False
    """If so the pixels are the sensor's own channels, linear and not white-balanced."""
    camera: str | None = None
    exposure: float | None = None
    """Seconds x ISO / f-number squared, to which a linear reading is proportional."""
    profile: bytes | None = None
    """Its ICC profile."""
    channels: tuple[str, ...] = ()
    """Their names; by default those of `default_channels`."""
    alpha: Shaped[np.ndarray, "height width"] | None = None
    """A sample that the file marks as alpha, unless it is all opaque. It may be a channel."""
    saturates_at: tuple[float, ...] = (1.0,)
    """For each channel or for all, the share of full scale at which the sensor stops counting."""

    def __post_init__(self) -> None:
        if len(self.channels) != (count := self.pixels.shape[2]):
            object.__setattr__(self, "channels", default_channels(count))
        if self.pixels.dtype.kind == "f" and self.pixels.mean(dtype=np.float64) > 1:
            raise InputError(
                f"{self.name} must have values in 0..1, not floats up to {self.pixels.max():g}"
            )

    @property
    def full_scale(self) -> float:
        """The stored value that stands for 1."""
        return images.full_scale(self.pixels)

    @property
    def size(self) -> tuple[int, int]:
        """Its height and width."""
        return self.pixels.shape[:2]

    def clips(
        self, values: Float[np.ndarray, "*pixels channels"]
    ) -> Bool[np.ndarray, "*pixels channels"]:
        """Say which of its values, in 0..1, are clipped."""
        return values >= _CLIPPED_FROM * np.array(self.saturates_at, values.dtype)

    def with_channels(self, count: int) -> "Photograph":
        """Return this with exactly ``count`` channels, of which its alpha may be the last."""
        own = len(self.channels)
        if self.alpha is None and own == count:
            return self
        if self.alpha is not None and own + 1 == count:
            return self._with(images.with_alpha_as_channel(self._decoded()))
        if self.alpha is not None and own == count:
            if not images.is_mask(self.alpha):
                logger.warning(
                    "%s: its alpha looks like an image, but is left out, as the model takes %s",
                    self.name,
                    describe_channels(count),
                )
            return replace(self, alpha=None)
        has = "is a grey image, of 1 channel" if own == 1 else f"has {own} channels"
        alpha = "" if self.alpha is None else " and an alpha"
        raise InputError(
            f"{self.name} {has}{alpha}, but the model takes "
            f"{count}; give an image from the camera that the model was made for"
        )

    def with_likely_channels(self) -> "Photograph":
        """Settle the alpha where no model says the count: it is a channel unless it is a mask."""
        if self.alpha is None:
            return self
        return self._with(images.with_likely_channels(self._decoded(), self.name))

    def _decoded(self) -> images.Decoded:
        return images.Decoded(self.pixels, self.profile, self.channels, self.alpha)

    def _with(self, image: images.Decoded) -> "Photograph":
        return replace(self, pixels=image.pixels, channels=image.channels, alpha=image.alpha)


def read_photograph(path: Path) -> Photograph:
    """Read an image, or develop a RAW file."""
    tags = _read_exif(path)
    camera = str(tags.get("Image Model", "")).strip() or None
    if path.suffix.lower() in RAW_SUFFIXES:
        pixels, settings, levels = develop(path)
        return Photograph(
            str(path), pixels, True, camera, _exposure(*settings), saturates_at=levels
        )
    pixels, profile, channels, alpha = images.read_finite(path)
    # Cameras mark Adobe RGB in this way, and embed no profile.
    if not profile and str(tags.get("Interoperability InteroperabilityIndex")) == "R03":
        profile = imagecodecs.cms_profile("adobergb")
    names = "ExposureTime", "ISOSpeedRatings", "FNumber"
    exposure = _exposure(*(_number(tags, name) for name in names))
    return Photograph(str(path), pixels, False, camera, exposure, profile, channels, alpha)


def _read_exif(path: Path) -> dict[str, Any]:
    """Return no tags where an editor has spoilt them, which leaves the image as good."""
    with path.open("rb") as file, suppress(Exception):
        return exifread.process_file(file, details=False, extract_thumbnail=False)
    return {}


def _exposure(seconds: float, iso: float, f_number: float) -> float | None:
    # A manual lens reports no aperture.
    return seconds * (iso or 100) / (f_number or 1) ** 2 if seconds else None


def _number(tags: dict[str, Any], name: str) -> float:
    # A setting that the camera does not know is absent, or 0/0.
    with suppress(LookupError, ValueError, TypeError, ZeroDivisionError):
        return max(0.0, float(np.ravel(tags[f"EXIF {name}"].values[0])[0]))
    return 0.0
