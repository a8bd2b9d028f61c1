"""The entry point: runs one command, and turns a user's mistake into a short message."""

import io
import logging
import signal
import sys
from collections.abc import Sequence

from tqdm import tqdm

from jaxspec.cli.parser import parse
from jaxspec.errors import JaxspecError, PreemptedError
from jaxspec.runs.atomic import FULL_DISK
from jaxspec.runs.preemption import handling


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage())
        sys.stdout.flush()


_HANDLER = _AboveProgressBar()


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    logger = logging.getLogger("jaxspec")
    logger.addHandler(_HANDLER)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not stop the work.
        sys.stdout.reconfigure(errors="backslashreplace")
    outcome = "nothing is half-written"
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        outcome = "the same command resumes" if args.command in ("train", "grid") else outcome
        with handling([signal.SIGTERM], _terminate):
            # Imported late, so that --help and a wrong flag are answered without loading JAX.
            from jaxspec.cli import commands

            commands.run(args)
    except KeyboardInterrupt as error:
        return _fail(f"interrupted; {str(error) or outcome}", 130)
    except PreemptedError as error:
        return _fail(f"told to stop; {str(error) or outcome}", 143)
    except JaxspecError as error:
        return _fail(str(error), 1)
    except MemoryError as error:
        return _fail(f"out of memory: {str(error) or 'the input is too large for this machine'}", 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(cause + f"; make room ({outcome})" * (error.errno in FULL_DISK), 1)
    return 0


def _terminate(number: int, frame: object) -> None:
    """Unwind, so that drafts are removed, where Python would just end."""
    raise PreemptedError


def _fail(message: str, status: int) -> int:
    print(f"jaxspec: {message}", file=sys.stderr)
    return status
