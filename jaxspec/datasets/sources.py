"""Where a scene comes from, before it is decoded."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Shaped

from jaxspec.io import images
from jaxspec.io.cubes import formats
from jaxspec.io.cubes.reading import Hints, cube_shape, open_cube
from jaxspec.spectra.containers import Cube

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}


@runtime_checkable
class Source(Protocol):
    """A cube, and perhaps its image. A stamp is plain data that changes when they do."""

    @property
    def name(self) -> str:
        """A name that is known without reading."""

    @property
    def track(self) -> str:
        """The challenge's track that its image is from, such as ``ntire2020_clean``, or none."""

    def cube_stamp(self) -> Any:
        """Identify the cube."""

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""

    def bytes_needed(self) -> int:
        """Estimate the size of the cube and the image in float32."""

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube in about 0..1, and any name stored with it."""

    def read_image(self) -> Shaped[np.ndarray, "height width 3"]:
        """Return the image's stored values."""


@dataclass(frozen=True)
class SceneFiles:
    """A `Source` in files of its own."""

    name: str
    cube: Path
    image: Path | None = None
    white: float | None = None
    """The stored value that stands for 1, if its data set has one."""
    track: str = ""

    def cube_stamp(self) -> Any:
        """Identify the cube."""
        return [self.white, *map(stamp, formats.source_files(self.cube))]

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""
        return stamp(self.image) if self.image else None

    def bytes_needed(self) -> int:
        """Return the size of the cube and the image in float32."""
        height, width, bands = cube_shape(self.cube)
        return 4 * height * width * (bands + 3)

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube, and no other name."""
        return open_cube(self.cube, replace(hints, white=hints.white or self.white)).whole(), ""

    def read_image(self) -> Shaped[np.ndarray, "height width 3"]:
        """Return the image's stored values."""
        assert self.image is not None
        return images.read_colour(self.image).pixels


def stamp(path: Path) -> list[Any]:
    """Identify a file's contents without reading them."""
    # The change time, which no program can set, catches an edit that keeps the other two.
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def visible(folder: Path) -> list[Path]:
    """List a folder, without what operating systems hide in it."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def below(folder: Path) -> list[Path]:
    """List the visible files at any depth."""
    return [file for one in visible(folder) for file in (below(one) if one.is_dir() else [one])]
