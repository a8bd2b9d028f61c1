"""Train every combination of some configs and of values for their keys."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import jax
from ml_collections import ConfigDict

from jaxspec.datasets import layout
from jaxspec.datasets.division import divide
from jaxspec.datasets.folds import fold_names
from jaxspec.datasets.layout import Data
from jaxspec.errors import InputError, JaxspecError, prefix_errors, refuse_all
from jaxspec.models.base import Model
from jaxspec.runs.configs import load_config
from jaxspec.runs.nesting import fold_workdir
from jaxspec.runs.user_code import located
from jaxspec.training.config import checked_config
from jaxspec.training.defaults import scene_config
from jaxspec.workflows.train import train
from jaxspec.workflows.train_run import Trained

Configs = str | Path | Sequence[str | Path]
Values = Mapping[str, Sequence[object]]
"""The values to try, by dotted key."""

_MOST_RUNS = 10_000

logger = logging.getLogger(__name__)


class SweepRun(NamedTuple):
    """One run of a sweep. The folds of a cross-validation are runs that share a workdir."""

    config: ConfigDict
    workdir: Path

    @property
    def name(self) -> str:
        """What messages and results call it."""
        fold = self.config.data.fold
        return fold_workdir(Path(self.workdir.name), fold).as_posix() if fold else self.workdir.name


def sweep(
    configs: Configs,
    over: Values,
    out: str | Path,
    data: Data | None = None,
    overrides: Mapping[str, object] | None = None,
    cache: str | Path | None = None,
    overwrite: bool = False,
    init: str | Path | Model | None = None,
    task: int | None = None,
) -> dict[str, Trained]:
    """Train each config with each combination of values, in turn. The same call resumes.

    Every combination is checked before the first is trained. A run that fails does not stop the
    rest; the error comes at the end.

    Args:
        configs: One or several of ``FILE.py`` or ``FILE.py:VARIANT``.
        over: The values to try, by dotted key, such as ``{"seed": [0, 1]}``.
        out: Receives a workdir for each combination. `report` takes this folder.
        data: Scenes, as for `train`.
        overrides: Values by dotted key for every run.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        overwrite: Discard the runs that those workdirs hold.
        init: A model to fine-tune in each run.
        task: Train only the run of this number, from 0, as a task of a job array does.

    Returns:
        What `train` returns, by the name of each run's workdir.

    Example:
        >>> over, quick = {"network.degree": [1, 2]}, {"batch_size": 2000}
        >>> list(api.sweep("configs/polynomial.py", over, "runs", overrides=quick))
        ['polynomial-degree=1', 'polynomial-degree=2']
    """
    runs = plan_sweep(configs, over, Path(out), overrides or {}, has_data=data is not None)
    if task is not None and not 0 <= task < len(runs):
        raise InputError(f"this sweep has {len(runs)} runs, so --task is 0 to {len(runs) - 1}")
    if task is None and isinstance(data, str | Path):
        check_division(runs, Path(data))
    data = layout.reusable(data)
    results, failures = {}, []
    for number in range(len(runs)) if task is None else [task]:
        run = runs[number]
        logger.info("run %d of 0-%d: %s", number, len(runs) - 1, run.name)
        try:
            results[run.name] = train(run.config, run.workdir, data, cache, overwrite, init)
        except (JaxspecError, jax.errors.JaxRuntimeError) as error:
            failures.append(f"{run.name}: {error}")
        except Exception as error:
            if not (place := located(error)):
                raise
            failures.append(f"{run.name}: {place}")
        if run.name not in results:
            logger.warning("failed: %s", failures[-1])
        # Each run compiles programs of its own, which would otherwise fill the memory.
        jax.clear_caches()
    if failures:
        refuse_all([f"{len(failures)} of {len(failures) + len(results)} runs failed:", *failures])
    return results


def plan_sweep(
    configs: Configs, over: Values, out: Path, overrides: Mapping[str, object], has_data: bool
) -> list[SweepRun]:
    """Return the checked runs of a sweep, in order. The last key varies fastest."""
    specs = [str(one) for one in ([configs] if isinstance(configs, str | Path) else configs)]
    for key, values in over.items():
        if key in overrides:
            raise InputError(f"{key} is both swept and set; keep one")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"give a list of one or more values for {key}")
    if not 0 < (count := len(specs) * math.prod(map(len, over.values()))) <= _MOST_RUNS:
        raise InputError(f"a sweep has 1 to {_MOST_RUNS:,} combinations, not {count:,}")
    runs = []
    for spec, values in product(specs, product(*over.values())):
        with prefix_errors(spec):
            chosen = {**overrides, **dict(zip(over, values, strict=True))}
            config = checked_config(load_config(spec, chosen, has_data))
        # The folds of one cross-validation share a workdir.
        workdir = out / _workdir_name(spec, {x: config[x] for x in over if x != "data.fold"})
        names = fold_names(config.data.to_dict()["folds"])
        for fold in [config.data.fold] if config.data.fold or not names else names:
            runs.append(SweepRun(checked_config(config), workdir))
            runs[-1].config.data.fold = fold
    repeats = Counter(run.name.lower() for run in runs)
    refuse_all(
        [f"two runs would share {out / run.name}" for run in runs if repeats[run.name.lower()] > 1],
        "; give each config and each value once",
    )
    return runs


def check_division(runs: Sequence[SweepRun], data: Path) -> None:
    """Find and divide the scenes of each run, which reads none of them."""
    settings = {str(run.config.data): run for run in runs}
    for run in settings.values():
        with prefix_errors(run.name):
            divide(data, run.config.data.to_dict(), scene_config().data.to_dict())


def _workdir_name(spec: str, values: Mapping[str, object]) -> str:
    """Return such as ``mlp-small-learning_rate=0.001-seed0``."""
    parts = [Path(spec).name.replace(".py", "", 1).replace(":", "-")]
    last_words = Counter(key.rpartition(".")[2] for key in values)
    for key, value in values.items():
        word = key.rpartition(".")[2]
        word = word if last_words[word] == 1 and word not in ("name", "seed") else key
        parts.append(f"seed{value}" if key == "seed" else f"{word}={value}")
    return re.sub(r"[^\w.,=+-]+", "_", re.sub(r"[ '()]", "", "-".join(parts)))
