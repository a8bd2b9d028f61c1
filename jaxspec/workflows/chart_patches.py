"""The charts that a calibration is fitted to or checked on."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from jaxspec.capture.charts import ChartError
from jaxspec.capture.observations import Observation, observe
from jaxspec.capture.plan import Shot
from jaxspec.datasets.scenes import content_hash
from jaxspec.errors import InputError
from jaxspec.io import photographs
from jaxspec.io.tables.pairing import TwoTables
from jaxspec.io.tables.reading import TableHints
from jaxspec.report.overlay import draw_overlay
from jaxspec.runs.atomic import atomic_path
from jaxspec.spectra.containers import Pairs

_Table = str | Path | TwoTables | Pairs


def observe_or_show(
    shots: Sequence[Shot],
    hints: TableHints,
    beside: Path,
    channels: Mapping[str, int] | None = None,
) -> list[Observation]:
    """Find the charts. Where one is refused, draw what was tried next to ``beside``."""
    try:
        return observe(shots, hints, channels)
    except ChartError as error:
        if error.closest is None:
            raise
        beside = beside.resolve()
        names = (beside.with_name(f"{beside.name}-refused-{n}.jpg") for n in count(1))
        path = next(name for name in names if not name.exists())
        with atomic_path(path) as temporary:
            temporary.write_bytes(draw_overlay(error.photo, error.closest))
        raise InputError(f"{error}; {path} shows the closest attempt") from None


def unclipped(charts: Sequence[Observation]) -> Bool[np.ndarray, " patches"]:
    """Say which patches are clipped in no camera."""
    clipped = [np.any([seen.clipped for seen in one.detections.values()], 0) for one in charts]
    kept = ~np.concatenate(clipped)
    if not kept.any():
        raise InputError("every patch is clipped; take the photograph with less exposure")
    return kept


def checked_table(source: _Table) -> _Table:
    """Refuse a photograph in the place of a table of pairs."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() in photographs.SUFFIXES:
        raise InputError(f"{source} is a photograph; give it as Plan([Shot.of(photo, reference)])")
    return source


def hashes(data: Sequence[Observation] | Pairs) -> list[str]:
    """Identify photographs by their pixels, or a table by its readings."""
    if isinstance(data, Pairs):
        return [content_hash(readings) for readings in data.readings.values()]
    return sorted({content_hash(photo.pixels) for one in data for photo in one.photos.values()})
