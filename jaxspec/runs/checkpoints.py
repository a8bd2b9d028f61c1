"""Arrays that Orbax keeps: a run's best and latest checkpoints, and a calibration's numbers."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from jaxspec.errors import DivergedError, InputError, wrap_read_errors
from jaxspec.runs.atomic import writing_to

FOLDER = "checkpoints"
_METRIC = "validation_error"
_FORMAT_1_NAMES = {"params": "descent"}


class Checkpoints:
    """Numbered checkpoints, each a few named trees of arrays."""

    def __init__(self, workdir: Path, checkpointer: ocp.training.Checkpointer) -> None:
        self.workdir, self._checkpointer = workdir, checkpointer

    def latest(self) -> int | None:
        """Return the last step that was saved whole, if any."""
        return max((saved.step for saved in self._checkpointer.checkpoints), default=None)

    def best(self) -> tuple[int, float] | None:
        """Return the step with the lowest validation error, and that error."""
        saved: Any = self._checkpointer.checkpoints
        scored = [(one.step, one.metrics[_METRIC]) for one in saved if one.metrics]
        return min(scored, key=lambda pair: pair[1], default=None)

    def save(self, step: int, trees: dict[str, Any], validation_error: float | None) -> None:
        """Save, then delete every checkpoint that is neither the best nor the latest."""
        # Orbax would rank a NaN first and delete the true best.
        if validation_error is not None and not math.isfinite(validation_error):
            raise DivergedError(f"the validation error is not finite at step {step}")
        metrics: Any = None if validation_error is None else {_METRIC: float(validation_error)}
        # A copy, since Orbax adds the metrics to the dictionary that it is given.
        self._checkpointer.save_checkpointables(step, dict(trees), metrics=metrics, force=True)

    def load(self, step: int, like: dict[str, Any]) -> dict[str, Any]:
        """Load the trees named in ``like``, with its shapes, onto its devices."""
        path = Path(self._checkpointer.directory / str(step))
        stored_as = {
            name: name if (path / name).exists() else _FORMAT_1_NAMES.get(name, name)
            for name in like
        }
        abstract = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding),
            {stored_as[name]: tree for name, tree in like.items()},
        )
        try:
            loaded = self._checkpointer.load_checkpointables(step, abstract)
        except Exception as error:  # Orbax reports unreadable arrays as a bare Exception.
            raise InputError(f"the checkpoint {path} is damaged; restore it from a copy") from error
        return {name: loaded[stored_as[name]] for name in like}

    def stored(self, step: int, names: Collection[str]) -> dict[str, Any]:
        """Return the shapes of those named trees that a step has, in a form that `load` takes."""
        with wrap_read_errors(self._checkpointer.directory / str(step), "a checkpoint"):
            trees: Any = self._checkpointer.checkpointables_metadata(step).metadata
            device = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
            return jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=device),
                {name: trees[name] for name in names if name in trees},
            )


def named_arrays(tree: Any) -> dict[str, Any]:
    """Return a tree's arrays by their paths, such as ``body.output.kernel``."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def save_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write named arrays, once, as a new folder."""
    ocp.save(folder.resolve(), arrays)


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Read what `save_arrays` wrote."""
    try:
        return ocp.load(folder.resolve())
    except Exception as error:  # As in `Checkpoints.load`.
        raise InputError(f"{folder} is missing or damaged; restore it from a copy") from error


@contextmanager
def open_checkpoints(workdir: Path, *, writer: bool) -> Iterator[Checkpoints]:
    """Open a run's checkpoints. Only a ``writer``, who holds the lock, clears unfinished saves."""
    policies: Any = ocp.training.preservation_policies
    best = policies.BestN(
        get_metric_fn=lambda metrics: metrics[_METRIC],
        reverse=True,
        n=1,
        keep_checkpoints_without_metrics=False,
    )
    with writing_to(workdir):
        with wrap_read_errors(workdir / FOLDER, "a folder of checkpoints"):
            checkpointer = ocp.training.Checkpointer(
                (workdir / FOLDER).resolve(),
                preservation_policy=policies.AnyPreservationPolicy([best, policies.LatestN(n=1)]),
                cleanup_tmp_directories=writer,
            )
        with checkpointer:
            yield Checkpoints(workdir, checkpointer)
