"""The entry point: runs one command, and turns a user's mistake into a short message."""

import io
import logging
import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, NoReturn

from tqdm import tqdm

from jaxspec.cli.parser import parse
from jaxspec.errors import JaxspecError, PreemptedError
from jaxspec.runs.atomic import FULL_DISK
from jaxspec.runs.preemption import SCHEDULERS, handling, requeue, stop_for
from jaxspec.runs.user_code import import_code, located


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage())
        sys.stdout.flush()


_HANDLER = _AboveProgressBar()
_NOISY = ("absl", "asyncio", "concurrent.futures")
_LONG_COMMANDS = ("train", "sweep", "grid")
_WITHOUT_JAX = ("convert", "render", "view")
_DEVICE_IS_FULL = (
    "the device is out of memory; stop other programs on it, or lower --config.microbatch for "
    "train and --tile for an image"
)


def console(start: Sequence[str] = ()) -> NoReturn:
    """Be the process: run its command line, after the words in ``start``, and exit."""
    # After a fault that is reported in a line, libraries' own clean-up fails at great length.
    sys.unraisablehook = _ignore_all_but_signals
    (others := logging.StreamHandler()).addFilter(lambda record: record.name not in _NOISY)
    logging.getLogger().addHandler(others)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not stop the work.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main([*start, *sys.argv[1:]])
    distributed = sys.modules.get("jax.distributed")
    if status > 128 and not (distributed and distributed.is_initialized()):
        # A signal may have left XLA compiling in a thread, which crashes an orderly exit.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    logger = logging.getLogger("jaxspec")
    logger.addHandler(_HANDLER)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    outcome, resumes = "nothing is half-written", False
    try:
        args = parse(argv)
        if resumes := args.command in _LONG_COMMANDS:
            outcome = "the same command resumes"
        with handling(SCHEDULERS, _terminate):
            _run(args)
    except KeyboardInterrupt as error:
        return _fail(f"interrupted; {str(error) or outcome}", 130)
    except PreemptedError as error:
        _fail(f"told to stop; {str(error) or outcome}", 143)
        # Last, since Slurm ends a job as it requeues it.
        return _fail("requeued", 143) if error.out_of_time and resumes and requeue() else 143
    except JaxspecError as error:
        return _fail(str(error), 1)
    except MemoryError as error:
        return _fail(f"out of memory: {str(error) or 'the input is too large for this machine'}", 1)
    except BrokenPipeError:
        return 141
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(f"{cause}; make room ({outcome})" if error.errno in FULL_DISK else cause, 1)
    except Exception as error:
        if "RESOURCE_EXHAUSTED" in str(error):
            return _fail(_DEVICE_IS_FULL, 1)
        if not (place := located(error)):
            raise
        return _fail(place, 1)
    return 0


def _run(args: Namespace) -> None:
    if args.command not in _LONG_COMMANDS:
        # JAX would take three quarters of a GPU, on which a run may be training.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    elif os.environ.get("SLURM_RESTART_COUNT", "0") != "0":
        # A requeued job repeats its command line, and must not discard its own work.
        args.overwrite = False
    if args.command not in _WITHOUT_JAX:
        # Imported late, so that --help and a wrong flag are answered without loading JAX.
        from jaxspec.runs.devices import tune_process

        tune_process()
    for name in args.imports:
        import_code(name)
    resolve_name(args.function)(args)


def _ignore_all_but_signals(unraisable: Any) -> None:
    """Send a signal again if it came during a finaliser, which cannot pass its exception on."""
    signals = {KeyboardInterrupt: signal.SIGINT, PreemptedError: signal.SIGTERM}
    if number := signals.get(unraisable.exc_type):
        threading.Timer(0.05, signal.raise_signal, [number]).start()


def _terminate(number: int, frame: object) -> None:
    """Unwind, so that temporary files are removed, where Python would just end."""
    raise stop_for([number])


def _fail(message: str, status: int) -> int:
    print(f"jaxspec: {message}", file=sys.stderr)
    return status
