"""The scenes in a user's folder: cube files with their pictures, and folders of band images."""

from collections import defaultdict
from pathlib import Path

from jaxspec.datasets.sources import SPLIT_NAMES, SceneFiles, below, visible
from jaxspec.errors import InputError, refuse_all
from jaxspec.io import band_images, cubes, images

_PICTURE_ENDINGS = ("", "_rgb", "_clean", "_camera", "_realworld")


def find_splits(root: Path) -> dict[str, list[SceneFiles]]:
    """Return the scenes of each split folder that ``root`` has, or nothing if it has none."""
    folders: dict[str, Path] = {}
    for child in visible(root):
        for split, names in SPLIT_NAMES.items():
            if child.is_dir() and child.name.lower() in names:
                if split in folders:
                    raise InputError(f"{root} has both {folders[split].name}/ and {child.name}/")
                folders[split] = child
    return {split: find_scenes(folder) for split, folder in folders.items()}


def find_scenes(root: Path) -> list[SceneFiles]:
    """List the cube files and the folders of band images at any depth, in order of path."""
    files = below(root)
    cube_files = [path for path in files if path.suffix.lower() in cubes.FORMATS]
    pictures = _pair(cube_files, [path for path in files if path.suffix.lower() in images.SUFFIXES])
    scenes = [
        SceneFiles(path.relative_to(root).with_suffix("").as_posix(), path, pictures.get(path))
        for path in cube_files
    ]
    taken = {path.parent for path in [*cube_files, *pictures.values()]}
    for folder in {path.parent for path in files} - taken:
        if band_images.band_files(folder):
            # CAVE unpacks to NAME/NAME.
            parts = dict.fromkeys(folder.relative_to(root).parts or [folder.resolve().name])
            scenes.append(SceneFiles("/".join(parts), folder))
    if not scenes:
        raise InputError(
            f"{root} holds no scenes: .npy, .mat or .hdr cubes, or folders of band images"
        )
    return sorted(scenes, key=lambda scene: scene.cube)


def _pair(cube_files: list[Path], pictures: list[Path]) -> dict[Path, Path]:
    """Find each cube's picture by name: beside it, or else in a folder that holds no cubes."""
    by_stem = defaultdict(list)
    for picture in pictures:
        by_stem[picture.stem.lower()].append(picture)
    homes, pairs, faults = {path.parent for path in cube_files}, {}, []
    owners: dict[Path, Path] = {}
    for cube in cube_files:
        named = [p for ending in _PICTURE_ENDINGS for p in by_stem[cube.stem.lower() + ending]]
        found = [p for p in named if p.parent == cube.parent]
        found = found or [p for p in named if p.parent not in homes]
        if len(found) > 1:
            faults.append(f"{cube} has two pictures, {found[0]} and {found[1]}")
        elif found and owners.setdefault(found[0], cube) != cube:
            faults.append(f"{found[0]} could belong to {owners[found[0]]} or to {cube}")
        elif found:
            pairs[cube] = found[0]
    refuse_all(faults, "; keep one")
    return pairs
