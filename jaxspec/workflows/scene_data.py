"""The scenes that a model trains on, and those on which it may fairly be scored."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from jaxspec.datasets import division, layout
from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.challenges import track_setting
from jaxspec.datasets.checks import check_splits
from jaxspec.datasets.layout import SYNTHETIC, Data
from jaxspec.datasets.scenes import Scene
from jaxspec.datasets.simulated import build_simulator
from jaxspec.datasets.sources import Source
from jaxspec.errors import InputError
from jaxspec.evaluation.runs import runs_of
from jaxspec.evaluation.scenes import NEAR_ZERO, count_near_zero
from jaxspec.evaluation.seen import has_seen, is_unseen
from jaxspec.models.base import Model
from jaxspec.models.runs import RunMetadata
from jaxspec.registry import DATASETS
from jaxspec.runs.caches import cache_root
from jaxspec.spectra.containers import Wavelengths, describe_bands, same_bands
from jaxspec.spectra.recipes import CLEAN, PAIRED, SIMULATED, Simulator
from jaxspec.training.defaults import scene_config

Settings = Mapping[str, Any]
"""A config's ``data``."""

logger = logging.getLogger(__name__)


def training_splits(
    settings: Settings, data: Data | None, cache: str | Path | None
) -> dict[str, list[Scene]]:
    """Return the three checked splits of some data, or else of the built-in scenes."""
    simulator = partial(build_simulator, settings["rgb"])
    divided = division.divide(data, settings, scene_config().data.to_dict())
    sources = [source for split in divided.values() for source in split]
    scenes = iter(cached_scenes(sources, settings, simulator, cache))
    splits = {split: list(islice(scenes, len(listed))) for split, listed in divided.items()}
    check_splits(splits)
    changed = [key for key, value in settings["rgb"].items() if value and value != CLEAN]
    if changed and splits["train"][0].encoding == PAIRED:
        raise InputError(
            f"the scenes have images of their own, so config.data.rgb.{changed[0]} would do "
            "nothing; pass --config.data.simulate=True too"
        )
    validated = splits["valid"] or splits["test"]
    if near_zero := sum(count_near_zero(scene.open()[1].values) for scene in validated):
        logger.info(
            "the validation MRAE leaves out %s true values under %s of their scene's mean",
            f"{near_zero:,}",
            f"{NEAR_ZERO:.0%}",
        )
    return splits


def held_out_scenes(
    models: Sequence[Model],
    data: Data | None,
    stated: Settings,
    cache: str | Path | None,
    allow_seen: bool,
) -> tuple[list[Scene], list[str]]:
    """Return the scenes on which to score models of one camera, and those that any has seen.

    ``stated`` holds keys of ``config.data`` for these files, with None for as in training.
    """
    members = [member for model in models for member in model.members]
    # An imported model has no scenes of its own, so any other leads.
    members.sort(key=lambda one: not one.run or bool(one.run.metadata.imported))
    runs = [member.run.metadata for member in members if member.run]
    leader = next(model for model in models if members[0] in model.members)
    scenes = _test_scenes(leader, runs[0] if runs else None, data, stated, cache)
    for scene in scenes:
        _check_fit(
            models[0].members[0], scene, simulated=bool(runs) and runs[0].encoding == SIMULATED
        )
    seen = sorted(
        {scene.name for scene in scenes for model in models if not is_unseen(model, scene)}
    )
    if seen and not allow_seen:
        culprit = next(x for x in models if not all(is_unseen(x, scene) for scene in scenes))
        name = f"the model {culprit.members[0].name}" if models[1:] else "the model"
        if any(run.metadata.init for run in runs_of(culprit)):
            name += " or the one that it started from"
        known = [scene.name for scene in scenes if not is_unseen(culprit, scene)]
        if len(known) == len(scenes):
            raise InputError(
                f"there is no test scene: {name} trained or validated on all, such as {known[0]}; "
                "give others, or for the validation score give --data their folder alone, with "
                "--allow-seen"
            )
        raise InputError(
            f"{name} trained or validated on {len(known)} of the {len(scenes)} scenes, such as "
            f"{known[0]}; give scenes that it has not seen, or pass --allow-seen"
        )
    return scenes, seen


