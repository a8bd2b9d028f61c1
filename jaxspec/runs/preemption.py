"""A scheduler's warning that it is about to end the process, or a user's Ctrl-C."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jaxspec.errors import PreemptedError

TIME_IS_UP = getattr(signal, "SIGUSR1", None)
"""What the scripts in ``launch/`` ask Slurm to send before a job's time limit."""
SCHEDULERS = [number for number in (signal.SIGTERM, TIME_IS_UP) if number]


@contextmanager
def preemption_notice() -> Iterator[list[int]]:
    """Yield a list to which those signals add their numbers. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling([signal.SIGINT, *SCHEDULERS], note):
        yield received


def stop_for(received: Sequence[int], outcome: str = "") -> BaseException:
    """Return the exception by which some signals end the work."""
    if signal.SIGINT in received:
        return KeyboardInterrupt(outcome)
    return PreemptedError(outcome, out_of_time=TIME_IS_UP in received)


def requeue() -> bool:
    """Put this Slurm job back in its queue, which Slurm does not do at a time limit."""
    job, task = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    if job and task:
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    try:
        return bool(job) and subprocess.run(["scontrol", "requeue", str(job)]).returncode == 0
    except FileNotFoundError:
        return False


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
