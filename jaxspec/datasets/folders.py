"""The scenes in a user's folder: cube files with their images, and folders of band images."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path

from jaxspec.datasets.sources import SPLIT_NAMES, SceneFiles, below
from jaxspec.errors import InputError, refuse_all
from jaxspec.io import images as image_files
from jaxspec.io.cubes import band_images, formats

_IMAGE_ENDINGS = ("", "_rgb", "_clean", "_camera", "_realworld")
# What may stand beside a split's name, as in Train_Spec or rgb-test.
_CONTENTS = r"(?:cubes?|spec|spectral|hsi?|gt|rgb|images?|pictures?|data|set|scenes)"


def find_splits(root: Path, paired: bool) -> dict[str | None, list[SceneFiles]]:
    """Return the scenes by the split that a folder above them names, or else under None."""
    splits: dict[str | None, list[SceneFiles]] = defaultdict(list)
    for scene in find_scenes(root, paired):
        first, _, rest = scene.name.partition("/")
        name = rest if rest and _split_of(Path(first)) else scene.name
        folder = scene.cube if scene.cube.is_dir() else scene.cube.parent
        splits[_split_of(folder.relative_to(root))].append(replace(scene, name=name))
    return dict(splits)


def find_scenes(root: Path, paired: bool = True) -> list[SceneFiles]:
    """List the cube files and the folders of band images at any depth, in order of path.

    Unless they are to be ``paired``, a cube may have any number of images, and gets none.
    """
    files = below(root)
    cube_files = list(filter(formats.holds_cube, files))
    others = sorted(set(files) - set(cube_files))
    images = [path for path in others if path.suffix.lower() in image_files.SUFFIXES]
    candidates = _candidates(root, cube_files, images)
    pairs = _pair(candidates) if paired else {}
    scenes = [
        SceneFiles(path.relative_to(root).with_suffix("").as_posix(), path, pairs.get(path))
        for path in cube_files
    ]
    taken = {path.parent for path in chain(cube_files, *candidates.values())}
    for folder in {path.parent for path in images} - taken:
        if band_images.band_files(folder):
            # CAVE unpacks to NAME/NAME.
            parts = dict.fromkeys(folder.relative_to(root).parts or [folder.resolve().name])
            scenes.append(SceneFiles("/".join(parts), folder))
    if not scenes:
        raise InputError(
            f"{root} holds no scenes: .hdr, .tif, .mat, .npy or .npz cubes, or band images"
        )
    return sorted(scenes, key=lambda scene: scene.cube)


def _split_of(folder: Path) -> str | None:
    for part in folder.parts:
        for split, names in SPLIT_NAMES.items():
            pattern = rf"(?:{_CONTENTS}[-_ ])?(?:{'|'.join(names)})(?:[-_ ]?{_CONTENTS})?"
            if re.fullmatch(pattern, part.lower()):
                return split
    return None


def _candidates(root: Path, cube_files: list[Path], images: list[Path]) -> dict[Path, list[Path]]:
    """Find each cube's images by name: beside it, or else in a folder that holds no cubes."""

    def split(file: Path) -> str | None:
        return _split_of(file.parent.relative_to(root))

    by_stem = defaultdict(list)
    for image in images:
        by_stem[image.stem.lower()].append(image)
    homes, candidates = {path.parent for path in cube_files}, {}
    for cube in cube_files:
        named = [p for ending in _IMAGE_ENDINGS for p in by_stem[cube.stem.lower() + ending]]
        candidates[cube] = [p for p in named if p.parent == cube.parent] or [
            p for p in named if p.parent not in homes and split(p) in (None, split(cube))
        ]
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
