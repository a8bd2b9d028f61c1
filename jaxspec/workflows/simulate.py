"""Make images of cubes, and readings of spectra."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from jaxspec.datasets import challenges, folders
from jaxspec.datasets.scenes import content_hash
from jaxspec.datasets.simulated import build_simulator, noise_source
from jaxspec.datasets.sources import SceneFiles
from jaxspec.errors import InputError
from jaxspec.io import images
from jaxspec.io.cameras import load_camera
from jaxspec.io.cubes.reading import Hints, open_cube
from jaxspec.io.tables.reading import read_table
from jaxspec.io.tables.writing import WITH_READINGS, check_out, write_pairs
from jaxspec.runs.atomic import atomic_path, check_replaceable
from jaxspec.runs.progress import progress
from jaxspec.runs.workdir import as_paths
from jaxspec.spectra.containers import (
    RGB,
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
from jaxspec.spectra.recipes import CLEAN, FLOAT, RECIPES, Simulator
from jaxspec.training.defaults import scene_config

_JPEG = (".jpg", ".jpeg")


@dataclass(frozen=True)
class Simulation:
    """How to photograph spectra; see docs/scenes.md.

    Attributes:
        recipe: ``ntire2020_clean``, ``ntire2020_real_world``, ``ntire2022`` or ``float``.
        camera: A built-in camera's name, a file of sensitivities, or several joined by ``+``. By
            default it is the recipe's own.
        illuminant: A CIE illuminant's name or a lamp's file, by which reflectances are lit.
        noise: The standard deviation of further Gaussian noise, where white is 1.
        jpeg: A JPEG quality, or 0 for none. By default it is the recipe's own.
        gain: Multiplies the exposure.
        seed: The noise depends on this and on the spectra alone.

    Example:
        >>> api.Simulation(camera="nikon_5100+canon_5d_mark_ii", noise=0.002).channels()
        ('C1', 'C2', 'C3', 'C4', 'C5', 'C6')
    """

    recipe: str = CLEAN
    camera: str | Path | None = None
    illuminant: str | Path | None = None
    noise: float = 0.0
    jpeg: int | None = None
    gain: float = 1.0
    seed: int = 0

    def channels(self) -> tuple[str, ...]:
        """Return the names of the camera's channels."""
        return load_camera(self.camera).names if self.camera else RGB

    def simulator(self, wavelengths: Wavelengths) -> Simulator:
        """Return the camera for spectra with these bands."""
        if not 0 < self.gain < math.inf or self.seed < 0:
            raise InputError("--gain must be above 0, and --seed 0 or more")
        simulator = build_simulator(asdict(self), wavelengths)
        return replace(simulator, matrix=self.gain * simulator.matrix)


def simulate(
    source: Cube | Spectra, simulation: Simulation | None = None
) -> Shaped[np.ndarray, "... channels"]:
    """Photograph a cube or some spectra, in memory.

    Args:
        source: Values in about 0..1.
        simulation: How to photograph them; by default as NTIRE 2020's Clean track did.

    Returns:
        Linear bytes, with no gamma: height x width x channels, or samples x channels. The recipe
        ``float`` gives float32, where white is 1.

    Example:
        >>> grey = api.Cube(np.full((4, 6, 31), 0.5), api.wavelength_range(400, 700, 10))
        >>> api.simulate(grey)[0, 0].tolist()
        [127, 127, 127]
    """
    simulator, rng = _camera_for(source, simulation or Simulation())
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
    """Write a pairs table: the spectra of a table, with their simulated readings in 0..255.

    Args:
        table: A table of spectra.
        out: The table to write, in a format that holds readings.
        simulation: How to photograph the spectra. It can have no mosaic and no JPEG.
        white: The stored value that stands for a reflectance of 1, where that is in doubt.
        condition: Which of the table's measurement conditions or sheets.
        overwrite: Replace ``out``.

    Returns:
        The pairs that were written.

    Example:
        >>> _ = Path("grey.csv").write_text("id,400,500,600,700\\ngrey,0.5,0.5,0.5,0.5")
        >>> pairs = api.simulate_table("grey.csv", "grey_pairs.csv", api.Simulation())
        >>> pairs.readings["camera"].tolist()
        [[127.0, 127.0, 127.0]]
    """
    check_out(Path(out), Path(table), overwrite, WITH_READINGS)
    spectra = read_table(Path(table), white, condition).spectra
    values = simulate(spectra, simulation)
    readings = {UNNAMED_CAMERA: values.astype(float) * (255 / images.full_scale(values))}
    channels = {UNNAMED_CAMERA: simulation.channels()}
    pairs = Pairs(spectra, readings, simulated=True, channels=channels)
    write_pairs(Path(out), pairs)
    return pairs


