"""The largest inputs that are read. Each is far above what instruments and cameras write."""

import math
from pathlib import Path

import psutil

from jaxspec.errors import InputError

PIXELS = 500_000_000
BANDS = 10_000
ROWS = 1_000_000
CELLS = 20_000_000
TABLE_BYTES = 256_000_000
"""Of a table's file, or of a workbook's once it is unpacked."""
HEADER_BYTES = 2_000_000


def check(subject: object, count: int, limit: int, things: str) -> None:
    """Refuse a count above one of the limits."""
    if count > limit:
        raise InputError(f"{subject} has over {limit:,} {things}, which is jaxspec's limit")


def check_shape(path: Path, shape: tuple[int, ...]) -> None:
    """Refuse an image or a cube by the height, width and any bands that its header claims."""
    check(path, math.prod(shape[:2]), PIXELS, "pixels")
    check(path, math.prod(shape[2:]), BANDS, "bands")


def check_memory(path: Path, size: int) -> None:
    """Refuse to unpack more bytes than the machine has."""
    if size > (memory := psutil.virtual_memory().total):
        raise InputError(
            f"{path} must be read whole, which takes {size / 1e9:,.1f} GB, but this machine has "
            f"{memory / 1e9:,.1f} GB; ENVI and .npy files need not"
        )
