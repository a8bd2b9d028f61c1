"""Predictions that any program has saved as files, to be scored as a model's are."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxspec.datasets import folders
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError, refuse_all
from jaxspec.evaluation.scenes import Scores, Scoring
from jaxspec.io.cubes.reading import Hints, cube_shape, open_cube
from jaxspec.runs.progress import progress
from jaxspec.spectra.containers import describe_bands, same_bands

# A square cube is taken to be transposed if that divides its error by this.
_BETTER_TRANSPOSED = 2


class SavedCubes:
    """A folder of cubes that are named for their scenes, or one such cube.

    ``white`` is the stored value that stands for 1, and ``variable`` the cube's name in its file.
    """

    def __init__(self, path: Path, white: float | None = None, variable: str | None = None) -> None:
        path.stat()
        self.path, self._white, self._variable = path, white, variable
        self.files = {path.stem: path}
        if path.is_dir():
            found = folders.find_scenes(path, paired=False, variable=variable)
            names = Counter(scene.name for scene in found)
            refuse_all([f"{path} has {n} cubes called {x}" for x, n in names.items() if n > 1])
            self.files = {scene.name: scene.cube for scene in found}

    @property
    def caution(self) -> str:
        """What a reader of their scores must know."""
        return f"Whether the maker of {self.path} has seen these scenes is unknown."

    def match(self, scenes: Sequence[Scene]) -> dict[str, Path]:
        """Return, by a scene's name, the file of each scene that has one."""
        by_name, by_last_part = defaultdict(list), defaultdict(list)
        for name, file in self.files.items():
            # A program may name a cube for the image that it came from.
            for stem in {name.lower().removesuffix(one) for one in folders.IMAGE_ENDINGS}:
                by_name[stem].append(file)
                by_last_part[_last_part(stem)].append(file)
        namesakes = Counter(_last_part(scene.name.lower()) for scene in scenes)
        matches, faults = {}, []
        for scene in scenes:
            name = scene.name.lower()
            is_unique = namesakes[_last_part(name)] == 1
            files = by_name[name] or (by_last_part[_last_part(name)] if is_unique else [])
            if files[1:]:
                faults.append(f"{files[0]} and {files[1]} are both named for {scene.name}")
            elif scene.name in matches:
                faults.append(f"two true cubes are called {scene.name}")
            elif files:
                matches[scene.name] = files[0]
        refuse_all(faults, "; keep one")
        return matches

    def read(self, file: Path, scene: Scene) -> Float[np.ndarray, "height width bands"]:
        """Return the prediction of a scene, or refuse one that does not line up with it."""
        # The scene's size settles what a bare array's own shape could not.
        bands_first = cube_shape(file, self._variable) == (len(scene.wavelengths), *scene.size)
        hints = Hints(scene.wavelengths, self._white, not bands_first, variable=self._variable)
        cube = open_cube(file, hints).whole()
        if not same_bands(cube.wavelengths, scene.wavelengths):
            raise InputError(
                f"{file} has {describe_bands(cube.wavelengths)}, but {scene.name} has "
                f"{describe_bands(scene.wavelengths)}; bring it to those with convert --resample"
            )
        (height, width), size = cube.values.shape[:2], scene.size
        if (height, width) != size:
            raise InputError(f"{file} is {width}x{height}, but {scene.name} is {size[1]}x{size[0]}")
        if height == width:
            ours, true = cube.values.mean(2), scene.open()[1].values.mean(2)
            if _BETTER_TRANSPOSED * np.abs(ours.T - true).sum() < np.abs(ours - true).sum():
                raise InputError(f"{file} is transposed from {scene.name}; exchange its first axes")
        return cube.values

    def score(self, scenes: Sequence[Scene], scoring: Scoring) -> Scores:
        """Score these scenes, each of which must have a cube."""
        files = self.match(scenes)
        refuse_all([f"{self.path} has no cube for {s.name}" for s in scenes if s.name not in files])
        scoring.check_sizes(scenes)
        items = []
        with progress("scoring scenes", len(scenes)) as report:
            for done, scene in enumerate(scenes, 1):
                prediction = self.read(files[scene.name], scene)
                items.append(scoring.score(scene, prediction, scene.open()[1].values))
                report(done)
        return Scores(items)


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]
