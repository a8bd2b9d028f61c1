"""Writing an array that is never in memory whole, a strip of rows at a time from the top."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

Write = Callable[[np.ndarray], object]
"""Takes the next rows."""


@contextmanager
def appending(path: Path, offset: int, dtype: DTypeLike) -> Iterator[Write]:
    """Fill an existing file from ``offset`` on. A memory map would add to resident memory."""
    with path.open("r+b") as file:
        file.seek(offset)
        yield lambda rows: file.write(np.ascontiguousarray(rows, dtype).data)
