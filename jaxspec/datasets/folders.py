"""The scenes in a user's folder: cube files with their images, and folders of band images."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from jaxspec.datasets.sources import SPLIT_NAMES, SceneFiles, below
from jaxspec.errors import InputError, refuse_all
from jaxspec.io.cubes import band_images, formats, tiff
from jaxspec.io.images import SUFFIXES, TIFF_SUFFIXES

IMAGE_ENDINGS = ("", "_rgb", "_clean", "_camera", "_realworld")
# What may stand beside a split's name, as in Train_Spec or rgb-test.
_CONTENTS = r"(?:cubes?|spec|spectral|hsi?|gt|rgb|images?|pictures?|data|set|scenes)"


def find_splits(
    root: Path, paired: bool, variable: str | None = None
) -> dict[str | None, list[SceneFiles]]:
    """Return the scenes by the split that a folder above them names, or else under None."""
    splits: dict[str | None, list[SceneFiles]] = defaultdict(list)
    for scene in find_scenes(root, paired, variable):
        first, _, rest = scene.name.partition("/")
        name = rest if rest and _split_of(Path(first)) else scene.name
        folder = scene.cube if scene.cube.is_dir() else scene.cube.parent
        splits[_split_of(folder.relative_to(root))].append(replace(scene, name=name))
    return dict(splits)


def find_scenes(root: Path, paired: bool = True, variable: str | None = None) -> list[SceneFiles]:
    """List the cube files and the folders of band images at any depth, in order of path.

    Unless they are to be ``paired``, a cube may have any number of images, and gets none.
    ``variable`` names the cube in each file that holds arrays by name.
    """
    files = below(root)
    arrays = list(filter(formats.holds_cube, files))
    multichannel = _images_among(root, arrays, variable)
    cube_files = [path for path in arrays if path not in multichannel]
    plain = {path for path in files if path.suffix.lower() in SUFFIXES} - set(arrays)
    images = sorted(plain | multichannel)
    candidates = _candidates(root, cube_files, images)
    pairs = _pair(candidates) if paired else {}
    scenes = [
        SceneFiles(
            path.relative_to(root).with_suffix("").as_posix(),
            path,
            pairs.get(path),
            variable=variable if formats.has_variables(path) else None,
        )
        for path in cube_files
    ]
    taken = {path.parent for path in chain(cube_files, *candidates.values())}
    for folder in {path.parent for path in images} - taken:
        if band_images.band_files(folder):
            # CAVE unpacks to NAME/NAME.
            parts = dict.fromkeys(folder.relative_to(root).parts or [folder.resolve().name])
            scenes.append(SceneFiles("/".join(parts), folder))
    if not scenes:
        raise InputError(f"{root} holds no scenes; each is {formats.KINDS}")
    return sorted(scenes, key=lambda scene: scene.cube)


def _split_of(folder: Path) -> str | None:
    for part in folder.parts:
        for split, names in SPLIT_NAMES.items():
            pattern = rf"(?:{_CONTENTS}[-_ ])?(?:{'|'.join(names)})(?:[-_ ]?{_CONTENTS})?"
            if re.fullmatch(pattern, part.lower()):
                return split
    return None


def _images_among(root: Path, arrays: list[Path], variable: str | None) -> set[Path]:
    """Find the TIFF and ``.npy`` files that could be cubes, but are the images of other cubes."""
    possible = [path for path in arrays if path.suffix.lower() in (*TIFF_SUFFIXES, ".npy")]
    by_stem = _by_stem(possible)
    shape = cache(partial(_shape, variable=variable))
    pairs = [
        (cube, image)
        for cube in arrays
        for image in _named_for(cube, by_stem)
        if image != cube
        and _shares_split(root, image, cube)
        and 0 < math.prod(shape(image)) < math.prod(shape(cube))
        and not _is_converted(image, cube)
    ]
    cubes, images = {cube for cube, _ in pairs}, {image for _, image in pairs}
    # In a folder of nothing but images, one that has no cube is still an image.
    homes = {cube.parent for cube in cubes - images}
    kinds = {(one.parent, min(shape(one))) for one in images if one.parent not in homes}
    folders = {folder for folder, _ in kinds}
    spare = (path for path in possible if path.parent in folders)
    return images | {path for path in spare if (path.parent, min(shape(path))) in kinds}


def _shape(path: Path, variable: str | None) -> tuple[int, ...]:
    """Return the size of an array's axes. A damaged file is reported when it is read as a cube."""
    try:
        return formats.shape(formats.READERS[path.suffix.lower()], path, variable) or (0,)
    except InputError:
        return (0,)


def _is_converted(file: Path, cube: Path) -> bool:
    """Say whether a TIFF under the very name of a cube is that cube at fewer bands."""
    is_twin = file.with_suffix("") == cube.with_suffix("")
    return is_twin and file.suffix.lower() in TIFF_SUFFIXES and tiff.states_wavelengths(file)


def _by_stem(images: list[Path]) -> dict[str, list[Path]]:
    by_stem = defaultdict(list)
    for image in images:
        by_stem[image.stem.lower()].append(image)
    return by_stem


def _named_for(cube: Path, by_stem: dict[str, list[Path]]) -> list[Path]:
    stems = (cube.stem.lower() + ending for ending in IMAGE_ENDINGS)
    return [image for stem in stems for image in by_stem.get(stem, [])]


def _shares_split(root: Path, image: Path, cube: Path) -> bool:
    of_image, of_cube = (_split_of(file.parent.relative_to(root)) for file in (image, cube))
    return of_image in (None, of_cube)


def _candidates(root: Path, cube_files: list[Path], images: list[Path]) -> dict[Path, list[Path]]:
    """Find each cube's images by name: beside it, or else in a folder that holds no cubes."""
    by_stem, homes = _by_stem(images), {path.parent for path in cube_files}
    candidates = {}
    for cube in cube_files:
        named = _named_for(cube, by_stem)
        beside = [image for image in named if image.parent == cube.parent]
        apart = [image for image in named if image.parent not in homes]
        candidates[cube] = beside or [one for one in apart if _shares_split(root, one, cube)]
    return candidates


def _pair(candidates: dict[Path, list[Path]]) -> dict[Path, Path]:
    pairs, faults = {}, []
    owners: dict[Path, Path] = {}
    for cube, found in candidates.items():
        if len(found) > 1:
            faults.append(f"{cube} has two images, {found[0]} and {found[1]}")
        elif found and owners.setdefault(found[0], cube) != cube:
            faults.append(f"{found[0]} could belong to {owners[found[0]]} or to {cube}")
        elif found:
            pairs[cube] = found[0]
    refuse_all(faults, "; keep one")
    return pairs
