"""Images through models from ``train``, in tiles."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from jaxspec.capture.profiles import linear_srgb
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.models import tiling
from jaxspec.models.default import DefaultModel
from jaxspec.models.ensembles import Ensemble, Flipped
from jaxspec.models.network import MAX_PIXELS
from jaxspec.models.network_folder import SavedModel, load_alike, load_model, sort_by_task
from jaxspec.spectra.containers import interpolation
from jaxspec.spectra.recipes import ARAD_1K, SIMULATED, Simulator, half_step
from jaxspec.workflows.recovery.job import Job, Member, Options, Recovery, Strips, one_view


def by_networks(folders: Sequence[Path], options: Options) -> list[Member]:
    """Open runs whose cubes are to be averaged."""
    if not tiling.SMALLEST_TILE <= options.tile <= MAX_PIXELS**0.5:
        raise InputError(f"--tile must be from {tiling.SMALLEST_TILE} to {int(MAX_PIXELS**0.5)}")
    if options.encoding != "srgb":
        return [(_by_alike(folders[0], load_alike(folders), options), folders)]
    # An ordinary photograph is converted for each kind of RGB.
    tasks = sort_by_task({folder: load_model(folder) for folder in folders})
    return [(_by_alike(next(iter(t)), list(t.values()), options), list(t)) for t in tasks]


def _by_alike(folder: Path, saved: Sequence[SavedModel], options: Options) -> Recovery:
    about, ensemble = saved[0].description, Ensemble([one.model for one in saved])
    model = Flipped(ensemble) if options.flip else ensemble
    camera = about.simulator if about.encoding == SIMULATED else None
    synthetic = any(one.description.synthetic for one in saved)

    @cache
    def conversion() -> tuple[DefaultModel, np.ndarray]:
        """Return the default model, and the matrix from its bands to the camera's readings."""
        assert camera is not None
        default = DefaultModel.load()
        return default, interpolation(
            default.wavelengths, about.bands, hold_ends=True
        ) @ camera.matrix

    def start(photos: Mapping[str, Photograph]) -> Job:
        photo, frame = one_view(photos, options)
        encoding = options.encoding or ("srgb" if photo.profile else None)
        _check_encoding(folder, encoding, camera)

        clipped = np.empty(frame.size, bool)

        def rows(top: int, bottom: int) -> np.ndarray:
            strip = frame.strip(top, bottom)
            clipped[top:bottom] = strip.clipped[strip.index]
            if encoding == "native":
                return (strip.values + np.float32(half_step(photo.pixels)))[strip.index]
            # The image that the training's simulation would make of a plausible reflectance.
            default, matrix = conversion()
            guess = np.asarray(default.estimate(linear_srgb(strip.values, photo)).spectra)
            return (guess @ matrix).astype(np.float32)[strip.index]

        def strips() -> Strips:
            top = 0
            for spectra in tiling.predict_in_tiles(model, rows, frame.size, options.tile):
                yield spectra, {"clipped": clipped[top : top + len(spectra)]}
                top += len(spectra)

        source = "synthetic scenes only" if synthetic else "scenes"
        notes = {
            "label": f"estimate of a network that learned from {source}",
            "quantity": about.quantity,
            "trained_on_synthetic": synthetic,
            "models": len(saved),
            "flip": options.flip,
            "encoding": encoding,
            "tile": options.tile if max(frame.size) > options.tile else None,
        }
        return Job(frame.size, about.bands, ("clipped",), notes, strips())

    return start


def _check_encoding(folder: Path, given: str | None, camera: Simulator | None) -> None:
    # ARAD 1K's recipe exposes each image by its mean, which one strip cannot know.
    if (camera is None or camera.recipe == ARAD_1K) and given != "native":
        raise InputError(
            f"{folder} takes only images from the camera of its training scenes, to which an "
            "sRGB photograph cannot be converted; if this one is from it, pass --encoding native"
        )
    if given is None:
        raise InputError(
            "say what the image is: --encoding srgb for an ordinary photograph, or "
            "--encoding native for linear readings as from simulate, on which the model trained"
        )
