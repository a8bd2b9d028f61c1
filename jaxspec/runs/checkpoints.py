"""Arrays that Orbax keeps: a run's checkpoints, and a calibration's numbers."""

import json
import logging
import math
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from jaxspec.errors import DivergedError, InputError, wrap_read_errors
from jaxspec.runs import processes
from jaxspec.runs.atomic import TEMPORARY_PREFIX, flush_folder, writing_to
from jaxspec.runs.checksums import has_checksums, is_unchanged, write_checksums

FOLDER = "checkpoints"

_METRIC = "validation_error"
# The second is where Orbax's own manager of checkpoints put it.
_METRICS_FILES = ("metrics.json", "metrics/metrics")
_FORMAT_1_NAMES = {"params": "descent"}
# The one before the latest is for when that is damaged.
_LATEST_KEPT = 2
_PLAIN_PATH = re.compile(r"(?!.*(__lock|orbax-))([A-Za-z]:)?[\w /.+@~,=()-]*")

logger = logging.getLogger(__name__)


class Checkpoints:
    """A run's numbered checkpoints, each a few named trees of arrays."""

    def __init__(self, workdir: Path) -> None:
        self.workdir, self._folder = workdir, workdir / FOLDER

    def steps(self) -> list[int]:
        """Return the steps that were saved whole, in order."""
        names = [path.name for path in self._folder.iterdir()] if self._folder.is_dir() else []
        return sorted(int(name) for name in names if name.isdecimal())

    def latest(self) -> int | None:
        """Return the last of them, if any."""
        return max(self.steps(), default=None)

    def best(self) -> tuple[int, float] | None:
        """Return the step with the lowest validation error, and that error."""
        errors = {step: self._validation_error(step) for step in self.steps()}
        scored = [(step, error) for step, error in errors.items() if error is not None]
        return min(scored, key=lambda pair: pair[1], default=None)

    def sound_steps(self) -> list[int]:
        """Return the steps that are not damaged. A run that has no other kind is refused."""
        sound = [step for step in self.steps() if self._is_sound(step)]
        if self.steps() and not sound:
            raise InputError(
                f"every checkpoint in {self._folder} is damaged; restore one from a copy, or pass "
                "--overwrite to start again"
            )
        return sound

    def set_damaged_aside(self) -> None:
        """Rename each damaged checkpoint, so that the run goes on from a sound one."""
        damaged = set(self.steps()) - set(self.sound_steps())
        processes.wait_for_all()
        for step in sorted(damaged) if processes.is_leader() else ():
            aside = self._path(step).rename(self._folder / f"{step}.damaged-{uuid4().hex[:6]}")
            logger.warning("the checkpoint of step %d is damaged, and is now %s", step, aside)
        processes.wait_for_all()

    def save(self, step: int, trees: dict[str, Any], validation_error: float | None) -> None:
        """Save, read back, and only then delete all but the best and the latest few."""
        # A NaN could rank first, and the true best would be deleted.
        if validation_error is not None and not math.isfinite(validation_error):
            raise DivergedError(f"the validation error is not finite at step {step}")
        # Every process writes its part into the same folder.
        draft = self._folder / f"{TEMPORARY_PREFIX}{step}"
        with writing_to(self._path(step)):
            self._folder.mkdir(parents=True, exist_ok=True)
            with _plain_path(draft) as path:
                ocp.save_checkpointables(path, dict(trees), overwrite=True)
                ocp.load_checkpointables(path, _abstract(trees))
            processes.wait_for_all()
            if processes.is_leader():
                (draft / _METRICS_FILES[0]).write_text(json.dumps({_METRIC: validation_error}))
                write_checksums(draft)
                flush_folder(draft)
                draft.rename(self._path(step))
                self._delete_older()
        processes.wait_for_all()

    def load(self, step: int, like: dict[str, Any]) -> dict[str, Any]:
        """Load the trees named in ``like``, with its shapes, onto its devices."""
        folder = self._path(step)
        stored_as = {
            name: name if (folder / name).exists() else _FORMAT_1_NAMES.get(name, name)
            for name in like
        }
        abstract = _abstract({stored_as[name]: tree for name, tree in like.items()})
        with _reading(folder, abstract) as path:
            loaded = ocp.load_checkpointables(path, abstract)
        return {name: loaded[stored_as[name]] for name in like}

    def stored(self, step: int, names: Collection[str]) -> dict[str, Any]:
        """Return the shapes of those named trees that a step has, in a form that `load` takes."""
        with _reading(self._path(step), names) as path:
            trees: Any = ocp.checkpointables_metadata(path).metadata
            device = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
            return jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=device),
                {name: trees[name] for name in names if name in trees},
            )

    def _path(self, step: int) -> Path:
        return self._folder / str(step)

    def _is_sound(self, step: int) -> bool:
        folder = self._path(step)
        if has_checksums(folder):
            return is_unchanged(folder)
        trees = {path.name for path in folder.iterdir() if path.is_dir()} - {"metrics"}
        try:
            self._validation_error(step)
            return bool(trees and self.load(step, self.stored(step, trees)))
        except InputError:
            return False

    def _validation_error(self, step: int) -> float | None:
        files = (self._path(step) / name for name in _METRICS_FILES)
        if not is_unchanged(self._path(step), ()):
            raise _damaged(self._path(step))
        file = next(filter(Path.is_file, files), None)
        with wrap_read_errors(file, "a checkpoint's metrics"):
            return None if file is None else json.loads(file.read_bytes())[_METRIC]

    def _delete_older(self) -> None:
        best = self.best()
        for step in self.steps()[:-_LATEST_KEPT]:
            if best is None or step != best[0]:
                # Renamed first, so that a kill leaves no half of it under a step's name.
                shutil.rmtree(self._path(step).rename(self._folder / f"{TEMPORARY_PREFIX}{step}"))


