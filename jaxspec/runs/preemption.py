"""A scheduler's warning that it is about to end the process, or a user's Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1")


@contextmanager
def preemption_notice() -> Iterator[list[int]]:
    """Yield a list to which those signals add their numbers. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling([getattr(signal, name) for name in _NAMES if hasattr(signal, name)], note):
        yield received


@contextmanager
def handling(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle some signals for a while. Only the main thread can receive them."""
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)
