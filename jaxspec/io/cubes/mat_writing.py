"""A cube written as a MATLAB file that readers of v5 and readers of v7.3 both open.

NTIRE 2020's code reads cubes with SciPy, which knows only v5. NTIRE 2022's and MST++'s use h5py,
which knows only HDF5, the inside of v7.3. One file can be both, since HDF5 ignores a file's first
512 bytes, and both formats hold an array as its values in column-major order:

| Bytes | To a reader of v5 | To HDF5 |
|---|---|---|
| The first 512 | The header, and the start of the variable ``hdf5`` | The user block |
| HDF5's own, about 20 kB | The rest of that variable | All but the cube's values |
| A gap | The small variables, and the start of ``cube`` | Unused space |
| The rest | The cube's values | The same |

The tags are those of MathWorks' "MAT-File Format", for Level 5.
"""

import errno
import io
import math
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import scipy.io

from jaxspec.io.cubes.stored import Write
from jaxspec.spectra.containers import Wavelengths

LARGEST_V5_BYTES = 2**28
"""v5 has no chunks, so its cube is gathered in memory. This holds NTIRE 2018's, the largest."""

_SPARE_BYTES = 2**20
_USER_BLOCK, _HEADER_BYTES, _ALIGNMENT = 512, 128, 8
# With all its metadata in one block, HDF5 puts each array right after the one written before.
_METADATA_BYTES = 2**14
_INT8, _UINT8, _INT32, _UINT32, _SINGLE, _MATRIX = 1, 2, 5, 6, 7, 14
_CLASSES = {_UINT8: 9, _SINGLE: 7}
_ITEM_BYTES = {_UINT8: 1, _SINGLE: 4}


@contextmanager
def writer(
    path: Path, size: tuple[int, int], wavelengths: Wavelengths, label: str
) -> Iterator[Write]:
    """Write ``cube`` in float32, ``wavelengths``, ``label``, and NTIRE's other two variables."""
    bands = np.array(wavelengths, np.float64)[None]
    numbers = {"wavelengths": bands, "bands": bands, "norm_factor": np.ones((1, 1))}
    shape = (*size, len(wavelengths))
    write_file = _v5_and_hdf5 if 4 * math.prod(shape) <= LARGEST_V5_BYTES else _v73
    with write_file(path, shape, numbers, label) as columns:
        top = 0

        def write(rows: np.ndarray) -> None:
            nonlocal top
            _check_room(path, 2 * (rows.nbytes + 16 * rows[0].nbytes))
            columns[:, :, top : top + len(rows)] = rows.T
            top += len(rows)

        yield write


@contextmanager
def _v73(
    path: Path, shape: tuple[int, int, int], numbers: dict[str, np.ndarray], label: str
) -> Iterator[h5py.Dataset]:
    """Yield the cube with its axes reversed, in a file that takes any size."""
    height, width, bands = shape
    with h5py.File(path, "w", userblock_size=_USER_BLOCK) as file:
        yield _add_variables(file, shape, numbers, label, (bands, min(width, 256), min(height, 16)))
    with path.open("r+b") as start:
        start.write(_header("7.3", 0x0200))


@contextmanager
def _v5_and_hdf5(
    path: Path, shape: tuple[int, int, int], numbers: dict[str, np.ndarray], label: str
) -> Iterator[np.ndarray]:
    """Yield the cube with its axes reversed, and then write it in both formats at once."""
    columns = np.zeros(shape[::-1], "<f4")
    path.touch()
    yield columns
    _check_room(path, columns.nbytes)
    scipy.io.savemat(small := io.BytesIO(), {**numbers, "label": label})
    before_cube = small.getvalue()[_HEADER_BYTES:] + _array_start("cube", _SINGLE, shape)

    layout = {"meta_block_size": _METADATA_BYTES, "alignment_interval": _ALIGNMENT}
    with h5py.File(path, "w", userblock_size=_USER_BLOCK, **layout) as file:
        cube = _add_variables(file, shape, numbers, label, chunks=None)
        # An array without a name is gone when the file closes, and leaves its space unused.
        gap = file.create_dataset(None, data=np.zeros(len(before_cube), np.uint8))
        cube[...] = columns
        gap_start, cube_start = gap.id.get_offset(), cube.id.get_offset()
    if gap_start + len(before_cube) != cube_start:
        raise RuntimeError(f"HDF5 {h5py.version.hdf5_version} left no room for a v5 file's tags")

    hidden = gap_start - _HEADER_BYTES - len(_array_start("hdf5", _UINT8, (1, 0)))
    with path.open("r+b") as file:
        file.write(_header("5.0", 0x0100) + _array_start("hdf5", _UINT8, (1, hidden)))
        file.seek(gap_start)
        file.write(before_cube)
        file.truncate(cube_start + _aligned(columns.nbytes))


def _add_variables(
    file: h5py.File,
    shape: tuple[int, int, int],
    numbers: dict[str, np.ndarray],
    label: str,
    chunks: tuple[int, int, int] | None,
) -> h5py.Dataset:
    """Store the small variables as v7.3 does, and return the empty cube."""
    cube = file.create_dataset("cube", shape[::-1], "<f4", chunks=chunks)
    for name, values in numbers.items():
        file[name] = values.T
    file["label"] = np.frombuffer(label.encode("utf-16-le"), "<u2")[:, None]
    file["label"].attrs["MATLAB_int_decode"] = np.int32(2)
    classes = {"cube": "single", "label": "char"} | dict.fromkeys(numbers, "double")
    for name, kind in classes.items():
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    return cube


def _check_room(path: Path, size: int) -> None:
    """Once a write has failed, HDF5 crashes the process. So none may."""
    if shutil.disk_usage(path).free < size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _header(name: str, version: int) -> bytes:
    """Return text, an unused offset, the version and the byte order."""
    text = f"MATLAB {name} MAT-file, written by jaxspec".encode()
    return text.ljust(116) + bytes(8) + struct.pack("<H", version) + b"IM"


def _array_start(name: str, kind: int, shape: tuple[int, ...]) -> bytes:
    """Return all that comes before the values of a v5 array. SciPy cannot write it without them."""
    size = _ITEM_BYTES[kind] * math.prod(shape)
    fields = (
        _element(_UINT32, struct.pack("<2I", _CLASSES[kind], 0))
        + _element(_INT32, np.array(shape, "<i4").tobytes())
        # SciPy writes a name of four letters in a shorter form. So in a file that it has loaded and
        # saved again, HDF5's bytes have moved, and cannot pass for a description of the new cube.
        + _element(_INT8, name.encode())
        + struct.pack("<2I", kind, size)
    )
    return struct.pack("<2I", _MATRIX, len(fields) + _aligned(size)) + fields


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("<2I", kind, len(content)) + content.ljust(_aligned(len(content)), b"\0")


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
