"""Built-in scenes: shaded, textured shapes painted with measured reflectances."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter

from jaxspec.datasets.sources import SPLITS, SceneArrays
from jaxspec.spectra.colour_tables import measured_reflectances
from jaxspec.spectra.containers import Cube, wavelength_range

_SCENES = {"train": 32, "valid": 4, "test": 4}
_SIZE = 96
_SHAPES = 24
# Light that any real surface returns, which also keeps relative errors bounded.
_GLARE = 0.01


def synthetic_scenes(band_range: Sequence[float], seed: int) -> dict[str, Iterator[SceneArrays]]:
    """Draw the training, validation and test scenes. No reflectance is used in two splits."""
    wavelengths = wavelength_range(*band_range)
    library = measured_reflectances(wavelengths).values
    shuffled = np.random.default_rng(seed).permutation(library)
    palettes = np.split(shuffled, [round(0.7 * len(library)), round(0.85 * len(library))])

    def scenes(number: int, split: str) -> Iterator[SceneArrays]:
        for index in range(_SCENES[split]):
            values = _paint(palettes[number], np.random.default_rng([seed, number, index]))
            cube = Cube(values.astype(np.float32), wavelengths)
            yield SceneArrays(f"synthetic_{split}_{index}", cube, synthetic=True)

    return {split: scenes(number, split) for number, split in enumerate(SPLITS)}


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
