"""Scenes decoded once into ``.npy`` files, from which patches are memory-mapped."""

import hashlib
import json
import mmap
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxspec.datasets.checks import check_lit, check_pair
from jaxspec.datasets.scenes import Scene, content_hash, fingerprint_of, thumbnail_of
from jaxspec.datasets.simulated import simulate_image
from jaxspec.datasets.sources import Source
from jaxspec.errors import InputError, refuse_all
from jaxspec.io.cubes.reading import Hints
from jaxspec.runs.atomic import atomic_path, write_json
from jaxspec.runs.caches import Lease
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Cube, Wavelengths, default_channels, wavelength_range
from jaxspec.spectra.recipes import PAIRED, SIMULATED, Simulator, readings

# Raise this when decoding or simulation changes, so that old entries are not used.
_REVISION = 8


@dataclass(frozen=True)
class Preparation:
    """How a source becomes a scene."""

    wavelengths: Sequence[float]
    """First, last and step in nm, for files that state no wavelengths."""
    white: float | None = None
    """The stored value that stands for 1; by default 1, or an integer type's largest."""
    simulate: bool = False
    """Simulate RGB even where a cube has an image."""
    simulator: Callable[[Wavelengths], Simulator] = Simulator.of


def load_scenes(sources: Sequence[Source], preparation: Preparation, cache: Path) -> list[Scene]:
    """Return the scenes, first decoding, one at a time, those that ``cache`` lacks.

    All are tried, so that the error names every scene that is at fault.
    """
    settings = [_REVISION, preparation.wavelengths, preparation.white]
    entries = [cache / _digest([settings, source.cube_stamp()]) for source in sources]
    lease = Lease(cache, entries)
    missing = [s for s, e in zip(sources, entries, strict=True) if not (e / "cube.npy").exists()]
    _make_room(cache, missing, lease)
    scenes, faults, simulators = [], [], {}

    def simulator(wavelengths: Wavelengths) -> Simulator:
        if (key := wavelengths.tobytes()) not in simulators:
            simulators[key] = preparation.simulator(wavelengths)
        return simulators[key]

    with progress("reading scenes", len(sources)) as report:
        for done, (source, entry) in enumerate(zip(sources, entries, strict=True), 1):
            try:
                scenes.append(_load(source, entry, preparation, simulator, lease))
            except InputError as error:
                faults.append(str(error))
            report(done)
    refuse_all(faults)
    lease.prune()
    return scenes


def _load(
    source: Source,
    entry: Path,
    preparation: Preparation,
    simulator: Callable[[Wavelengths], Simulator],
    lease: Lease,
) -> Scene:
    """Keep the cube once, and beside it each image that is asked for."""

    def decode() -> tuple[np.ndarray, dict[str, Any]]:
        assumed = wavelength_range(*preparation.wavelengths)
        cube, name = source.read_cube(Hints(assumed, preparation.white, True, "--config.data."))
        return cube.values, {
            "name": name,
            "wavelengths": cube.wavelengths.tolist(),
            "fingerprint": fingerprint_of(cube.values),
            "thumbnail": thumbnail_of(cube),
        }

    cube, notes = _cached(entry / "cube", decode)
    name, wavelengths = notes["name"] or source.name, np.array(notes["wavelengths"])
    paired = None if preparation.simulate else source.image_stamp()
    camera = None if paired else simulator(wavelengths)

    def image() -> tuple[np.ndarray, dict[str, Any]]:
        if camera:
            values = simulate_image(camera, Cube(cube.map(), wavelengths), notes["hash"])
        else:
            values = readings(source.read_image())
            check_pair(name, values, Cube(cube.map(), wavelengths))
        check_lit(name, values)
        return values, {}

    rgb, image_notes = _cached(entry / _digest(camera.to_json() if camera else paired), image)
    return Scene(
        name,
        wavelengths,
        size=(cube.shape[0], cube.shape[1]),
        encoding=PAIRED if paired else SIMULATED,
        cube_hash=notes["hash"],
        rgb_hash=image_notes["hash"],
        open=partial(_open, rgb, cube, wavelengths, lease),
        peak=notes["peak"],
        rgb_peak=image_notes["peak"],
        fingerprint=notes["fingerprint"],
        track=source.track if paired else "",
        channels=camera.channels if camera else default_channels(rgb.shape[2]),
        thumbnail=notes["thumbnail"],
        synthetic=source.synthetic,
    )


def _digest(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _make_room(cache: Path, sources: Sequence[Source], lease: Lease) -> None:
    needed = 0
    for source in sources:
        # Decoding will report it, with all the others.
        with suppress(InputError):
            needed += source.bytes_needed()
    lease.prune(needed)
    if needed > (free := shutil.disk_usage(cache).free):
        raise InputError(
            f"the scene cache needs {needed / 1e6:,.0f} MB but {cache} has {free / 1e6:,.0f} MB "
            "free; make room, or place it elsewhere with --cache"
        )


class _Stored(NamedTuple):
    """Where a ``.npy`` file keeps its values. Parsing its header takes longer than a patch does."""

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


def _open(
    rgb: _Stored, cube: _Stored, wavelengths: Wavelengths, _lease: Lease
) -> tuple[np.ndarray, Cube]:
    """Map a scene's files. They are kept from pruning for as long as the scene holds the lease."""
    return rgb.map(), Cube(cube.map(), wavelengths)


def _cached(
    stem: Path, make: Callable[[], tuple[np.ndarray, dict[str, Any]]]
) -> tuple[_Stored, dict[str, Any]]:
    """Return an array and the notes on it, with its hash and peak, making them if need be."""
    array, notes_file = stem.with_suffix(".npy"), stem.with_suffix(".json")
    with suppress(FileNotFoundError, EOFError, ValueError):  # One is absent, or cut short.
        return _Stored.of(array), json.loads(notes_file.read_bytes())
    values, notes = make()
    with atomic_path(array) as temporary:
        np.save(temporary, np.ascontiguousarray(values))
    write_json(notes_file, notes | {"hash": content_hash(values), "peak": float(values.max())})
    return _Stored.of(array), json.loads(notes_file.read_bytes())
