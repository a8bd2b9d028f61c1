"""RAW files: developed, always in one way, with the level at which their sensor saturates."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rawpy
from jaxtyping import Shaped, UInt16

from jaxspec.errors import InputError
from jaxspec.io import limits

# Of the stated range. Sensors are known to saturate from 0.74 of it.
_LOWEST_SATURATION = 2 / 3
# Of the level, to either side. Shot noise spreads any true value at least twice as far.
_PLATEAU_WIDTH = 0.0015
# Fewer photosites may be hot ones.
_FEWEST_SITES = 100
# A plateau holds this many times the sites of the equally wide band of levels below it.
_PILE_UP = 4.0
# Of the level: less than the usual difference between neighbours on any real sensor.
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


def _saturation(raw: Any) -> tuple[float, ...]:
    """Find where each channel's counts pile up, which is often well below the stated white."""
    blacks, plateaus, levels = raw.black_level_per_channel, [], np.ones(4)
    for colour, sites in _planes(raw):
        if (top := _plateau(sites, blacks[colour], raw.white_level)) is not None:
            # LibRaw numbers a Bayer sensor's second green 3.
            channel = 1 if colour == raw.num_colors == 3 else colour
            plateaus.append((channel, top, blacks[colour], sites))
    for channel, top, black, sites in plateaus:
        # Without noise, as in a simulation, any patch is a plateau, but at a level for each colour.
        shared = any(other != channel and level == top for other, level, *_ in plateaus)
        if shared or _has_noise(sites, black, top):
            levels[channel] = min(levels[channel], (top - black) / (raw.white_level - min(blacks)))
    return tuple(levels.tolist())


def _planes(raw: Any) -> list[tuple[int, np.ndarray]]:
    """Return the counts of each colour of photosite, in rows and columns."""
    image = raw.raw_image_visible
    if image.ndim == 3:
        return [(colour, image[..., colour]) for colour in range(raw.num_colors)]
    side = len(raw.raw_pattern)
    colours = raw.raw_colors_visible[:side, :side]
    return [(int(colour), image[y::side, x::side]) for (y, x), colour in np.ndenumerate(colours)]


def _plateau(sites: Shaped[np.ndarray, "rows columns"], black: int, white: int) -> int | None:
    """Return the count at which many sites have stopped, with hardly any above, if there is one."""
    bright = sites[sites >= black + _LOWEST_SATURATION * (white - black)]
    if len(bright) < _FEWEST_SITES:
        return None
    highest = int(np.partition(bright, -_FEWEST_SITES)[-_FEWEST_SITES])
    width = max(1, round(_PLATEAU_WIDTH * (highest - black)))
    counts, start = np.bincount(bright), highest - 4 * width
    top = start + int(counts[start:].argmax())
    on, below = counts[top - width : top + width + 1], counts[top - 3 * width - 1 : top - width]
    return top if on.sum() >= max(_FEWEST_SITES, _PILE_UP * below.sum()) else None


def _has_noise(sites: Shaped[np.ndarray, "rows columns"], black: int, top: int) -> bool:
    """Say whether the lighter sites below a plateau differ from their neighbours."""
    shares = (sites[::16].astype(float) - black) / (top - black)
    steps = np.abs(np.diff(shares))[(shares[:, 1:] > 0.3) & (shares[:, 1:] < 0.98)]
    return bool(steps.size and np.median(steps) > _LEAST_NOISE)
