"""Finding the scenes in a folder, and dividing them into training, validation and test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io import band_images, cubes, images

SPLITS = ("train", "valid", "test")

_FOLDER_NAMES = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}
_PICTURE_ENDINGS = ("", "_rgb", "_clean", "_camera", "_realworld")


@dataclass(frozen=True)
class SceneFiles:
    """Where a scene's cube is, and its RGB picture if it has one."""

    name: str
    cube: Path
    picture: Path | None = None


def find_splits(root: Path) -> dict[str, list[SceneFiles]]:
    """Return the scenes of each split folder that ``root`` has, or nothing if it has none."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; --data takes a folder of scenes")
    folders: dict[str, Path] = {}
    for child in _children(root):
        for split, names in _FOLDER_NAMES.items():
            if child.is_dir() and child.name.lower() in names:
                if split in folders:
                    raise InputError(f"{root} has both {folders[split].name}/ and {child.name}/")
                folders[split] = child
    return {split: find_scenes(folder) for split, folder in folders.items()}


def find_scenes(folder: Path) -> list[SceneFiles]:
    """List the cube files and the folders of band images at any depth, in order of name."""
    scenes = list(_walk(folder, folder))
    if not scenes:
        raise InputError(f"{folder} holds no scenes: .npy or .mat cubes, or folders of band images")
    return scenes


def divide(root: Path, held_out: float, seed: int) -> dict[str, list[SceneFiles]]:
    """Return all three splits of a folder.

    Without a validation folder, the fraction ``held_out`` of the training scenes is set aside for
    validation, and without any split folder as many again for the test.
    """
    splits = find_splits(root) or {"train": find_scenes(root)}
    if "train" not in splits:
        raise InputError(f"{root} has {' and '.join(splits)} scenes but no train/ folder")
    missing = [] if "valid" in splits else [split for split in SPLITS if split not in splits]
    pool = splits["train"]
    count = max(1, round(held_out * len(pool)))
    if len(pool) <= count * len(missing):
        raise InputError(
            f"{root} has too few scenes to train on ({len(pool)}) to set {count} aside for "
            f"{' and for '.join(missing)}; add scenes, or sort them into train/ and valid/"
        )
    shuffled = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))]
    for split in missing:
        splits[split], shuffled = shuffled[:count], shuffled[count:]
    splits["train"] = shuffled
    return {split: sorted(splits.get(split, []), key=lambda s: s.name) for split in SPLITS}


def _walk(folder: Path, root: Path) -> Iterator[SceneFiles]:
    children = _children(folder)
    files = [path for path in children if path.suffix.lower() in cubes.FORMATS and path.is_file()]
    for path in files:
        name = path.relative_to(root).with_suffix("").as_posix()
        yield SceneFiles(name, path, _picture(path, children))
    if not files and band_images.band_files(folder):
        # CAVE unpacks to NAME/NAME.
        parts = dict.fromkeys(folder.relative_to(root).parts or [folder.resolve().name])
        yield SceneFiles("/".join(parts), folder)
    for child in children:
        if child.is_dir():
            yield from _walk(child, root)


def _picture(cube: Path, neighbours: Sequence[Path]) -> Path | None:
    stems = [cube.stem.lower() + ending for ending in _PICTURE_ENDINGS]
    found = [
        p for p in neighbours if p.stem.lower() in stems and p.suffix.lower() in images.SUFFIXES
    ]
    if len(found) > 1:
        raise InputError(f"{cube} has two pictures, {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
