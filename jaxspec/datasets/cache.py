"""Scenes decoded once into ``.npy`` files, from which patches are memory-mapped."""

import hashlib
import json
import mmap
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxspec.datasets.layout import SceneFiles
from jaxspec.datasets.scenes import PAIRED, SIMULATED, Scene, content_hash
from jaxspec.errors import InputError
from jaxspec.io import cubes, images
from jaxspec.runs.atomic import atomic_path, write_json
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Cube, wavelength_range
from jaxspec.spectra.simulation import ntire2020_clean

# Raise this when decoding or simulation changes, so that old entries are not used.
_REVISION = 2
_INDEX, _RGB, _CUBE = "scene.json", "rgb.npy", "cube.npy"


@dataclass(frozen=True)
class Preparation:
    """How files become a scene."""

    wavelengths: Sequence[float]
    """First, last and step in nm, for files that state no wavelengths."""
    white: float | None = None
    """The stored value that stands for 1; by default 1, or an integer type's largest."""
    simulate: bool = False
    """Simulate RGB even where a cube has a picture."""


def load_scenes(
    sources: Sequence[SceneFiles], preparation: Preparation, cache: Path
) -> list[Scene]:
    """Return the scenes, first decoding, one at a time, those that ``cache`` lacks."""
    entries = [cache / _key(source, preparation) for source in sources]
    missing = {
        entry: source
        for entry, source in zip(entries, sources, strict=True)
        if not all((entry / name).exists() for name in (_INDEX, _RGB, _CUBE))
    }
    if missing:
        _check_free_disk(cache, list(missing.values()))
        with progress("caching scenes", len(missing)) as report:
            for done, (entry, source) in enumerate(missing.items(), 1):
                _write_entry(entry, source, preparation)
                report(done)
    return [_read_entry(entry, source.name) for entry, source in zip(entries, sources, strict=True)]


def _key(source: SceneFiles, preparation: Preparation) -> str:
    # Hashing the contents would read the whole data set at every start. The change time, which no
    # program can set, catches an edit that keeps the size and the modification time.
    picture = _picture(source, preparation)
    paths = cubes.source_files(source.cube) + ([picture] if picture else [])
    stats = {str(path.resolve()): path.stat() for path in paths}
    files = {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()}
    identity = [_REVISION, files, preparation.wavelengths, preparation.white]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _picture(source: SceneFiles, preparation: Preparation) -> Path | None:
    return None if preparation.simulate else source.picture


def _check_free_disk(cache: Path, sources: Sequence[SceneFiles]) -> None:
    shapes = [cubes.cube_shape(source.cube) for source in sources]
    needed = sum(4 * height * width * (bands + 3) for height, width, bands in shapes)
    cache.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache).free
    if needed > free:
        raise InputError(
            f"the scene cache needs {needed / 1e6:,.0f} MB but {cache} has {free / 1e6:,.0f} MB "
            "free; make room, or place it elsewhere with --cache"
        )


def _write_entry(entry: Path, source: SceneFiles, preparation: Preparation) -> None:
    cube = cubes.read_cube(
        source.cube, wavelength_range(*preparation.wavelengths), preparation.white
    )
    if picture := _picture(source, preparation):
        rgb, encoding = images.read_rgb(picture), PAIRED
    else:
        rgb, encoding = ntire2020_clean(cube), SIMULATED
    if rgb.shape[:2] != cube.values.shape[:2]:
        raise InputError(f"{source.picture} is {rgb.shape[:2]} but its cube is {cube.values.shape}")
    if not rgb.any():
        raise InputError(
            f"{source.cube} gives an all-black picture; remove it, or set --config.data.white "
            "to the stored value that stands for 1"
        )
    for name, values in ((_RGB, rgb), (_CUBE, cube.values)):
        with atomic_path(entry / name) as draft:
            np.save(draft, np.ascontiguousarray(values))
    index = {
        "wavelengths": cube.wavelengths.tolist(),
        "size": rgb.shape[:2],
        "encoding": encoding,
        "cube_hash": content_hash(cube.values),
        "rgb_hash": content_hash(rgb),
    }
    write_json(entry / _INDEX, index)


def _read_entry(entry: Path, name: str) -> Scene:
    index = json.loads((entry / _INDEX).read_bytes())
    wavelengths = np.array(index.pop("wavelengths"))
    size = tuple(index.pop("size"))
    # Parsing a header takes longer than reading a patch, so it is done once.
    rgb, cube = (_Stored.of(entry / file) for file in (_RGB, _CUBE))
    return Scene(
        name, wavelengths, size, open=lambda: (rgb.map(), Cube(cube.map(), wavelengths)), **index
    )


class _Stored(NamedTuple):
    """Where a ``.npy`` file keeps its values."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int

    @classmethod
    def of(cls, path: Path) -> "_Stored":
        values = np.load(path, mmap_mode="r")
        return cls(path, values.shape, values.dtype, values.offset)

    def map(self) -> np.ndarray:
        # Each caller gets a fresh map: ones kept open would hold a file and resident pages a scene.
        with self.path.open("rb", buffering=0) as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self.dtype, mapped, self.offset)
