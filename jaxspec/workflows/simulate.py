"""Make images of cubes, and readings of spectra."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxspec.datasets import challenges, folders
from jaxspec.datasets.scenes import content_hash
from jaxspec.datasets.simulated import build_simulator, noise_source
from jaxspec.datasets.sources import SceneFiles
from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.cubes.reading import Hints, open_cube
from jaxspec.io.tables.reading import read_table
from jaxspec.io.tables.writing import WITH_READINGS, check_out, write_pairs
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.progress import progress
from jaxspec.runs.workdir import as_paths
from jaxspec.spectra.containers import (
    UNNAMED_CAMERA,
    Bands,
    Cube,
    Pairs,
    Spectra,
    Wavelengths,
    as_wavelengths,
    check_unit_range,
    wavelength_range,
)
from jaxspec.spectra.recipes import CLEAN, RECIPES, Simulator
from jaxspec.training.defaults import scene_config

_JPEG = (".jpg", ".jpeg")


@dataclass(frozen=True)
class Simulation:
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
    source: Cube | Spectra, simulation: Simulation | None = None
) -> UInt8[np.ndarray, "... 3"]:
    """Return the bytes of a cube's image, or of each spectrum's reading."""
    check_unit_range(source.values, "the spectra")
    simulation = simulation or Simulation()
    simulator = simulation.simulator(source.wavelengths)
    rng = noise_source(content_hash(source.values), simulation.seed)
    if isinstance(source, Cube):
        return simulator(source.values, rng)
    if simulator.spatial:
        raise InputError(
            f"a table has no neighbouring pixels for a mosaic or JPEG; use {CLEAN}, or --jpeg 0"
        )
    return simulator(source.values[None], rng)[0]


def simulate_table(
    table: str | Path,
    out: str | Path,
    simulation: Simulation,
    white: float | None = None,
    condition: str | None = None,
    overwrite: bool = False,
) -> Pairs:
    """Write a pairs table: the spectra of ``table``, with their readings in 0..255."""
    check_out(Path(out), Path(table), overwrite, WITH_READINGS)
    spectra = read_table(Path(table), white, condition).spectra
    pairs = Pairs(spectra, {UNNAMED_CAMERA: simulate(spectra, simulation).astype(float)}, True)
    write_pairs(Path(out), pairs)
    return pairs


def simulate_pictures(
    cubes: str | Path | Sequence[str | Path],
    out: str | Path,
    simulation: Simulation,
    white: float | None = None,
    wavelengths: Bands | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the image of one cube as ``out``, or those of any cubes and folders inside it."""
    inputs, out = as_paths(cubes), Path(out)
    compressed = (
        simulation.jpeg if simulation.jpeg is not None else RECIPES[simulation.recipe].quality
    )
    targets = _name_images(inputs, out, ".jpg" if compressed else ".png")
    if out.suffix.lower() in _JPEG and not compressed:
        raise InputError(f"{out} would be compressed; give --jpeg QUALITY, or write a .png")
    for target in targets:
        # They may be the scenes' real photographs, and the user never typed their names.
        if target.exists() and any(
            target.resolve().is_relative_to(one.resolve()) for one in inputs
        ):
            raise InputError(f"{target} is part of the input, and is never replaced; move it first")
        check_replaceable(target, overwrite)
    with progress("cubes", len(targets)) as report:
        for done, (target, scene) in enumerate(targets.items(), 1):
            _write(target, _read(scene, white, as_wavelengths(wavelengths)), simulation)
            report(done)
    return list(targets)


def _read(scene: SceneFiles, white: float | None, wavelengths: Wavelengths | None) -> Cube:
    usual = wavelength_range(*scene_config().data.wavelengths)
    assumed = wavelengths is None
    hints = Hints(usual if assumed else wavelengths, white or scene.white, assumed)
    return open_cube(scene.cube, hints).whole()


def _write(target: Path, cube: Cube, simulation: Simulation) -> None:
    if target.suffix.lower() in _JPEG:
        # Compressed once only, by the recipe itself.
        plain = simulate(cube, replace(simulation, jpeg=0))
        content = simulation.simulator(cube.wavelengths).compress(plain)
    else:
        content = images.encode_image(simulate(cube, simulation), target.suffix)
    with atomic_path(target) as temporary:
        temporary.write_bytes(content)


def _name_images(inputs: Sequence[Path], out: Path, suffix: str) -> dict[Path, SceneFiles]:
    found = [scene for path in inputs for scene in _scenes_in(path)]
    if out.suffix.lower() in images.SUFFIXES and len(found) == 1:
        return {out: found[0]}
    if out.suffix.lower() in (*images.SUFFIXES, *WITH_READINGS) or out.is_file():
        raise InputError(f"--out is a folder, or for one cube an image; not {out}")
    targets = {out / f"{scene.name}{suffix}": scene for scene in found}
    if len(targets) < len(found):
        raise InputError("two cubes have the same name; give them in separate commands")
    return targets


def _scenes_in(path: Path) -> list[SceneFiles]:
    if not path.is_dir():
        return [SceneFiles(path.stem, path)]
    if challenge := challenges.recognise(path):
        splits = challenges.find_splits(challenge, path, track="", simulate=True)
        return [scene for scenes in splits.values() for scene in scenes]
    return folders.find_scenes(path, paired=False)
