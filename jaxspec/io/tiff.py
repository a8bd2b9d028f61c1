"""A cube as one uncompressed TIFF page with a sample a band, and a mask as a grey one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from jaxtyping import Shaped

from jaxspec.errors import InputError
from jaxspec.io.strips import Write, appending
from jaxspec.runs.atomic import atomic_path
from jaxspec.spectra.containers import Wavelengths

_ROWS_A_STRIP = 16


def read(path: Path) -> tuple[Shaped[np.ndarray, "..."], Wavelengths | None]:
    """Return the stored values, memory-mapped, and the wavelengths if `writer` stated them."""
    try:
        with tifffile.TiffFile(path) as file:
            listed = (file.shaped_metadata or [{}])[0].get("wavelengths")
            values = file.asarray(out="memmap")
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a TIFF file") from error
    return values, None if listed is None else np.array(listed, float)


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write float32 values. The image description is JSON, with ``wavelengths`` in nm."""
    metadata = {"wavelengths": wavelengths.tolist(), "label": label}
    with array_writer(path, (*size, len(wavelengths)), "<f4", metadata) as write:
        yield write


@contextmanager
def array_writer(
    path: Path, shape: tuple[int, ...], dtype: str, metadata: dict[str, Any]
) -> Iterator[Write]:
    """Write any array whose first axes are height and width. A large one becomes BigTIFF."""
    with atomic_path(path) as draft:
        place = tifffile.imwrite(
            draft,
            shape=shape,
            dtype=dtype,
            byteorder="<",
            photometric="minisblack",
            planarconfig="contig" if len(shape) > 2 else None,
            rowsperstrip=_ROWS_A_STRIP,
            metadata=metadata,
            returnoffset=True,
        )
        assert place is not None
        with appending(draft, place[0], dtype) as write:
            yield write
