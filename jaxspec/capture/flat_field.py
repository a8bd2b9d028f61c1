"""Uneven light and vignetting, from a photograph of an even white card."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import map_coordinates, median_filter

from jaxspec.capture.preview import resizing, shrunk, transform
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.containers import describe_channels

_CELLS = 48
_DARKEST_GAIN = 0.2


@dataclass(frozen=True)
class FlatField:
    """The card's readings over their median. Dividing by them is right under any power law."""

    size: tuple[int, int]
    """The height and width of the photographs to which it applies."""
    gain: Float[np.ndarray, "rows columns channels"]

    @classmethod
    def of(cls, card: Photograph, channels: int | None = None) -> "FlatField":
        """Smooth a photograph of a card that fills the frame. ``channels`` is the camera's."""
        card = card.with_channels(channels) if channels else card.with_likely_channels()
        small = shrunk(card.pixels, (_CELLS, _CELLS))
        small = median_filter(small / card.full_scale, (3, 3, 1), mode="nearest")
        if card.clips(small).any():
            raise InputError(f"the flat field {card.name} is clipped; take it with less exposure")
        if np.any(small.min((0, 1)) <= _DARKEST_GAIN * np.median(small, (0, 1))):
            raise InputError(f"{card.name} is too uneven for a flat field; the card must fill it")
        return cls(card.pixels.shape[:2], small / np.median(small, (0, 1)))

    def into_gain(self, photo: Photograph) -> Float[np.ndarray, "3 3"]:
        """Return the map from a photograph's pixels to the cells of ``gain``."""
        height, width, count = photo.pixels.shape
        if count != self.gain.shape[2]:
            raise InputError(
                f"{photo.name} has {describe_channels(count)}, but its flat field has "
                f"{self.gain.shape[2]}; take both with the same camera"
            )
        if (height, width) != tuple(self.size):
            raise InputError(
                f"{photo.name} is {width}x{height}, but its flat field is "
                f"{self.size[1]}x{self.size[0]}; give uncropped photographs, the same way up"
            )
        return resizing(self.gain.shape[1] / width, self.gain.shape[0] / height)

    def at(
        self, photo: Photograph, points: Float[np.ndarray, "n 2"]
    ) -> Float[np.ndarray, "n channels"]:
        """Return the gain at pixels (x, y)."""
        cells = transform(self.into_gain(photo), points).T[::-1]
        planes = np.moveaxis(self.gain, 2, 0)
        return np.stack([map_coordinates(one, cells, order=1, mode="nearest") for one in planes], 1)
