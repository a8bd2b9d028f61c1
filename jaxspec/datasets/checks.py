"""Faults in a set of scenes, found and named before training starts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
from jaxtyping import Float

from jaxspec.datasets.scenes import PAIRED, Picture, Scene
from jaxspec.errors import InputError, refuse_all
from jaxspec.spectra.containers import describe_bands, same_bands

# Exposures differ by less than this; percentages, bytes and counts from 0..1 by more.
_WIDEST_SCALES = 50
_COMPARED_PIXELS = 64
# A picture's correlation with its cube, and the lead of another orientation that proves it wrong.
_ALIKE, _LEAD = 0.7, 0.3
_BLACK = 1 / 255


def check_pair(name: str, picture: Picture, cube: Float[np.ndarray, "_ _ bands"]) -> None:
    """Refuse a picture that is black, of another size than its cube, or transposed or mirrored."""
    if picture.shape[:2] != cube.shape[:2]:
        fault = "transposed" if picture.shape[:2] == cube.shape[1::-1] else "of another size"
        sizes = [f"{x.shape[1]}x{x.shape[0]}" for x in (picture, cube)]
        raise InputError(f"{name}: its picture, {sizes[0]}, is {fault}; its cube is {sizes[1]}")
    if picture.max() < _BLACK:
        raise InputError(
            f"{name} gives an all-black picture; remove it, or set --config.data.white "
            "to the stored value that stands for 1"
        )
    step = max(1, min(cube.shape[:2]) // _COMPARED_PIXELS)
    grey, wanted = picture.mean(2), cube[::step, ::step].mean(2).ravel()
    views = [np.rot90(one, turns) for one in (grey, grey.T) for turns in range(4)]
    views = [view[::step, ::step].ravel() for view in views if view.shape == grey.shape]
    if np.ptp(wanted) and all(np.ptp(view) for view in views):
        given, *others = np.corrcoef(wanted, views)[0, 1:]
        if max(others) > max(_ALIKE, given + _LEAD):
            raise InputError(f"{name}: its picture is transposed, turned or mirrored from its cube")


def check_splits(splits: Mapping[str, Sequence[Scene]]) -> None:
    """Refuse scenes that differ in bands, scale or the kind of RGB, or that are in two splits."""
    scenes = [scene for split in splits.values() for scene in split]
    usual = np.array(Counter(tuple(scene.wavelengths) for scene in scenes).most_common(1)[0][0])
    refuse_all(
        [
            f"{scene.name} ({describe_bands(scene.wavelengths)}) has other bands than most "
            f"({describe_bands(usual)})"
            for scene in scenes
            if not same_bands(scene.wavelengths, usual)
        ]
    )
    if any(scene.encoding == PAIRED for scene in scenes):
        refuse_all(
            [f"{scene.name} has no RGB picture" for scene in scenes if scene.encoding != PAIRED],
            ", though others have; add them, or pass --config.data.simulate=True to simulate all",
        )
    peak = median(scene.peak for scene in scenes)
    refuse_all(
        [
            f"{scene.name} reaches {scene.peak:.3g}"
            for scene in scenes
            if not peak / _WIDEST_SCALES <= scene.peak <= peak * _WIDEST_SCALES
        ],
        f", where most scenes reach about {peak:.3g}; bring them to one scale",
    )
    homes: dict[str, tuple[str, str]] = {}
    copies = []
    for split, listed in splits.items():
        for scene in listed:
            home, twin = homes.setdefault(scene.cube_hash, (split, scene.name))
            if home != split:
                copies.append(f"{scene.name} ({split}) is a copy of {twin} ({home})")
    refuse_all(copies, "; remove one of each pair")
