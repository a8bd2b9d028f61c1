"""Random training patches, which depend on the seed and the step alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.datasets.augmentation import Augmentation
from jaxspec.datasets.input_scaling import HALF_STEP, InputScaling, as_stored
from jaxspec.datasets.scenes import Scene
from jaxspec.errors import InputError
from jaxspec.spectra.containers import Spectra
from jaxspec.spectra.recipes import half_step

_JPEG_BLOCK = 8


class PatchSampler:
    """Draws square crops, every position in every scene being equally likely."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        batch_size: int,
        patch_size: int,
        seed: int,
        flips: bool,
        augment: Augmentation | None = None,
        input_scaling: str = HALF_STEP,
        turns: bool = True,
    ) -> None:
        for scene in scenes:
            if min(scene.size) < patch_size:
                raise InputError(
                    f"{scene.name} is {scene.size[1]}x{scene.size[0]}, smaller than a patch of "
                    f"{patch_size}; lower --config.patch_size"
                )
        if augment and augment.simulators[0].spatial and patch_size < _JPEG_BLOCK:
            raise InputError(
                f"a mosaic or JPEG cannot be simulated on patches under {_JPEG_BLOCK} pixels; "
                "turn config.augment off, or raise --config.patch_size"
            )
        self._scenes, self._augment = scenes, augment
        self._batch_size, self._size, self._seed, self._flips = batch_size, patch_size, seed, flips
        self._input_scaling, self._turns = input_scaling, turns
        self._scalings: dict[int, InputScaling] = {}
        self._corners = np.array([scene.size for scene in scenes]) - patch_size + 1

    def patches_per_epoch(self) -> int:
        """Count the crops that a stride of half a patch gives."""
        stride = max(1, self._size // 2)
        return int(np.ceil(self._corners / stride).prod(1).sum())

    def batch(
        self, step: int
    ) -> tuple[
        Float[np.ndarray, "batch size size channels"], Float[np.ndarray, "batch size size bands"]
    ]:
        """Return the images and the cubes of one step."""
        rng = np.random.default_rng([self._seed, step])
        positions = self._corners.prod(1)
        chosen = rng.choice(len(positions), self._batch_size, p=positions / positions.sum())
        shape, first = (self._batch_size, self._size, self._size), self._scenes[0]
        images = np.empty((*shape, len(first.channels)), np.float32)
        cubes = np.empty((*shape, len(first.wavelengths)), np.float32)
        if self._size == 1:
            # Thousands of single pixels, so those of one scene are taken together, as a column.
            for index in np.unique(chosen).tolist():
                mine = np.flatnonzero(chosen == index)
                where = tuple(rng.integers(self._corners[index], size=(1, len(mine), 2)).T)
                images[mine, 0], cubes[mine, 0] = self._take(index, where, rng)
            return images, cubes
        for patch, index in enumerate(chosen.tolist()):
            top, left = rng.integers(self._corners[index])
            symmetry = int(rng.integers(8)) if self._flips else 0
            if not self._turns:
                symmetry -= symmetry % 2
            parts = self._take(index, np.s_[top : top + self._size, left : left + self._size], rng)
            images[patch], cubes[patch] = (_turned(part, symmetry) for part in parts)
        return images, cubes

    def _take(
        self, index: int, where: tuple[Any, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        image, cube = self._scenes[index].open()
        if self._augment:
            part, spectra = self._augment(self._scenes[index], cube.values[where], rng)
        else:
            part, spectra = image[where], cube.values[where]
        if self._input_scaling == HALF_STEP:  # Scenes hold their images in this form.
            return part, spectra
        if index not in self._scalings:
            stored = as_stored(image)
            black, span = InputScaling.of(stored, self._input_scaling)
            self._scalings[index] = InputScaling(black + half_step(stored), span)
        return self._scalings[index].apply(part), spectra


def sample_pixels(
    scenes: Sequence[Scene], count: int, seed: int
) -> tuple[Float[np.ndarray, "samples channels"], Spectra]:
    """Return the readings and spectra of about ``count`` random pixels, as many from each scene."""
    rng = np.random.default_rng(seed)
    readings, spectra, names = [], [], []
    each = math.ceil(count / len(scenes))
    for scene in scenes:
        rows, columns = rng.integers(scene.size, size=(each, 2)).T
        image, cube = scene.open()
        readings.append(image[rows, columns])
        spectra.append(cube.values[rows, columns])
        names += [scene.name] * len(rows)
    values = np.concatenate(spectra)
    return np.concatenate(readings), Spectra(values, scenes[0].wavelengths, tuple(names))


def _turned(
    patch: Float[np.ndarray, "size size n"], symmetry: int
) -> Float[np.ndarray, "size size n"]:
    """Return a view under one of the square's eight symmetries. The even ones only mirror."""
    return np.rot90(patch[::-1] if symmetry >= 4 else patch, symmetry)
