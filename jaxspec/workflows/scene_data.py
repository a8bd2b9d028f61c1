"""The scenes that a model's ``config.data`` and a folder describe."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from jaxspec.datasets import layout
from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.challenges import track_setting
from jaxspec.datasets.checks import check_splits
from jaxspec.datasets.scenes import Scene
from jaxspec.datasets.simulated import build_simulator
from jaxspec.datasets.sources import Source
from jaxspec.datasets.synthetic import synthetic_splits
from jaxspec.errors import InputError
from jaxspec.evaluation import selection
from jaxspec.models.network import check_size
from jaxspec.models.network_folder import Description
from jaxspec.runs.devices import cache_root
from jaxspec.spectra.containers import Wavelengths, same_bands, wavelength_range
from jaxspec.spectra.recipes import CLEAN, PAIRED, SIMULATED, Simulator

Settings = Mapping[str, Any]
"""A config's ``data``."""

logger = logging.getLogger(__name__)


def training_splits(
    settings: Settings, data: str | Path | None, cache: str | Path | None
) -> dict[str, list[Scene]]:
    """Return the three checked splits of a folder, or else of the built-in scenes."""
    simulator = partial(build_simulator, settings["rgb"])
    if data is None:
        if settings["challenge"]:
            raise InputError(
                f"the config is for {settings['challenge']}; give its folder as --data"
            )
        wavelengths = wavelength_range(*settings["wavelengths"])
        return synthetic_splits(wavelengths, settings["seed"], simulator(wavelengths))
    files = layout.divide(Path(data), settings)
    sources = [source for split in files.values() for source in split]
    scenes = iter(cached_scenes(sources, settings, simulator, cache))
    splits = {split: list(islice(scenes, len(listed))) for split, listed in files.items()}
    check_splits(splits)
    changed = [key for key, value in settings["rgb"].items() if value and value != CLEAN]
    if changed and splits["train"][0].encoding == PAIRED:
        raise InputError(
            f"the scenes have images of their own, so config.data.rgb.{changed[0]} would do "
            "nothing; pass --config.data.simulate=True too"
        )
    return splits


def held_out_scenes(
    models: Sequence[Description],
    data: str | Path | None,
    stated: Settings,
    cache: str | Path | None,
    allow_seen: bool,
) -> tuple[list[Scene], list[str]]:
    """Return the scenes on which to score models that are alike, and those that any has seen.

    ``stated`` holds keys of ``config.data`` for these files, with None for as in training.
    """
    first = models[0]
    if data is not None:
        scenes = _in_folder(first, Path(data), stated, cache)
    elif first.synthetic:
        bands = wavelength_range(*first.config["data"]["wavelengths"])
        seed, camera = first.config["data"]["seed"], _own_camera(first, bands)
        scenes = synthetic_splits(bands, seed, camera)["test"]
    else:
        raise InputError("the model was trained on a folder of scenes; name one with --data")
    selection.check_fit(first, scenes)
    for scene in scenes:
        check_size(scene.name, *scene.size)
    seen = sorted({name for model in models for name in selection.seen_names(model, scenes)})
    if len(seen) >= len({scene.name for scene in scenes}) and not allow_seen:
        raise InputError(
            f"there is no test scene: a model trained or validated on all, such as {seen[0]}; give "
            "others, or for the validation score give --data their folder alone, with --allow-seen"
        )
    if seen and not allow_seen:
        raise InputError(
            f"{'a' if models[1:] else 'the'} model trained or validated on {len(seen)} of the "
            f"{len(scenes)} scenes, such as {seen[0]}; give scenes that it has not seen, or pass "
            "--allow-seen"
        )
    return scenes, seen


def cached_scenes(
    sources: Sequence[Source],
    settings: Settings,
    simulator: Callable[[Wavelengths], Simulator],
    cache: str | Path | None,
) -> list[Scene]:
    """Return the scenes of these sources, through ``cache`` or else the user's cache folder."""
    keys = settings["wavelengths"], settings["white"], settings["simulate"]
    return load_scenes(
        sources, Preparation(*keys, simulator), Path(cache or cache_root() / "scenes")
    )


def _in_folder(
    model: Description, root: Path, stated: Settings, cache: str | Path | None
) -> list[Scene]:
    stated = {key: value for key, value in stated.items() if value is not None}
    if not isinstance(stated.get("wavelengths", ()), tuple):
        raise InputError("for scenes, wavelengths is (first, last, step), as in a config")
    # A model of simulated RGB must get the same, whatever images lie beside the cubes.
    forced = {"simulate": model.encoding == SIMULATED, "challenge": ""}
    settings = model.config["data"] | {"track": track_setting(model.track)} | stated | forced
    camera = partial(_own_camera, model)
    splits = layout.find_splits(root, settings)
    if settings["white"] and "white" not in stated:
        logger.info("cube files are divided by the model's data.white, %g", settings["white"])
    if splits.get("test"):
        return cached_scenes(splits["test"], settings, camera, cache)
    sources = [source for split in splits.values() for source in split]
    return selection.set_aside(model, cached_scenes(sources, settings, camera, cache))


def _own_camera(model: Description, wavelengths: Wavelengths) -> Simulator:
    # Scenes that it cannot photograph get any camera here, and `selection.check_fit` names them.
    suits = same_bands(wavelengths, model.bands)
    return model.simulator if suits and model.simulator else Simulator.of(wavelengths)
