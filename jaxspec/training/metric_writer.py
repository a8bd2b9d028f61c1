"""A run's metrics, written to a JSON Lines file and for TensorBoard."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from jaxspec.runs.atomic import atomic_path

LINES, EVENTS = "metrics.jsonl", "tensorboard"

MetricWriter = Callable[[int, dict[str, float]], None]
"""Records the metrics of one step."""


@contextmanager
def open_metric_writer(workdir: Path, resumed_step: int, synthetic: bool) -> Iterator[MetricWriter]:
    """Continue the records after ``resumed_step``. Later ones belong to work that was lost."""
    path = workdir / LINES
    kept = [json.dumps(one) + "\n" for one in _records(path) if one["step"] <= resumed_step]
    with atomic_path(path) as temporary:
        temporary.write_text("".join(kept), encoding="utf-8")

    def add_event(**fields: Any) -> None:
        RecordWriter(board).write(Event(wall_time=time.time(), **fields).SerializeToString())
        board.flush()

    def record(step: int, metrics: dict[str, float]) -> None:
        print(json.dumps({"step": step, **metrics, "synthetic": synthetic}), file=file, flush=True)
        prefix = "synthetic/" if synthetic else ""
        values = [Summary.Value(tag=prefix + name, simple_value=x) for name, x in metrics.items()]
        add_event(step=step, summary=Summary(value=values))

    (workdir / EVENTS).mkdir(exist_ok=True)
    # TensorBoard's own writer has a thread. On a full disk that dies, and training waits for ever.
    with (
        path.open("a", encoding="utf-8") as file,
        (workdir / EVENTS / f"events.out.tfevents.{time.time():.6f}").open("wb") as board,
    ):
        add_event(file_version="brain.Event:2")
        add_event(step=resumed_step + 1, session_log=SessionLog(status=SessionLog.START))
        yield record


def read_metrics(workdir: Path) -> pd.DataFrame:
    """Return a run's records, a row a step. A model folder that has none gives an empty table."""
    return pd.DataFrame(_records(workdir / LINES))


def _records(path: Path) -> list[dict[str, Any]]:
    records = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, TypeError, KeyError):  # A kill or a full disk has torn it.
            record = json.loads(line)
            records.append(record | {"step": int(record["step"])})
    return records
