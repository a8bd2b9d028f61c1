"""Writing an array that is never in memory whole, a strip of rows at a time from the top."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Write = Callable[[np.ndarray], object]
"""Takes the next rows."""


def appending(file: Any, dtype: DTypeLike) -> Write:
    """Add rows to an open file. A memory map would add to resident memory."""
    return lambda rows: file.write(np.ascontiguousarray(rows, dtype).data.cast("B"))
