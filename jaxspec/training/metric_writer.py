"""A run's metrics, written to a JSON Lines file and for TensorBoard."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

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

    def record(step: int, metrics: dict[str, float]) -> None:
        print(json.dumps({"step": step, **metrics, "synthetic": synthetic}), file=file, flush=True)
        for name, value in metrics.items():
            summary = scalar(f"synthetic/{name}" if synthetic else name, value)
            board.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        board.flush()

    (events := (workdir / EVENTS).resolve()).mkdir(exist_ok=True)
    # SummaryWriter writes in a thread. On a full disk that dies, and training then waits for ever.
    with (
        path.open("a", encoding="utf-8") as file,
        closing(EventsWriter(f"{events}/events")) as board,
    ):
        restart = SessionLog(status=SessionLog.START)
        board.write_event(Event(wall_time=time.time(), step=resumed_step + 1, session_log=restart))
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
