"""The scenes that a network's ``config.data`` and a folder describe."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxspec.datasets.cache import Preparation, load_scenes
from jaxspec.datasets.layout import SceneFiles
from jaxspec.datasets.scenes import Scene
from jaxspec.datasets.synthetic import synthetic_splits
from jaxspec.runs.devices import cache_root
from jaxspec.spectra.containers import wavelength_range


def built_in_splits(settings: Mapping[str, Any]) -> dict[str, list[Scene]]:
    """Return the synthetic scenes."""
    return synthetic_splits(wavelength_range(*settings["wavelengths"]), settings["seed"])


def cached_scenes(
    sources: Sequence[SceneFiles], settings: Mapping[str, Any], cache: str | Path | None
) -> list[Scene]:
    """Return the scenes in these files, through ``cache`` or else the user's cache folder."""
    preparation = Preparation(settings["wavelengths"], settings["white"], settings["simulate"])
    return load_scenes(sources, preparation, Path(cache or cache_root() / "scenes"))
