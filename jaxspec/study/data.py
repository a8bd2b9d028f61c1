"""The samples on which a grid runs: a table's own readings, or those of simulated cameras."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from jaxspec.datasets import chips
from jaxspec.datasets.scenes import content_hash
from jaxspec.errors import InputError
from jaxspec.io import cameras as camera_files
from jaxspec.io.tables.reading import TableHints, as_pairs
from jaxspec.io.tables.scales import guess_full_scale
from jaxspec.regression.methods import PRIOR
from jaxspec.regression.readings import group_duplicates
from jaxspec.spectra import colour_tables
from jaxspec.spectra.colorimetry import shows_colour
from jaxspec.spectra.containers import Pairs, Spectra, describe_bands, wavelength_range
from jaxspec.study.plan import combine_cameras


@dataclass(frozen=True)
class StudyData:
    """Pairs with readings in 0..1, and where those came from."""

    pairs: Pairs
    groups: Int[np.ndarray, " samples"]
    """A label that the repeats of one colour share."""
    choices: list[str]
    """The choices of cameras, each as names joined by ``+``."""
    full_scales: dict[str, float]
    """What each camera's readings were divided by."""
    hashes: dict[str, str]
    """Of each camera's readings as they were given."""

    def input_counts(self) -> dict[str, int]:
        """Count the channels of each choice of cameras."""
        return {choice: sum(self.channel_counts(choice)) for choice in self.choices}

    def channel_counts(self, choice: str) -> list[int]:
        """Count the channels of each camera in a choice."""
        return [self.pairs.readings[name].shape[1] for name in choice.split("+")]

    def identity(self) -> dict[str, str]:
        """Return a content hash for each part of the data."""
        spectra = np.vstack([self.pairs.spectra.wavelengths, self.pairs.spectra.values])
        readings = {f"{name} (readings)": value for name, value in self.hashes.items()}
        return readings | {"the table of spectra": content_hash(spectra)}


def load_data(config: ConfigDict, source: str | Path | Pairs | None = None) -> StudyData:
    """Read a spectra table or a pairs table, or by default the Munsell chips."""
    bands = config.data.wavelengths
    wanted = [str(choice) for choice in config.cameras]
    if source is None:
        if PRIOR in config.methods:
            raise InputError(
                f"config.methods: {PRIOR} was fitted to the Munsell chips, which cannot score it; "
                "give other spectra as --data"
            )
        pairs = Pairs(chips.munsell_chips(), {})
        bands = bands or chips.MUNSELL_BANDS
    else:
        pairs = as_pairs(source, TableHints(config.data.white, config.data.condition))
    hashes = {name: content_hash(values) for name, values in pairs.readings.items()}
    scales = {name: guess_full_scale(values) for name, values in pairs.readings.items()}
    if not pairs.readings:
        wanted, curves = _measured_cameras(wanted)
        pairs = chips.photograph(pairs.spectra, curves, seed=config.seed, **config.simulation)
        hashes = {name: content_hash(values) for name, values in pairs.readings.items()}
        scales = dict.fromkeys(curves, 255.0)
    elif config.simulation.noise:
        raise InputError("config.simulation.noise is for spectra alone, but the data has readings")
    else:
        pairs = replace(pairs, readings={n: x / scales[n] for n, x in pairs.readings.items()})
    if bands is not None:
        pairs = replace(pairs, spectra=pairs.spectra.resample(wavelength_range(*bands)))
    if config.analysis.criterion != "mse" and not shows_colour(pairs.spectra.wavelengths):
        raise InputError(
            f"spectra of {describe_bands(pairs.spectra.wavelengths)} have no colour to judge them "
            "by; pass --config.analysis.criterion=mse"
        )
    choices = combine_cameras(wanted, list(pairs.readings), config.every_combination)
    # The chips are known to differ, though some are as close as two measurements of one paint.
    distance = 0.0 if source is None and config.data.duplicates is None else config.data.duplicates
    groups = group_duplicates(pairs.spectra.values, distance)
    return StudyData(pairs, groups, choices, scales, hashes)


def _measured_cameras(wanted: Sequence[str]) -> tuple[list[str], dict[str, Spectra]]:
    """Return the choices with each file replaced by a name, and every camera's sensitivities."""
    sources: dict[str, str | Path] = {}

    def register(text: str) -> str:
        name = text
        source = Path(text).resolve()
        is_file = source.suffix.lower() in camera_files.SUFFIXES
        if is_file:
            # rawtoaces ends its names with the range and the step.
            name = re.sub(r"_\d{3}_\d{3,4}_\d+$", "", Path(text).stem).replace("+", "_")
        if sources.setdefault(name, source if is_file else text) not in (source, text):
            raise InputError(f"two cameras are called {name}; rename {text}")
        return name

    choices = ["+".join(map(register, parts)) for entry in wanted for parts in _expand(entry)]
    if not sources:
        sources = {name: name for name in colour_tables.CAMERAS}
    return choices, {name: camera_files.load_camera(source) for name, source in sources.items()}


def _expand(entry: str) -> list[list[str]]:
    """Return the choices that an entry of ``config.cameras`` stands for."""
    path = Path(entry)
    if entry in colour_tables.CAMERAS or not path.is_dir():
        return [[entry] if path.is_file() else entry.split("+")]
    files = [file for file in sorted(path.iterdir()) if not file.name.startswith(".")]
    # Beside cameras, a .txt file is their licence or their notes.
    suffixes = set(camera_files.SUFFIXES) - {".txt"}
    if not (found := [[str(file)] for file in files if file.suffix.lower() in suffixes]):
        raise InputError(f"{path} holds no camera's .json or .csv file")
    return found
