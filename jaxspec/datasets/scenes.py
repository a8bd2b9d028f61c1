"""A scene: a cube and the RGB picture from which it is to be recovered."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped

from jaxspec.errors import InputError
from jaxspec.spectra.containers import Cube, Wavelengths, describe_bands, same_bands

SIMULATED = "ntire2020_clean"
"""The encoding of RGB that `jaxspec.spectra.simulation.ntire2020_clean` made."""
PAIRED = "paired_pictures"
"""The encoding of RGB that came with the cubes, whatever made it."""

Picture = Float[np.ndarray, "height width 3"]


@dataclass(frozen=True)
class Scene:
    """A scene's description. Its pixels are opened on demand, so any number can be listed."""

    name: str
    wavelengths: Wavelengths
    size: tuple[int, int]
    """Height and width."""
    encoding: str
    cube_hash: str
    """Identifies the scene, whatever its name or file format."""
    rgb_hash: str
    open: Callable[[], tuple[Picture, Cube]]
    """Returns the picture and the cube, both float32 in about 0..1 and perhaps memory-mapped."""
    synthetic: bool = False


def content_hash(values: Shaped[np.ndarray, "..."]) -> str:
    """Return the SHA-256 of an array's values."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def check_splits(splits: Mapping[str, Sequence[Scene]]) -> None:
    """Refuse scenes that differ in bands or in the kind of RGB, or that occur in two splits."""
    first = splits["train"][0]
    homes: dict[str, tuple[str, str]] = {}
    for split, scenes in splits.items():
        for scene in scenes:
            if not same_bands(scene.wavelengths, first.wavelengths):
                raise InputError(
                    f"{scene.name} ({describe_bands(scene.wavelengths)}) has other bands than "
                    f"{first.name} ({describe_bands(first.wavelengths)})"
                )
            if scene.encoding != first.encoding:
                paired, bare = (scene, first) if scene.encoding == PAIRED else (first, scene)
                raise InputError(
                    f"{paired.name} has an RGB picture but {bare.name} has none; add the missing "
                    "pictures, or pass --config.data.simulate=True to simulate them all"
                )
            home, twin = homes.setdefault(scene.cube_hash, (split, scene.name))
            if home != split:
                raise InputError(
                    f"{scene.name} ({split}) is a copy of {twin} ({home}); remove one of them"
                )
