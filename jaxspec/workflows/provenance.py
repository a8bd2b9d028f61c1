"""What a cube records of how it was made. Files are named without their folders."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np

from jaxspec.capture.options import Options
from jaxspec.datasets.scenes import content_hash
from jaxspec.models.base import Model
from jaxspec.runs.checksums import json_sha256, sha256
from jaxspec.runs.records import METADATA


def of_model(model: Model, options: Options) -> dict[str, Any]:
    """Return the notes that are the same for every cube of one command."""
    members = [
        {"name": Path(one.name).resolve().name, "sha256": one.sha256} for one in model.members
    ]
    files = {"flat": options.flat, "reference": options.reference}
    notes: dict[str, Any] = {
        "jaxspec_version": version("jaxspec"),
        "model": members,
        "crop": None if options.crop is None else [int(number) for number in options.crop],
        "scale": float(options.scale),
        **{flag: _of_file(Path(path)) for flag, path in files.items() if path},
    }
    # Weights are not all that a model's folder says of it.
    records = [Path(one.name, METADATA) for one in model.members]
    folders = [sha256(path) for path in records if path.is_file()]
    encodings = [one.preprocessing.encoding for one in model.members]
    is_known = all(one["sha256"] for one in [*members, *(notes[x] for x in files if files[x])])
    everything = [notes, folders, encodings, repr(options)]
    return notes | {"settings_sha256": json_sha256(everything) if is_known else None}


def of_image(image: str | Path | np.ndarray, camera: str) -> dict[str, Any]:
    """Name a photograph by the hash of its file, or an array by that of its values."""
    if isinstance(image, np.ndarray):
        return {"camera": camera, "name": None, "sha256": content_hash(image)}
    return {"camera": camera, **_of_file(Path(image))}


@contextmanager
def recorded_warnings(earlier: Sequence[str] = ()) -> Iterator[list[str]]:
    """Yield a list that gains each warning that jaxspec logs in this thread."""
    logger, recorder = logging.getLogger("jaxspec"), _Recorder(list(earlier))
    recorder.is_alone = not logger.hasHandlers()
    logger.addHandler(recorder)
    try:
        yield recorder.messages
    finally:
        logger.removeHandler(recorder)


class _Recorder(logging.Handler):
    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self.messages, self.is_alone, self._thread = messages, False, get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread != self._thread:
            return
        if record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())
        # Python prints a warning by itself only while there is no handler.
        if self.is_alone and logging.lastResort:
            logging.lastResort.handle(record)


def _of_file(path: Path) -> dict[str, Any]:
    # A table may be a folder, of one file a sample.
    return {"name": path.name, "sha256": sha256(path) if path.is_file() else None}