def named_arrays(tree: Any) -> dict[str, Any]:
    """Return a tree's arrays by their paths, such as ``body.output.kernel``."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def save_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write named arrays, once, as a new folder, and read them back."""
    with _plain_path(folder) as path:
        ocp.save(path, arrays)
        ocp.load(path)
    write_checksums(folder)


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Read what `save_arrays` wrote."""
    with _reading(folder) as path:
        return ocp.load(path)


def _abstract(trees: dict[str, Any]) -> dict[str, Any]:
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), dict(trees)
    )


def _damaged(folder: Path) -> InputError:
    resume = ", or run its train command again" if folder.parent.name == FOLDER else ""
    return InputError(f"{folder} is missing or damaged; restore it from a copy{resume}")


@contextmanager
def _reading(folder: Path, parts: Collection[str] | None = None) -> Iterator[Path]:
    """Yield the path at which Orbax reads a folder, whose ``parts`` must be as they were saved."""
    if not is_unchanged(folder, parts):
        raise _damaged(folder)
    try:
        with _plain_path(folder) as path:
            yield path
    except (MemoryError, jax.errors.JaxRuntimeError):
        raise
    except Exception as error:  # Orbax reports unreadable arrays as a bare Exception.
        raise _damaged(folder) from error


@contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """Yield a path to a folder in which Orbax can mistake nothing for a pattern or a URL."""
    parent = folder.parent.resolve()
    if _PLAIN_PATH.fullmatch(parent.as_posix()):
        yield parent / folder.name
        return
    # Orbax wants the same path in every process, and those of one machine share the link.
    link = Path(tempfile.gettempdir(), f"jaxspec-{processes.shared_token()}")
    try:
        with suppress(FileExistsError):
            link.symlink_to(parent, target_is_directory=True)
        yield link / folder.name
        processes.wait_for_all()
    finally:
        link.unlink(missing_ok=True)
