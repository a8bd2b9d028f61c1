"""Where a scene comes from, before it is decoded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Shaped

from jaxspec.datasets.scenes import content_hash
from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.cubes import formats
from jaxspec.io.cubes.reading import Hints, cube_shape, open_cube
from jaxspec.spectra.containers import Cube, check_unit_range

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

    @property
    def synthetic(self) -> bool:
        """Whether it was made up, and not measured."""

    def cube_stamp(self) -> Any:
        """Identify the cube."""

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""

    def bytes_needed(self) -> int:
        """Estimate the size of the cube and the image in float32."""

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube in about 0..1, and any name stored with it."""

    def read_image(self) -> Shaped[np.ndarray, "height width channels"]:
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
    variable: str | None = None
    """The cube's name among its file's arrays."""
    synthetic = False

    def cube_stamp(self) -> Any:
        """Identify the cube."""
        return [self.white, self.variable, *map(stamp, formats.source_files(self.cube))]

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""
        return stamp(self.image) if self.image else None

    def bytes_needed(self) -> int:
        """Return the size of the cube and the image in float32."""
        height, width, bands = cube_shape(self.cube, self.variable)
        return 4 * height * width * (bands + 3)

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube, and no other name."""
        hints = replace(hints, white=hints.white or self.white, variable=self.variable)
        return open_cube(self.cube, hints).whole(), ""

    def read_image(self) -> Shaped[np.ndarray, "height width channels"]:
        """Return the image's stored values."""
        assert self.image is not None
        return images.read_colour(self.image).pixels


@dataclass(frozen=True)
class SceneArrays:
    """A scene from a program. Give functions in place of arrays to hold only one scene at a time.

    Attributes:
        name: What scores call it.
        cube: Its `Cube`, in about 0..1, or a function that reads it.
        image: Its height x width x channels as uint8, uint16 or floats in 0..1, or a function that
            reads them. Without one, the image is simulated.
        synthetic: Whether it was made up, as every score will then say.

    Example:
        >>> cube = api.Cube(np.full((32, 32, 31), 0.5), api.wavelength_range(400, 700, 10))
        >>> scene = api.SceneArrays("grey", cube, synthetic=True)
    """

    name: str
    cube: Cube | Callable[[], Cube]
    image: np.ndarray | Callable[[], np.ndarray] | None = None
    synthetic: bool = False
    track = ""

    def cube_stamp(self) -> Any:
        """Identify the cube."""
        return self._summary

    def image_stamp(self) -> Any:
        """Identify the image, or return None if there is none."""
        if self.image is None:
            return None
        pixels = self.read_image()
        return [content_hash(pixels), pixels.shape]

    def bytes_needed(self) -> int:
        """Estimate the size of the cube and the image in float32."""
        height, width, bands = self._summary["shape"]
        return 4 * height * width * (bands + 3)

    def read_cube(self, hints: Hints) -> tuple[Cube, str]:
        """Return the cube, and no other name. It is in 0..1 already, whatever ``hints`` say."""
        cube = self._cube()
        if not np.isfinite(cube.values).all():
            raise InputError(f"{self.name} holds values that are NaN or infinite")
        check_unit_range(cube.values, self.name)
        return Cube(cube.values.astype(np.float32), cube.wavelengths.astype(float)), ""

    def read_image(self) -> Shaped[np.ndarray, "height width channels"]:
        """Return the image's stored values."""
        pixels = np.asarray(self.image() if callable(self.image) else self.image)
        floats = pixels.dtype.kind == "f" and np.isfinite(pixels).all() and pixels.mean() <= 1
        if pixels.ndim != 3 or not (floats or pixels.dtype in (np.uint8, np.uint16)):
            raise InputError(
                f"the image of {self.name} must be height x width x channels, of uint8, uint16 or "
                "finite floats in 0..1"
            )
        return pixels

    def _cube(self) -> Cube:
        cube = self.cube() if callable(self.cube) else self.cube
        if not isinstance(cube, Cube) or cube.values.ndim != 3:
            raise InputError(f"the cube of {self.name} must be an api.Cube, with three axes")
        return cube

    @cached_property
    def _summary(self) -> dict[str, Any]:
        cube = self._cube()
        return {
            "hash": content_hash(cube.values),
            "shape": cube.values.shape,
            "wavelengths": cube.wavelengths.tolist(),
        }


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
