"""Train and score a grid of small networks and polynomials on colour chips."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxspec.datasets import chips
from jaxspec.datasets.scenes import content_hash
from jaxspec.errors import InputError
from jaxspec.io.tables import read_table
from jaxspec.regression.levenberg_marquardt import Rules
from jaxspec.runs import settings
from jaxspec.runs.atomic import atomic_path
from jaxspec.runs.workdir import claim_workdir
from jaxspec.spectra.colour_tables import CAMERAS
from jaxspec.spectra.containers import Pairs, describe_bands, wavelength_range
from jaxspec.study.cells import plan_cells
from jaxspec.study.runner import run_cells

RESULTS = "results.parquet"
_CELLS = "cells"

logger = logging.getLogger(__name__)


def grid(
    config: ConfigDict,
    workdir: str | Path,
    data: str | Path | Pairs | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run or resume a grid, and return its results, one row a model.

    Args:
        config: See ``configs/munsell.py``.
        workdir: Receives ``results.parquet``, and each cell as it finishes.
        data: A spectra table, a pairs table, or `Pairs`; by default the Munsell chips. Spectra
            without readings are photographed in simulation.
        overwrite: Discard the grid that the workdir holds.
    """
    _check(config)
    workdir = Path(workdir)
    pairs = load_pairs(config, data)
    cells = plan_cells(config, pairs)
    hashes = {f"{name} (readings)": content_hash(values) for name, values in pairs.readings.items()}
    hashes["the table of spectra"] = content_hash(
        np.vstack([pairs.spectra.wavelengths, pairs.spectra.values])
    )
    with claim_workdir(
        workdir,
        command="grid",
        config=config.to_dict(),
        data=hashes,
        free_keys=(),
        outputs=(RESULTS, _CELLS),
        overwrite=overwrite,
    ):
        networks = config.repeats * sum(bool(cell.hidden) for cell in cells)
        logger.info(
            "%d samples, %s, %s readings: %d networks and %d polynomials",
            len(pairs.spectra.values),
            describe_bands(pairs.spectra.wavelengths),
            "simulated" if pairs.simulated else "the table's",
            networks,
            config.repeats * len(cells) - networks,
        )
        rules = Rules(**config.lm)
        results = run_cells(cells, pairs, config.repeats, config.seed, rules, workdir / _CELLS)
        with atomic_path(workdir / RESULTS) as draft:
            results.to_parquet(draft)
    return results


def load_pairs(config: ConfigDict, data: str | Path | Pairs | None = None) -> Pairs:
    """Return the readings and spectra on which `grid` would run."""
    bands = config.data.wavelengths
    if data is None:
        pairs, bands = Pairs(chips.munsell_chips(), {}), bands or chips.MUNSELL_BANDS
    else:
        pairs = data if isinstance(data, Pairs) else read_table(Path(data), config.data.white)
    if pairs.readings and config.simulation.noise:
        raise InputError("config.simulation.noise is for spectra alone, but the data has readings")
    if not pairs.readings:
        pairs = chips.photograph(pairs.spectra, CAMERAS, seed=config.seed, **config.simulation)
    if bands is None:
        return pairs
    return replace(pairs, spectra=pairs.spectra.resample(wavelength_range(*bands)))


def _check(config: ConfigDict) -> None:
    settings.require_keys(config, "grid", "hidden", "lm")
    settings.require_at_least(config, 1, "repeats", "lm.max_epochs", "lm.patience")
    settings.require_at_least(config, 0, "seed", "simulation.noise", "lm.min_gradient")
    settings.require_at_least(config, 1000, "simulation.kelvin")
    # Or else a rejected step would be tried for ever.
    settings.require_at_least(config, 1.01, "lm.mu_increase")
    settings.require_at_least(config, 1e-30, "lm.mu", "lm.mu_min")
    settings.require_positive(config, "data.white", "lm.mu_decrease", "lm.mu_max")
    settings.require_band_range(config, "data.wavelengths")
