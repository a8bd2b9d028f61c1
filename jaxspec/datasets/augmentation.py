"""Training patches photographed anew, at a random exposure, camera and noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.datasets.scenes import Image, Scene
from jaxspec.errors import prefix_errors
from jaxspec.io.cameras import load_camera
from jaxspec.spectra.containers import Wavelengths
from jaxspec.spectra.recipes import CLEAN, FLOAT, Simulator, readings

_Values = Float[np.ndarray, "height width bands"]


@dataclass(frozen=True)
class Augmentation:
    """Draws one of ``simulators``, up to ``stops`` of exposure either way, and up to ``noise``."""

    simulators: Sequence[Simulator]
    stops: float
    noise: float
    _means: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], camera: Simulator, wavelengths: Wavelengths
    ) -> "Augmentation":
        """Return what a config's ``augment`` asks for, around the scenes' own camera."""
        simulators = [camera]
        for name in settings["cameras"]:
            other = load_camera(name)
            with prefix_errors(name):
                simulators.append(camera.through(other, wavelengths))
        return cls(simulators, settings["exposure"], settings["noise"])

    def __call__(
        self, scene: Scene, values: _Values, rng: np.random.Generator
    ) -> tuple[Image, _Values]:
        """Return the image and the cube of a part of a scene. The light scales both."""
        exposure = 2 ** rng.uniform(-self.stops, self.stops)
        camera = self.simulators[int(rng.integers(len(self.simulators)))]
        camera = camera.noisier(rng.uniform(0, self.noise))
        mean = None if camera.recipe in (CLEAN, FLOAT) else exposure * self._mean(scene)
        lit = exposure * values
        return readings(camera(lit, rng, mean)), lit

    def _mean(self, scene: Scene) -> np.ndarray:
        if scene.cube_hash not in self._means:
            self._means[scene.cube_hash] = scene.open()[1].values.mean((0, 1), np.float64)
        return self._means[scene.cube_hash]
