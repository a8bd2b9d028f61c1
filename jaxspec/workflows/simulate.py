"""Make pictures of cubes, and readings of spectra."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxspec.datasets import folders
from jaxspec.datasets.scenes import content_hash
from jaxspec.datasets.simulated import build_simulator, noise_source
from jaxspec.errors import InputError
from jaxspec.io import cube_sets, cubes, images
from jaxspec.io.tables import read_table
from jaxspec.io.written_tables import write_table
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import Cube, Spectra, Wavelengths
from jaxspec.spectra.recipes import CLEAN, RECIPES, Simulator

_JPEG = (".jpg", ".jpeg")


@dataclass(frozen=True)
class Exposure:
    """How to photograph. docs/scenes.md explains each field."""

    recipe: str = CLEAN
    camera: str | Path | None = None
    illuminant: str | Path | None = None
    noise: float = 0.0
    jpeg: int | None = None
    gain: float = 1.0
    seed: int = 0

    def simulator(self, wavelengths: Wavelengths) -> Simulator:
        """Return the camera for spectra with these bands."""
        if not 0 < self.gain < math.inf or self.seed < 0:
            raise InputError("--gain must be above 0, and --seed 0 or more")
        simulator = build_simulator(asdict(self), wavelengths)
        return replace(simulator, matrix=self.gain * simulator.matrix)


def simulate(
    source: Cube | Spectra, exposure: Exposure | None = None
) -> UInt8[np.ndarray, "... 3"]:
    """Return the bytes of a cube's picture, or of each spectrum's reading."""
    exposure = exposure or Exposure()
    simulator = exposure.simulator(source.wavelengths)
    rng = noise_source(content_hash(source.values), exposure.seed)
    if isinstance(source, Cube):
        return simulator(source.values, rng)
    if simulator.spatial:
        raise InputError(
            f"a table has no neighbouring pixels for a mosaic or JPEG; use {CLEAN}, or --jpeg 0"
        )
    return simulator(source.values[None], rng)[0]


def simulate_table(
    table: Path, out: Path, exposure: Exposure, white: float | None = None, overwrite: bool = False
) -> Spectra:
    """Write a pairs table: the spectra of ``table``, with their readings in 0..255."""
    if out.suffix.lower() != ".csv" or out.resolve() == table.resolve():
        raise InputError(f"for a table, --out is another .csv file; not {out}")
    check_replaceable(out, overwrite)
    spectra = read_table(table, white).spectra
    columns = dict(zip("RGB", simulate(spectra, exposure).T, strict=True))
    bands = zip((f"{nm:g}" for nm in spectra.wavelengths), spectra.values.T, strict=True)
    write_table(out, spectra.names, columns | dict(bands))
    return spectra


def simulate_pictures(
    inputs: Sequence[Path],
    out: Path,
    exposure: Exposure,
    white: float | None = None,
    wavelengths: Wavelengths | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the picture of one cube as ``out``, or those of any cubes and folders inside it."""
    compressed = exposure.jpeg if exposure.jpeg is not None else RECIPES[exposure.recipe].quality
    targets = _name_pictures(inputs, out, ".jpg" if compressed else ".png")
    if out.suffix.lower() in _JPEG and not compressed:
        raise InputError(f"{out} would be compressed; give --jpeg QUALITY, or write a .png")
    read = {file.resolve() for cube in targets.values() for file in _files_of(cube)}
    for target in targets:
        if target.resolve() in read:
            raise InputError(f"{target} is part of a cube; choose another --out")
        check_replaceable(target, overwrite)
    with progress("cubes", len(targets)) as report:
        for done, (target, path) in enumerate(targets.items(), 1):
            stored = cube_sets.open_cube_set(path, white, wavelengths)
            bands = stored.wavelengths
            _write(target, cubes.as_cube(path, stored.values, bands, bands, stored.white), exposure)
            report(done)
    return list(targets)


def _write(target: Path, cube: Cube, exposure: Exposure) -> None:
    if target.suffix.lower() in _JPEG:
        # Compressed once only, by the recipe itself.
        plain = simulate(cube, replace(exposure, jpeg=0))
        content = exposure.simulator(cube.wavelengths).compress(plain)
    else:
        content = images.encode_picture(simulate(cube, exposure), target.suffix)
    with atomic_path(target) as draft:
        draft.write_bytes(content)


def _name_pictures(inputs: Sequence[Path], out: Path, suffix: str) -> dict[Path, Path]:
    found = [
        pair
        for path in inputs
        for pair in (
            [(scene.name, scene.cube) for scene in folders.find_scenes(path)]
            if path.is_dir()
            else [(path.stem, path)]
        )
    ]
    if out.suffix.lower() in images.SUFFIXES and len(found) == 1:
        return {out: found[0][1]}
    if out.suffix.lower() in (*images.SUFFIXES, ".csv") or out.is_file():
        raise InputError(
            f"for {len(found)} cubes --out is a folder, or a picture for one; not {out}"
        )
    targets = {out / f"{name}{suffix}": cube for name, cube in found}
    if len(targets) < len(found):
        raise InputError("two cubes have the same name; give them in separate commands")
    return targets


def _files_of(cube: Path) -> list[Path]:
    return list(cube.iterdir()) if cube.is_dir() else [cube]
