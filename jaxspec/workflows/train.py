"""Train a model on scenes, or one for each fold of a cross-validation."""

import logging
from pathlib import Path
from statistics import fmean

from ml_collections import ConfigDict

from jaxspec.datasets import layout
from jaxspec.datasets.folds import fold_names
from jaxspec.datasets.layout import Data
from jaxspec.errors import InputError
from jaxspec.evaluation.runs import runs_of
from jaxspec.models.base import Model
from jaxspec.runs.nesting import fold_workdir, fold_workdirs
from jaxspec.runs.records import METADATA
from jaxspec.runs.workdir import START_AGAIN
from jaxspec.training.config import checked_config
from jaxspec.workflows.train_run import Trained, train_run

logger = logging.getLogger(__name__)


def train(
    config: ConfigDict,
    workdir: str | Path,
    data: Data | None = None,
    cache: str | Path | None = None,
    overwrite: bool = False,
    init: str | Path | Model | None = None,
) -> Trained:
    """Run or resume training. With more steps in its config, a run goes on.

    Args:
        config: From `load_config` or `network_config`.
        workdir: Receives the model's metadata, its checkpoints and its metrics. With
            ``config.data.folds``, it receives a workdir ``fold-NAME`` for each fold's run.
        data: A folder of scenes, or a list of `SceneArrays` or `Cube`s, or a mapping to such lists
            from ``train``, ``valid`` and ``test``. By default the built-in synthetic scenes.
        cache: Where decoded scenes are kept; by default in the user's cache folder.
        overwrite: Discard the run that the workdir holds.
        init: A model from ``train``, or its folder, to fine-tune. Each of its layers that fits
            takes the place of the random one.

    Returns:
        The ``best_step``, and its ``valid_mrae``; also those of any ``folds``. `load_model`
        opens the workdir.

    Example:
        >>> config = api.load_config("configs/polynomial.py", {"batch_size": 2000})
        >>> api.train(config, "runs/cubic").valid_mrae < 0.3
        True
    """
    config, workdir = checked_config(config), Path(workdir)
    names = fold_names(config.data.to_dict()["folds"])
    others = _other_runs(workdir, names)
    if others and not overwrite:
        raise InputError(f"{others[0]} holds a run that is no fold of this config; {START_AGAIN}")
    if (names or others) and init is not None and _is_inside(init, workdir):
        raise InputError(f"--init is a model of {workdir} itself; fine-tune in another --workdir")
    if not names:
        return train_run(config, workdir, data, cache, overwrite, init, others)
    data = layout.reusable(data)
    folds = {}
    for name in [config.data.fold] if config.data.fold else names:
        logger.info("fold %s of %s is held out", name, ", ".join(names))
        config.data.fold = name
        # A cross-validation is fine-tuned fold by fold, so that each keeps its test unseen.
        start = init
        if isinstance(init, str | Path) and fold_workdirs(Path(init)):
            start = fold_workdir(Path(init), name)
        folder = fold_workdir(workdir, name)
        folds[name] = train_run(config, folder, data, cache, overwrite, start, others)
        others = []
    return Trained(
        best_step=max(run.best_step for run in folds.values()),
        valid_mrae=fmean(run.valid_mrae for run in folds.values()),
        test_scenes=sum(run.test_scenes for run in folds.values()),
        synthetic=all(run.synthetic for run in folds.values()),
        folds=folds,
    )


def _is_inside(model: str | Path | Model, workdir: Path) -> bool:
    folders = [run.folder for run in runs_of(model)] if isinstance(model, Model) else [Path(model)]
    return any(folder.resolve().is_relative_to(workdir.resolve()) for folder in folders)


def _other_runs(workdir: Path, folds: list[str]) -> list[Path]:
    """Find the runs in a workdir that would be mixed with these folds, or with a single run."""
    if (workdir / METADATA).exists():
        return [workdir] if folds else []
    wanted = [fold_workdir(workdir, name) for name in folds]
    return [folder for folder in fold_workdirs(workdir) if folder not in wanted]