def simulate_pictures(
    cubes: str | Path | Sequence[str | Path],
    out: str | Path,
    simulation: Simulation,
    white: float | None = None,
    wavelengths: Bands | None = None,
    overwrite: bool = False,
    variable: str | None = None,
) -> list[Path]:
    """Write the simulated images of cubes.

    Args:
        cubes: Cube files, or folders that are searched for them.
        out: A folder, or for one cube an image's file. In a folder the images are JPEG if the
            recipe compresses them, TIFF if they are floats or their channels are not R, G and B,
            and otherwise PNG.
        simulation: How to photograph the cubes.
        white: The stored value that stands for 1; by default 1, or an integer type's largest.
        wavelengths: The bands, in nm, of cubes that state none; by default 400-700 by 10.
        overwrite: Replace images that exist, unless they lie among the inputs.
        variable: The cube's name, in a MATLAB, NumPy, HDF5 or NetCDF file that holds several.

    Returns:
        The files that were written.

    Example:
        >>> np.save("scene.npy", np.full((4, 6, 31), 0.5))
        >>> [path.name for path in api.simulate_pictures("scene.npy", "images", api.Simulation())]
        ['scene.png']
    """
    inputs, out = as_paths(cubes), Path(out)
    compressed = (
        simulation.jpeg if simulation.jpeg is not None else RECIPES[simulation.recipe].quality
    )
    channels = simulation.channels()
    are_floats = simulation.recipe == FLOAT and not compressed
    lossless = ".png" if channels == RGB and not are_floats else ".tif"
    found = [scene for path in inputs for scene in _scenes_in(path, variable)]
    targets = _name_images(found, out, ".jpg" if compressed else lossless)
    if out.suffix.lower() in _JPEG and not compressed:
        raise InputError(f"{out} would be compressed; give --jpeg QUALITY, or write a {lossless}")
    for target in targets:
        if are_floats and target.suffix.lower() not in images.TIFF_SUFFIXES:
            raise InputError(f"{target} cannot hold floats; write a .tif")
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


def _camera_for(
    source: Cube | Spectra, simulation: Simulation
) -> tuple[Simulator, np.random.Generator]:
    """Return the camera for some checked spectra, and the source of its noise."""
    check_unit_range(source.values, "the spectra")
    simulator = simulation.simulator(source.wavelengths)
    return simulator, noise_source(content_hash(source.values), simulation.seed)


def _read(scene: SceneFiles, white: float | None, wavelengths: Wavelengths | None) -> Cube:
    usual = wavelength_range(*scene_config().data.wavelengths)
    assumed = wavelengths is None
    hints = Hints(
        usual if assumed else wavelengths, white or scene.white, assumed, variable=scene.variable
    )
    return open_cube(scene.cube, hints).whole()


def _write(target: Path, cube: Cube, simulation: Simulation) -> None:
    if target.suffix.lower() in _JPEG:
        # Compressed once only, by the recipe itself.
        simulator, rng = _camera_for(cube, simulation)
        content = simulator.compress(simulator.uncompressed(cube.values, rng))
    else:
        pixels = simulate(cube, simulation)
        content = images.encode_image(pixels, target.suffix, simulation.channels())
    with atomic_path(target) as temporary:
        temporary.write_bytes(content)


def _name_images(found: Sequence[SceneFiles], out: Path, suffix: str) -> dict[Path, SceneFiles]:
    if out.suffix.lower() in images.SUFFIXES and len(found) == 1:
        return {out: found[0]}
    if out.suffix.lower() in (*images.SUFFIXES, *WITH_READINGS) or out.is_file():
        raise InputError(f"--out is a folder, or for one cube an image; not {out}")
    targets = {out / f"{scene.name}{suffix}": scene for scene in found}
    if len(targets) < len(found):
        raise InputError("two cubes have the same name; give them in separate commands")
    return targets


def _scenes_in(path: Path, variable: str | None) -> list[SceneFiles]:
    if not path.is_dir():
        return [SceneFiles(path.stem, path, variable=variable)]
    if challenge := challenges.recognise(path):
        splits = challenges.find_splits(challenge, path, track="", simulate=True)
        return [scene for scenes in splits.values() for scene in scenes]
    return folders.find_scenes(path, paired=False, variable=variable)
