"""Progress with the time left: a bar on a terminal, plain log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LOG_SECONDS = 30

logger = logging.getLogger(__name__)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of items finished so far."""
    on_terminal = sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)
    started = logged = time.monotonic()

    def report(finished: int) -> None:
        nonlocal logged
        bar.update(finished - bar.n)
        now = time.monotonic()
        if not on_terminal and now - logged >= _LOG_SECONDS and done < finished < total:
            left = (now - started) * (total - finished) / (finished - done)
            logger.info("%s: %d of %d, %s left", label, finished, total, tqdm.format_interval(left))
            logged = now

    with tqdm(desc=label, total=total, initial=done, disable=not on_terminal, leave=False) as bar:
        yield report


def duration(seconds: float) -> str:
    """Return a time to three digits, in a unit that suits it."""
    units = [("days", 86400, 2), ("h", 3600, 2), ("min", 60, 5), ("s", 1, 1), ("ms", 1e-3, 0)]
    name, size = next((name, size) for name, size, least in units if seconds >= least * size)
    return f"{seconds / size:.3g} {name}"
