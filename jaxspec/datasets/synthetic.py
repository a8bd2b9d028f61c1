"""Built-in scenes: shaded, textured shapes painted with measured reflectances."""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter

from jaxspec.datasets.scenes import Scene, content_hash
from jaxspec.datasets.simulated import simulate_image
from jaxspec.datasets.sources import SPLITS
from jaxspec.spectra.colour_tables import measured_reflectances
from jaxspec.spectra.containers import Cube, Wavelengths
from jaxspec.spectra.recipes import SIMULATED, Simulator

_SCENES = {"train": 32, "valid": 4, "test": 4}
_SIZE = 96
_SHAPES = 24
# Light that any real surface returns, which also keeps relative errors bounded.
_GLARE = 0.01


def synthetic_splits(
    wavelengths: Wavelengths, seed: int, simulator: Simulator
) -> dict[str, list[Scene]]:
    """Draw the training, validation and test scenes. No reflectance is used in two splits."""
    library = measured_reflectances(wavelengths).values
    shuffled = np.random.default_rng(seed).permutation(library)
    palettes = np.split(shuffled, [round(0.7 * len(library)), round(0.85 * len(library))])
    return {
        split: [
            _scene(
                f"synthetic_{split}_{index}", palette, wavelengths, simulator, [seed, number, index]
            )
            for index in range(_SCENES[split])
        ]
        for number, (split, palette) in enumerate(zip(SPLITS, palettes, strict=True))
    }


def _scene(
    name: str,
    palette: Float[np.ndarray, "n bands"],
    wavelengths: Wavelengths,
    simulator: Simulator,
    seed: list[int],
) -> Scene:
    cube = Cube(_paint(palette, np.random.default_rng(seed)).astype(np.float32), wavelengths)
    cube_hash = content_hash(cube.values)
    rgb = simulate_image(simulator, cube, cube_hash)
    hashes = cube_hash, content_hash(rgb)
    size = (_SIZE, _SIZE)
    return Scene(name, wavelengths, size, SIMULATED, *hashes, lambda: (rgb, cube), synthetic=True)


def _paint(
    palette: Float[np.ndarray, "n bands"], rng: np.random.Generator
) -> Float[np.ndarray, "height width bands"]:
    def texture(grain: float, contrast: float) -> Float[np.ndarray, "height width"]:
        noise = gaussian_filter(rng.normal(size=(_SIZE, _SIZE)), grain)
        return np.exp(contrast * noise / noise.std())

    pixels = np.moveaxis(np.mgrid[:_SIZE, :_SIZE], 0, -1) / _SIZE
    canvas = rng.choice(palette) * texture(1.0, 0.1)[..., None]
    for _ in range(_SHAPES):
        angle = rng.uniform(0, np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        local = (pixels - rng.random(2)) @ rotation / rng.uniform(0.06, 0.22, 2)
        # The 2-norm draws an ellipse, the 8-norm nearly a rectangle. Both are shaded as domes.
        radius = np.linalg.norm(local, rng.choice([2, 8]), axis=-1)
        shading = 0.35 + 0.65 * np.sqrt(np.clip(1 - radius**2, 0, 1))
        shading *= texture(rng.uniform(0.6, 3), rng.uniform(0, 0.15))
        canvas[radius < 1] = shading[radius < 1, None] * rng.choice(palette)
    lit = canvas * 0.8 * texture(_SIZE / 5, 0.2)[..., None]
    return np.clip(gaussian_filter(lit, (0.6, 0.6, 0)) + _GLARE, _GLARE, 1)
