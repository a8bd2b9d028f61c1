"""The entry point: runs one command, and turns a user's mistake into a short message."""

import logging
import sys
from collections.abc import Sequence

from tqdm import tqdm

from jaxspec.cli.parser import parse
from jaxspec.errors import JaxspecError, PreemptedError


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
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        # Imported late, so that --help and a wrong flag are answered without loading JAX.
        from jaxspec.cli import commands

        commands.run(args)
    except PreemptedError as error:
        return _fail(str(error), 143)
    except JaxspecError as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted; the same command continues from what was saved", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"jaxspec: {message}", file=sys.stderr)
    return status
