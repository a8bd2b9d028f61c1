"""Data sets by name, and the scenes of whatever ``--data`` gives."""

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jaxspec.datasets import challenges, folders, tfds_records
from jaxspec.datasets.sources import SPLIT_NAMES, SPLITS, SceneArrays, Source
from jaxspec.datasets.synthetic import synthetic_scenes
from jaxspec.errors import InputError
from jaxspec.registry import DATASETS, Entry, Part
from jaxspec.spectra.containers import Cube

SYNTHETIC = "synthetic"
UNSORTED = "unsorted"

_Scenes = Iterable[SceneArrays | Cube]
Data = str | Path | _Scenes | Mapping[str, _Scenes]
"""A folder; or scenes in memory, perhaps by split."""

Splits = dict[str, list[Source]]

logger = logging.getLogger(__name__)


def register_dataset(name: str) -> Callable[[Part], Part]:
    """Register a reader of scenes, for ``config.data.name``.

    The decorated function takes the path that ``--data`` gives; if that argument has a default,
    ``--data`` may be left out. Any other argument ``NAME`` is the config's ``data.NAME``. It
    returns `SceneArrays`, or a mapping to them from ``train``, ``valid`` and ``test``. They are
    checked, divided and cached as a folder's are.

    Args:
        name: What configs and model folders call it.

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        >>> @api.register_dataset("percent")
        ... def percent(root):
        ...     bands = api.wavelength_range(400, 700, 10)
        ...     for path in sorted(root.glob("*.npy")):
        ...         yield api.SceneArrays(path.stem, api.Cube(np.load(path) / 100, bands))
    """
    return DATASETS.register(name)


@register_dataset("folder")
def _folder(root: Path, simulate: bool, variable: str | None = None) -> Any:
    found = folders.find_splits(_existing(root), paired=not simulate, variable=variable)
    if None in found and len(found) > 1:
        stray = found.pop(None)
        logger.info("left out, as in no split's folder: %d, such as %s", len(stray), stray[0].name)
    return found.get(None, found)


@register_dataset("tfds")
def _tfds(root: Path, challenge: str, track: str, simulate: bool) -> Any:
    splits = tfds_records.find_splits(tfds_records.find_prepared(_existing(root)) or root)
    for prepared in {record.track for split in splits.values() for record in split} - {""}:
        other_track = len({challenges.track_setting(prepared), track} - {""}) > 1
        if not prepared.startswith(challenge) or (other_track and not simulate):
            wanted = f"{challenge} {track}".strip()
            raise InputError(
                f"{root} was prepared from {prepared}, not from {wanted}; prepare that too"
            )
    return splits


def _challenge(challenge: challenges.Challenge, root: Path, track: str, simulate: bool) -> Any:
    return challenges.find_splits(challenge, _existing(root), track, simulate)


for _one in challenges.CHALLENGES:
    register_dataset(_one.name)(partial(_challenge, _one))


@register_dataset(SYNTHETIC)
def _synthetic(root: Path | None = None, *, wavelengths: Sequence[float], seed: int) -> Any:
    if root is not None:
        raise InputError(f"the {SYNTHETIC} scenes are built in; omit --data, or config.data.name")
    return synthetic_scenes(wavelengths, seed)


def find_splits(data: Data | None, settings: Mapping[str, Any]) -> Splits:
    """Return the splits that the data has, or all its scenes under one other key.

    ``settings`` are a config's ``data``. Without a ``name`` there, a folder's kind is recognised.
    """
    if data is not None and not isinstance(data, str | Path):
        return _as_splits(data)
    root = None if data is None else Path(data)
    entry = _reader(root, settings)
    # Unset, it must not hide the default of a user's reader that has an argument of this name.
    settings = {key: one for key, one in settings.items() if key != "variable" or one is not None}
    if root is not None:
        return _as_splits(entry.value(root, **entry.select(settings)))
    first, *_ = inspect.signature(entry.value).parameters.values()
    if first.default is inspect.Parameter.empty:
        raise InputError(f"the data set {entry.name} needs its files; name them with --data")
    return _as_splits(entry.value(**entry.select(settings)))


def reusable(data: Data | None) -> Data | None:
    """Return data that can be read several times, which a generator cannot."""
    if isinstance(data, Mapping):
        return {split: list(scenes) for split, scenes in data.items()}
    return data if data is None or isinstance(data, str | Path) else list(data)


def settings_read(data: Data | None, settings: Mapping[str, Any]) -> set[str]:
    """Name those keys of a config's ``data`` that the data's reader takes."""
    if data is not None and not isinstance(data, str | Path):
        return set()
    return set(_reader(None if data is None else Path(data), settings).select(settings))


def _reader(root: Path | None, settings: Mapping[str, Any]) -> Entry:
    return DATASETS[settings["name"] or _recognise(root, settings["challenge"])]


def _recognise(root: Path | None, wanted_challenge: str) -> str:
    if root is None and wanted_challenge:
        raise InputError(f"the config is for {wanted_challenge}; give its folder as --data")
    if root is None:
        return SYNTHETIC
    if tfds_records.find_prepared(_existing(root)):
        return "tfds"
    challenge = challenges.recognise(root)
    name = challenge.name if challenge else "folder"
    if wanted_challenge not in ("", name):
        raise InputError(
            f"the config is for {wanted_challenge}, but {root} does not hold its folders; "
            "give the folder into which they were unpacked, or choose another variant"
        )
    return name


def _existing(root: Path) -> Path:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; --data takes a folder of scenes")
    return root


def _as_splits(found: Any) -> Splits:
    names = {name: split for split, names in SPLIT_NAMES.items() for name in names}
    if not isinstance(found, Mapping):
        found, names = {UNSORTED: found}, {UNSORTED: UNSORTED}
    splits: Splits = {}
    for name, scenes in found.items():
        if name not in names:
            raise InputError(f"a split is called {', '.join(SPLITS)}, not {name!r}")
        sources = [_as_source(scene, f"{name}_{number}") for number, scene in enumerate(scenes)]
        own_names = [source.name for source in sources if isinstance(source, SceneArrays)]
        if len(set(own_names)) < len(own_names):
            raise InputError("two scenes have the same name; give each its own")
        splits[names[name]] = sources
    if not any(splits.values()):
        raise InputError("the data set has no scenes")
    return splits


def _as_source(scene: Any, name: str) -> Source:
    if isinstance(scene, Cube):
        return SceneArrays(name, scene)
    if not isinstance(scene, Source):
        raise InputError(
            f"a scene is an api.SceneArrays or an api.Cube, not {type(scene).__name__}"
        )
    return scene
