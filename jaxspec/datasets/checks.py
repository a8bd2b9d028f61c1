"""Faults in a set of scenes, found and named before training starts."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from statistics import median

import numpy as np

from jaxspec.datasets.scenes import Image, Scene, is_copy
from jaxspec.errors import InputError, refuse_all
from jaxspec.spectra.containers import Cube, describe_bands, describe_channels, same_bands
from jaxspec.spectra.recipes import PAIRED

# Exposures differ by less than this; percentages, bytes and counts from 0..1 by more. Against its
# own image a cube varies less, so that 12 bits can be told from 16.
_WIDEST_SCALES, _WIDEST_PAIRED_SCALES = 50, 10
_COMPARED_PIXELS = 64
# Of an image's correlation with its cube: the least, and the lead that proves another view right.
_RELATED, _LEAD = 0.4, 0.3
_BLACK = 1 / 255
_VISIBLE_NM = (400, 700)


def check_lit(name: str, image: Image) -> None:
    """Refuse an image that is all black."""
    if image.max() < _BLACK:
        raise InputError(
            f"{name} gives an all-black image; remove it, or set --config.data.white "
            "to the stored value that stands for 1"
        )


def check_pair(name: str, image: Image, cube: Cube) -> None:
    """Refuse an image that does not show its cube, pixel for pixel, or whose RGB is reversed."""
    size = cube.values.shape[:2]
    if image.shape[:2] != size:
        fault = "transposed" if image.shape[:2] == size[::-1] else "of another size"
        sizes = [f"{x.shape[1]}x{x.shape[0]}" for x in (image, cube.values)]
        raise InputError(f"{name}: its image, {sizes[0]}, is {fault}; its cube is {sizes[1]}")
    step = max(1, min(size) // _COMPARED_PIXELS)
    visible = (_VISIBLE_NM[0] <= cube.wavelengths) & (cube.wavelengths <= _VISIBLE_NM[1])
    is_rgb = image.shape[2] == 3
    if is_rgb and visible.sum() < 3:
        return
    spectra = cube.values[::step, ::step]
    if is_rgb:
        spectra = spectra[..., visible]
    views = [np.rot90(one, turns) for one in (image, image.swapaxes(0, 1)) for turns in range(4)]
    views = [view[::step, ::step] for view in views if view.shape == image.shape]
    given, *others = (_likeness(view, spectra) for view in views)
    if max(others) > _LEAD + max(_RELATED, given):
        raise InputError(f"{name}: its image is transposed, turned or mirrored from its cube")
    if given < _RELATED:
        raise InputError(f"{name}: its image does not resemble its cube")
    if (
        is_rgb
        and _correlation(_redness(views[0]), _redness(spectra[..., ::-1])) < -_RELATED - _LEAD
    ):
        raise InputError(f"{name}: its image has red and blue exchanged, or its bands descend")


def _likeness(image: np.ndarray, spectra: np.ndarray) -> float:
    """Correlate brightness. Other channels than RGB may lie anywhere, so take the best band."""
    if image.shape[2] == 3:
        return _correlation(image.mean(2), spectra.mean(2))
    channels, bands = _standardized(image), _standardized(spectra)
    if not (channels.size and bands.size):
        return math.nan
    return float((channels.T @ bands).max() / len(bands))


def _standardized(values: np.ndarray) -> np.ndarray:
    """Return a column for each channel that varies, with a mean of 0 and a deviation of 1."""
    columns = values.reshape(-1, values.shape[2]).astype(float)
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    return (columns - columns.mean(0)) / columns.std(0)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Return NaN, which fails no comparison here, if either is constant."""
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if np.ptp(a) and np.ptp(b) else math.nan


def _redness(red_first: np.ndarray) -> np.ndarray:
    red, _, blue = (part.mean(2) for part in np.array_split(red_first, 3, 2))
    return (red - blue) / (abs(red) + abs(blue) + _BLACK)


def check_splits(splits: Mapping[str, Sequence[Scene]]) -> None:
    """Refuse scenes that differ in bands, channels, scale or encoding, or are in two splits."""
    scenes = [scene for split in splits.values() for scene in split]
    usual = np.array(Counter(tuple(scene.wavelengths) for scene in scenes).most_common(1)[0][0])
    faults = [
        f"{scene.name} ({describe_bands(scene.wavelengths)}) has other bands than most "
        f"({describe_bands(usual)})"
        for scene in scenes
        if not same_bands(scene.wavelengths, usual)
    ]
    count = Counter(len(scene.channels) for scene in scenes).most_common(1)[0][0]
    faults += [
        f"{scene.name} has an image of {describe_channels(len(scene.channels))}, where most have "
        f"{count}"
        for scene in scenes
        if len(scene.channels) != count
    ]
    faults += _other_scales(scenes, lambda scene: scene.peak, _WIDEST_SCALES, "")
    if paired := [scene for scene in scenes if scene.encoding == PAIRED]:
        faults += [
            f"{scene.name} has no RGB image, though others have; add it, or pass "
            "--config.data.simulate=True to simulate all"
            for scene in scenes
            if scene.encoding != PAIRED
        ]
        unit = " times its image's peak"
        faults += _other_scales(paired, lambda s: s.peak / s.rgb_peak, _WIDEST_PAIRED_SCALES, unit)
    faults += [
        f"{scene.name} ({split}) is a copy of {twin.name} ({home}); remove one"
        for home, split in combinations(splits, 2)
        for twin, scene in product(splits[home], splits[split])
        if is_copy(scene, twin.cube_hash, twin.fingerprint)
    ]
    refuse_all(faults)


def _other_scales(
    scenes: Sequence[Scene], measure: Callable[[Scene], float], widest: float, unit: str
) -> list[str]:
    usual = median(map(measure, scenes))
    return [
        f"{scene.name} reaches {measure(scene):.3g}{unit}, where most scenes reach about "
        f"{usual:.3g}; bring them to one scale"
        for scene in scenes
        if not usual / widest <= measure(scene) <= usual * widest
    ]
