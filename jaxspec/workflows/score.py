"""Score cubes that any program has predicted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxspec.datasets import layout
from jaxspec.datasets.layout import Data
from jaxspec.datasets.scenes import Scene
from jaxspec.datasets.sources import SceneFiles
from jaxspec.errors import InputError
from jaxspec.evaluation.saved_cubes import SavedCubes
from jaxspec.evaluation.scenes import Scoring
from jaxspec.io.cubes import formats
from jaxspec.spectra.containers import Wavelengths
from jaxspec.spectra.recipes import FLOAT, Simulator
from jaxspec.training.defaults import protocol_config
from jaxspec.workflows.evaluate import Evaluation
from jaxspec.workflows.scene_data import Settings, cached_scenes


def score(
    predictions: str | Path,
    data: Data,
    protocol: str | None = None,
    *,
    peak: float = 1.0,
    border: int | None = None,
    clip: float | None = None,
    rmse_scale: float | None = None,
    white: float | None = None,
    variable: str | None = None,
    truth: dict[str, Any] | None = None,
    cache: str | Path | None = None,
) -> Evaluation:
    """Score saved cubes against the true ones, by the code that `evaluate` uses.

    Args:
        predictions: A folder of cubes in any format, each named for its scene; or one cube.
        data: The true scenes, as for `train`, or one cube. Every scene of their test split is
            scored; without that split, those that have a prediction.
        protocol: A variant such as ``arad_1k`` or ``cave_two_fold``, whose scoring is the default.
        peak: The range of values, for PSNR and SSIM.
        border: Pixels to leave out on every side.
        clip: Clip the predictions to 0..this. Otherwise they are scored as they are.
        rmse_scale: Multiplies the RMSE, such as by 255.
        white: The stored value that stands for 1 in the predictions.
        variable: Their name, in files that hold several arrays.
        truth: Keys of a config's ``data``, such as ``white``, that say how ``data`` is read.
        cache: Where decoded scenes are kept; by default in the user's cache folder.

    Returns:
        The same as `evaluate`, with the scores as ``model``.

    Example:
        >>> np.save("true.npy", np.full((12, 12, 31), 0.5))
        >>> np.save("guess.npy", np.full((12, 12, 31), 0.4))
        >>> round(api.score("guess.npy", "true.npy").model.mean["mrae"], 3)
        0.2
    """
    config = protocol_config(protocol)
    chosen = {"peak": peak, "border": border, "clip": clip, "rmse_scale": rmse_scale}
    scoring = Scoring.of(config.scoring.to_dict(), **chosen)
    cubes = SavedCubes(Path(predictions), white, variable)
    scenes, notices = predicted_scenes([cubes], data, config.data.to_dict() | (truth or {}), cache)
    return Evaluation(
        model=cubes.score(scenes, scoring),
        scoring=scoring,
        summary=scoring.describe([], scenes),
        synthetic=any(scene.synthetic for scene in scenes),
        notices=[*notices, cubes.caution],
    )


def predicted_scenes(
    saved: Sequence[SavedCubes], data: Data | None, settings: Settings, cache: str | Path | None
) -> tuple[list[Scene], list[str]]:
    """Return the scenes on which to score saved cubes, and what a reader must know of them."""
    if data is None:
        raise InputError(f"to score the cubes in {saved[0].path}, name the true ones with --data")
    # No image is needed, so none has to be found, and any bands will do.
    settings = {**settings, "simulate": True}
    splits: layout.Splits
    if isinstance(data, str | Path) and Path(data).is_file() and formats.names_cube(Path(data)):
        files = saved[0].files
        name = next(iter(files)) if len(files) == 1 else Path(data).stem
        splits = {"test": [SceneFiles(name, Path(data), variable=settings["variable"])]}
    else:
        splits = layout.find_splits(data, settings)
    test = None if settings["folds"] else splits.get("test")
    sources = test or [source for split in splits.values() for source in split]
    known = cached_scenes(sources, settings, _grey_camera, cache)
    matches = [cubes.match(known) for cubes in saved]
    if not matches[0]:
        raise InputError(
            f"no cube in {saved[0].path} is named for a {'test ' if test else ''}scene, such as "
            f"{known[0].name}; rename them, or give --data the folder of their own scenes"
        )
    scenes = known if test else [scene for scene in known if scene.name in matches[0]]
    notices = [
        f"Left out, as no {'test ' if test else ''}scene is called so: {len(spare)} of the cubes "
        f"in {cubes.path}, such as {min(spare).name}."
        for cubes, matched in zip(saved, matches, strict=True)
        if (spare := set(cubes.files.values()) - set(matched.values()))
    ]
    if len(scenes) < len(known):
        notices.append(f"Only {len(scenes)} of the {len(known)} scenes have a prediction.")
    return scenes, notices


def _grey_camera(wavelengths: Wavelengths) -> Simulator:
    return Simulator(np.full((len(wavelengths), 1), 1 / len(wavelengths)), FLOAT)
