"""The camera of a set of scenes: the one that simulates their RGB, or one fitted to their own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.datasets.scenes import Image, Scene
from jaxspec.io.cameras import load_camera
from jaxspec.io.lamps import load_light
from jaxspec.spectra.containers import Cube, Spectra, Wavelengths
from jaxspec.spectra.recipes import SIMULATED, Simulator, readings

# Of the readings' RMS. A gamma, an exposure for each scene, or a mosaic with JPEG leaves more.
_LARGEST_MISFIT = 0.08
_CLIPPED = 0.99


def build_simulator(settings: Mapping[str, Any], wavelengths: Wavelengths) -> Simulator:
    """Return the simulator that a config's ``data.rgb`` describes."""
    camera = load_camera(settings["camera"]) if settings["camera"] else None
    light = load_light(settings["illuminant"]) if settings["illuminant"] else None
    recipe, noise, jpeg = (settings[key] for key in ("recipe", "noise", "jpeg"))
    return Simulator.of(wavelengths, recipe, camera, light, noise, jpeg)


def fit_simulator(
    rgb: Float[np.ndarray, "samples channels"], spectra: Spectra, channels: tuple[str, ...] = ()
) -> Simulator | None:
    """Return the linear camera that gives these readings, or None if no one camera does."""
    kept = rgb.max(1) < _CLIPPED
    values, rgb = spectra.values[kept].astype(np.float64), rgb[kept]
    # Directions in which the spectra hardly vary would be fitted to the rounding of the bytes.
    matrix = np.linalg.lstsq(values, rgb, rcond=1e-3)[0]
    fits = np.linalg.norm(values @ matrix - rgb) < _LARGEST_MISFIT * np.linalg.norm(rgb)
    return Simulator(matrix, channels=channels) if fits else None


def simulate_image(simulator: Simulator, cube: Cube, cube_hash: str) -> Image:
    """Return a scene's readings. Its noise depends on its content alone."""
    return readings(simulator(cube.values, noise_source(cube_hash, seed=0)))


def noise_source(cube_hash: str, seed: int) -> np.random.Generator:
    """Return the random numbers for the image of the cube with this content."""
    return np.random.default_rng([seed, int(cube_hash[:16], 16)])


def rephotographed(scene: Scene, simulator: Simulator, exposure: float) -> Scene:
    """Return the scene with its cube multiplied by ``exposure``, and that cube's image."""

    def open_scene() -> tuple[Image, Cube]:
        cube = Cube(exposure * scene.open()[1].values, scene.wavelengths)
        return simulate_image(simulator, cube, scene.cube_hash), cube

    return replace(scene, open=open_scene, encoding=SIMULATED, channels=simulator.channels)
