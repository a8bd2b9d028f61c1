"""A scheduler's warning that it is about to end the process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)]


@contextmanager
def preemption_notice() -> Iterator[threading.Event]:
    """Yield an event that SIGTERM or SIGUSR1 sets. Only the main thread can receive them."""
    noticed = threading.Event()
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    earlier = {number: signal.signal(number, lambda *_: noticed.set()) for number in numbers}
    try:
        yield noticed
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
