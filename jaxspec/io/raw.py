"""RAW files: developed, always in one way, with the level at which their sensor saturates."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rawpy
from jaxtyping import Float, Shaped, UInt16

from jaxspec.errors import InputError
from jaxspec.io import limits

# Of the stated range. Sensors are known to saturate from 0.74 of it.
_LOWEST_SATURATION, _LOWEST_WITHOUT_NOISE = 0.5, 2 / 3
# A plateau's half-width as a share of the shot noise, and its bounds as shares of the level.
_PLATEAU_WIDTH, _NARROWEST, _WIDEST = 0.4, 0.0015, 0.004
# Fewer photosites may be hot ones.
_FEWEST_SITES = 100
# A plateau holds this many times the sites of the equally wide band of levels below it.
_PILE_UP = 4.0
# Of the level: less than any real sensor's.
_LEAST_NOISE = 0.001


class Developed(NamedTuple):
    """A RAW file's content."""

    pixels: UInt16[np.ndarray, "height width channels"]
    """The sensor's own channels: linear, not white-balanced, and 65535 at the stated white."""
    settings: tuple[float, float, float]
    """Seconds, ISO and f-number, each 0 if it is not stated."""
    saturates_at: tuple[float, ...]
    """For each channel, as a share of the stated white."""


def develop(path: Path) -> Developed:
    """Develop a RAW file."""
    try:
        with rawpy.imread(str(path)) as raw:
            limits.check_shape(path, (raw.sizes.height, raw.sizes.width))
            saturates_at = _saturation(raw)
            # Nothing here may depend on the image, or chart and object would differ.
            pixels = raw.postprocess(
                output_color=rawpy.ColorSpace.raw,
                gamma=(1, 1),
                user_wb=[1, 1, 1, 1],
                no_auto_bright=True,
                adjust_maximum_thr=0,
                output_bps=16,
            )
            settings = raw.other.shutter_speed, raw.other.iso_speed, raw.other.aperture
    except rawpy.LibRawError as error:
        raise InputError(f"{path} is damaged, or is not a RAW file that LibRaw knows") from error
    return Developed(pixels, settings, saturates_at[: pixels.shape[2]])


class _Plateau(NamedTuple):
    counts: int
    noise: float
    """The shot noise that the level would have, as a share of it."""


def _saturation(raw: Any) -> tuple[float, ...]:
    """Find where each channel's counts pile up, which is often well below the stated white."""
    blacks, plateaus, levels = raw.black_level_per_channel, [], np.ones(4)
    for colour, sites in _planes(raw):
        if plateau := _plateau(sites, blacks[colour], raw.white_level):
            # LibRaw numbers a Bayer sensor's second green 3.
            plateaus.append(
                (1 if colour == raw.num_colors == 3 else colour, blacks[colour], plateau)
            )
    for channel, black, (count, noise) in plateaus:
        level = (count - black) / (raw.white_level - min(blacks))
        # Without noise, as in a simulation, any patch is a plateau, but at a level for each colour.
        shared = any(other != channel and one.counts == count for other, _, one in plateaus)
        if noise > _LEAST_NOISE or (shared and level > _LOWEST_WITHOUT_NOISE):
            levels[channel] = min(levels[channel], level)
    return tuple(levels.tolist())


def _planes(raw: Any) -> list[tuple[int, np.ndarray]]:
    """Return the counts of each colour of photosite, in rows and columns."""
    image = raw.raw_image_visible
    if image.ndim == 3:
        return [(colour, image[..., colour]) for colour in range(raw.num_colors)]
    side = len(raw.raw_pattern)
    colours = raw.raw_colors_visible[:side, :side]
    return [(int(colour), image[y::side, x::side]) for (y, x), colour in np.ndenumerate(colours)]


def _plateau(sites: Shaped[np.ndarray, "rows columns"], black: int, white: int) -> _Plateau | None:
    """Find a count at which many sites have stopped, with hardly any above."""
    bright = sites[sites >= black + _LOWEST_SATURATION * (white - black)]
    if len(bright) < _FEWEST_SITES:
        return None
    highest = int(np.partition(bright, -_FEWEST_SITES)[-_FEWEST_SITES])
    noise = _shot_noise((sites[::16].astype(float) - black) / (highest - black))
    share = float(np.clip(_PLATEAU_WIDTH * noise, _NARROWEST, _WIDEST))
    width = max(1, round(share * (highest - black)))
    counts, start = np.bincount(bright), highest - 5 * width
    near = counts[start : highest + width]
    top = start + int(np.searchsorted(near.cumsum(), near.sum() / 2))
    # The median finds a noisy plateau's middle, and the mode an exact one above many lower sites.
    for count in (start + int(near.argmax()), top):
        on = counts[count - width : count + width + 1].sum()
        if on >= max(_FEWEST_SITES, _PILE_UP * counts[count - 3 * width - 1 : count - width].sum()):
            return _Plateau(count, noise)
    return None


def _shot_noise(shares: Float[np.ndarray, "rows columns"]) -> float:
    """Return the deviation that a share of 1 would have, from neighbours below it."""
    lighter = (shares[:, 1:] > 0.3) & (shares[:, 1:] < 0.95)
    steps = np.abs(np.diff(shares))[lighter] / np.sqrt(shares[:, 1:][lighter])
    # A quarter of the steps between normal errors are under 0.45 deviations. Detail makes the rest.
    return float(np.quantile(steps, 0.25) / 0.45) if steps.size else 0.0
