"""The errors that the command line reports in a line or two, without a traceback."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_FAULTS = 12


class JaxspecError(Exception):
    """A failure that the user can cure. The message names the cause and the cure."""


class InputError(JaxspecError, ValueError):
    """A file, flag or setting that cannot be used."""


class DivergedError(JaxspecError, FloatingPointError):
    """A network produced a value that is not finite."""


class PreemptedError(BaseException):
    """A scheduler's signal ended the work. Like Ctrl-C, it is no fault for a library to catch."""

    def __init__(self, outcome: str = "", out_of_time: bool = False) -> None:
        super().__init__(outcome)
        self.out_of_time = out_of_time


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Put a file's or a folder's name before a refusal that could not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


@contextmanager
def wrap_read_errors(path: object, kind: str) -> Iterator[None]:
    """Refuse the file on which a library's reader fails. Their errors are of every type."""
    try:
        yield
    except (JaxspecError, MemoryError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:
        cause = textwrap.shorten(str(error), 120) or type(error).__name__
        raise InputError(f"{path} is damaged or cut short, or is not {kind} ({cause})") from error


def refuse_all(faults: list[str], cure: str = "") -> None:
    """Raise one error that names the faults, if there are any."""
    faults = list(dict.fromkeys(faults))
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS} more"]
    if faults:
        raise InputError("\n  ".join(faults) + cure)
