"""A cube as a TIFF file with a sample or a page a band, and a layer as a grey one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.cubes.stored import FEWEST_BANDS, Stored, Write, appending, from_labels, in_nm
from jaxspec.io.images import open_tiff, stated_channels
from jaxspec.spectra.containers import Wavelengths

_ROWS_A_STRIP = 16
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113


def holds_cube(path: Path) -> bool:
    """Tell a cube from an image. A damaged file counts as a cube, so that it is reported."""
    try:
        with open_tiff(path) as file:
            size, page = _shape(file), file.pages.first
            coloured = page.photometric in (
                tifffile.PHOTOMETRIC.RGB,
                tifffile.PHOTOMETRIC.SEPARATED,
            )
            is_image = coloured or bool(stated_channels(file))
            return len(size) == 3 and min(size) >= FEWEST_BANDS and not is_image
    except InputError:
        return True


def states_wavelengths(path: Path) -> bool:
    """Say whether the file itself lists its bands."""
    with open_tiff(path) as file:
        return in_nm(*_listed_bands(file)) is not None


def shape(path: Path) -> tuple[int, ...]:
    """Return the array's shape without reading the values."""
    with open_tiff(path) as file:
        return _shape(file)


def read(path: Path) -> Stored:
    """Map the values, or unpack them. Wavelengths are as jaxspec, GDAL or ImageJ states them."""
    with open_tiff(path) as file:
        series = file.series[0]
        if _is_stack(file):
            limits.check_memory(path, series.nbytes * len(file.series))
            values = np.stack([one.asarray() for one in file.series], -1)
        elif series.dataoffset is None:
            limits.check_memory(path, series.nbytes)
            values = series.asarray()
        else:
            values = tifffile.memmap(path, mode="r")
        # Only an array that tifffile stored as it was given may have either order.
        if series.axes[1:] == "YX" and not (file.is_shaped and series.axes[0] == "Q"):
            values = np.moveaxis(values, 0, -1)
        ignored = file.pages.first.tags.valueof(_GDAL_NODATA)
        return Stored(
            values,
            ignored=() if ignored is None else (float(ignored),),
            either_order=series.axes.startswith("Q"),
            gain=np.array(_of_gdal(file, "scale") or 1, float),
            offset=np.array(_of_gdal(file, "offset") or 0, float),
        ).with_bands(*_listed_bands(file))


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
    place = tifffile.imwrite(
        path,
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
    with path.open("r+b") as file:
        file.seek(place[0])
        yield appending(file, dtype)


def _is_stack(file: tifffile.TiffFile) -> bool:
    """Say whether the bands were written one at a time, each as an image of its own."""
    kinds = {(one.shape, one.dtype) for one in file.series}
    return len(file.series) > len(kinds) == 1 and file.series[0].ndim == 2


def _shape(file: tifffile.TiffFile) -> tuple[int, ...]:
    return (*file.series[0].shape, *[len(file.series)] * _is_stack(file))


def _listed_bands(file: tifffile.TiffFile) -> tuple[list[Any], str]:
    if listed := (file.shaped_metadata or [{}])[0].get("wavelengths"):
        return listed, ""
    unit = next(iter(_of_gdal(file, "wavelength_units?")), "")
    if listed := _of_gdal(file, "wavelength"):
        # From an ENVI header, GDAL may keep the whole list as one item.
        return from_labels(re.findall(r"[^\s,{}][^,{}]*", ",".join(listed)), unit)
    if listed := _of_gdal(file, "central_wavelength_um"):
        return listed, "um"
    labels = _of_gdal(file, "description") or (file.imagej_metadata or {}).get("Labels", [])
    return from_labels(labels, unit)


def _of_gdal(file: tifffile.TiffFile, name: str) -> list[str]:
    """Return an item of GDAL's for each band in turn, or else the one for the whole file."""
    metadata = str(file.pages.first.tags.valueof(_GDAL_METADATA, ""))
    items = {}
    for attributes, text in re.findall(r"<Item\b([^>]{0,200})>([^<]*)", metadata):
        if re.search(rf'(?i)\bname="{name}"', attributes):
            sample = re.search(r'\bsample="(\d+)"', attributes)
            items[int(sample[1]) if sample else -1] = text.strip()
    return [items[sample] for sample in sorted(items) if sample >= 0 or len(items) == 1]