def cached_scenes(
    sources: Sequence[Source],
    settings: Settings,
    simulator: Callable[[Wavelengths], Simulator],
    cache: str | Path | None,
) -> list[Scene]:
    """Return the scenes of these sources, through ``cache`` or else the user's cache folder."""
    preparation = Preparation(
        settings["wavelengths"], settings["white"], settings["simulate"], simulator
    )
    return load_scenes(sources, preparation, Path(cache or cache_root() / "scenes"))


def _test_scenes(
    model: Model,
    run: RunMetadata | None,
    data: Data | None,
    stated: Settings,
    cache: str | Path | None,
) -> list[Scene]:
    """Return the test split, else the scenes that training set aside, else all."""
    settings = _reading_settings(run, data, stated)
    splits = layout.find_splits(data, settings)
    every = [source for split in splits.values() for source in split]
    load = partial(
        cached_scenes, settings=settings, simulator=partial(_own_camera, run), cache=cache
    )
    # Folds take the place of the splits of the data that they were drawn from.
    if run and (run.fold or not splits.get("test")):
        scenes = load(every)
        if any(scene.cube_hash in run.scenes["test"] for scene in scenes):
            return _set_aside(model, run, scenes) or scenes
        if not splits.get("test"):
            return scenes
    return load(splits.get("test") or every)


def _set_aside(model: Model, run: RunMetadata, scenes: list[Scene]) -> list[Scene]:
    """Leave out the scenes that a run learned from, or that none of a model's folds holds out."""
    if not run.fold:
        return [scene for scene in scenes if not has_seen(run, scene)]
    held_out = {key for fold in runs_of(model) for key in fold.metadata.scenes["test"]}
    return [scene for scene in scenes if scene.cube_hash in held_out or is_unseen(model, scene)]


def _reading_settings(run: RunMetadata | None, data: Data | None, stated: Settings) -> Settings:
    """Return a run's ``config.data``, or the default, as it applies to these files."""
    stated = {key: value for key, value in stated.items() if value is not None}
    if not isinstance(stated.get("wavelengths", ()), tuple):
        raise InputError("for scenes, wavelengths is (first, last, step), as in a config")
    settings = scene_config().data.to_dict()
    if run:
        settings = run.config["data"] | {"track": track_setting(run.track), "challenge": ""}
        # A model of simulated RGB must get the same, whatever images lie beside the cubes.
        settings["simulate"] = run.encoding == SIMULATED
        if settings["name"] == SYNTHETIC:
            settings["name"] = ""
        if settings["name"] and "name" not in stated and isinstance(data, str | Path | None):
            provenance = run.parts.get(DATASETS.kind)
            DATASETS.recorded(settings["name"], provenance)
            if DATASETS.has_changed(provenance):
                logger.warning("the code of the data set %s has changed", settings["name"])
        if settings["white"] and "white" not in stated and data is not None:
            logger.info("cube files are divided by the model's data.white, %g", settings["white"])
    settings |= stated
    if data is None and not settings["name"] and not (run and run.synthetic):
        raise InputError("the model did not train on the built-in scenes; name others with --data")
    return settings


def _own_camera(run: RunMetadata | None, wavelengths: Wavelengths) -> Simulator:
    # Scenes that it cannot photograph get any camera here, and `_check_fit` names them.
    if run and run.simulator and same_bands(wavelengths, run.bands):
        return run.simulator
    return Simulator.of(wavelengths)


def _check_fit(model: Model, scene: Scene, simulated: bool) -> None:
    """Refuse a scene whose bands or kind of image are not the model's."""
    info = model.info
    if not same_bands(scene.wavelengths, info.wavelengths):
        raise InputError(
            f"{scene.name} ({describe_bands(scene.wavelengths)}) has other bands than the "
            f"model ({describe_bands(info.wavelengths)})"
        )
    if not simulated and scene.encoding != PAIRED:
        raise InputError(
            f"the model takes images from its own camera, but {scene.name} has none; put its "
            "image beside it"
        )
    if len(scene.channels) != len(info.channels):
        raise InputError(
            f"the model takes {len(info.channels)} channels, but the image of {scene.name} has "
            f"{len(scene.channels)}"
        )
