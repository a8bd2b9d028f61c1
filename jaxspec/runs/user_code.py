"""Running the code that a user names: a config, or a file that registers parts."""

import importlib
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from runpy import run_path

from jaxspec.errors import InputError
from jaxspec.source_hash import is_own_file


def import_code(name: str) -> None:
    """Run a Python file, or import a module that is installed or in the current folder."""
    path = Path(name)
    if path.is_file():
        with running(path):
            run_path(str(path))
    elif path.suffix == ".py" or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"--import takes a Python file or a module, but there is no file {name}")
    else:
        with running(Path(f"{name}.py"), subject=f"--import {name}"):
            importlib.import_module(name)


@contextmanager
def running(path: Path, subject: str | None = None) -> Iterator[None]:
    """Let a file import those beside it, and report a slip in any of them by its line."""
    folder = path.resolve().parent
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(located(error) or f"{subject or path}: {_cause(error)}") from error
    finally:
        sys.path.remove(str(folder))
        _forget_siblings(folder, known)
        # A part may import a sibling only when it is called.
        if is_own_file(path) and str(folder) not in sys.path:
            sys.path.append(str(folder))


def located(error: Exception) -> str | None:
    """Describe an error by the last line of the user's own code that led to it, if any did."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_own_file(frame.filename)]
    return f"{own[-1].filename}, line {own[-1].lineno}: {_cause(error)}" if own else None


def _cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 300)


def _forget_siblings(folder: Path, known: set[str]) -> None:
    """Make sure that another folder's file of the same name is not taken for one of these."""
    new = set(sys.modules) - known
    siblings = set()
    for name in (name for name in new if "." not in name):
        module = sys.modules[name]
        places = {getattr(module, "__file__", None), *getattr(module, "__path__", ())}
        if places & {str(folder / f"{name}.py"), str(folder / name)}:
            siblings.add(name)
    for name in new:
        if name.partition(".")[0] in siblings:
            del sys.modules[name]
