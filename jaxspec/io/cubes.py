"""Any supported cube file or folder, checked and scaled to about 0..1."""

from pathlib import Path
from types import ModuleType

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io import band_images, envi, mat, npy
from jaxspec.io.images import full_scale
from jaxspec.spectra.containers import Cube, Wavelengths, describe_bands

FORMATS = {".npy": npy, ".mat": mat, ".hdr": envi}

# Highlights pass 1, but a scene whose mean does is in other units.
_LARGEST_MEAN = 1.0
_LARGEST_12_BIT = 4095


def source_files(path: Path) -> list[Path]:
    """List the files that `read_cube` reads."""
    if path.is_dir():
        return list(band_images.band_files(path).values())
    others = [npy.sidecar(path), *(envi.data_files(path) if _format(path) is envi else [])]
    return [path, *(other for other in others if other.is_file())]


def cube_shape(path: Path) -> tuple[int, ...]:
    """Return (height, width, bands), reading as little as the format allows."""
    shape = _format(path).shape(path)
    _check_shape(path, shape)
    return shape


def read_cube(path: Path, default_wavelengths: Wavelengths, white: float | None = None) -> Cube:
    """Read a cube as float32.

    Args:
        path: A ``.npy``, ``.mat`` or ENVI ``.hdr`` file, or a folder of band images.
        default_wavelengths: The bands, in nm, of a file that does not state its own.
        white: The stored value that stands for 1; by default 1, or an integer type's largest.
    """
    stored, wavelengths = _format(path).read(path)
    return as_cube(path, stored, wavelengths, default_wavelengths, white)


def as_cube(
    path: Path,
    stored: np.ndarray,
    wavelengths: Wavelengths | None,
    default_wavelengths: Float[np.ndarray, " assumed"],
    white: float | None,
) -> Cube:
    """Check and scale the values and any wavelengths that were read from ``path``."""
    _check_shape(path, stored.shape)
    if stored.dtype.kind not in "iuf":
        raise InputError(f"{path} holds {stored.dtype} values, not real numbers")
    if wavelengths is None:
        wavelengths = default_wavelengths
        if len(wavelengths) == stored.shape[0] != stored.shape[-1]:
            raise InputError(
                f"{path} is {'x'.join(map(str, stored.shape))} and states no wavelengths; its "
                "bands seem to come first, so save it as height x width x bands"
            )
        if len(wavelengths) != stored.shape[-1]:
            raise InputError(
                f"{path} is {'x'.join(map(str, stored.shape))} (height x width x bands) and states "
                f"no wavelengths, and {describe_bands(wavelengths)} were assumed; "
                "set --config.data.wavelengths='(FIRST,LAST,STEP)'"
            )
    if not np.isfinite(stored).all():
        raise InputError(f"{path} holds values that are NaN or infinite")
    values = np.array(stored, np.float32, order="C")
    values /= stored_white(path, stored, white, "--config.data.white")
    try:
        return Cube(values, wavelengths)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def stored_white(path: Path, stored: np.ndarray, white: float | None, flag: str) -> float:
    """Return ``white``, or the stored value that stands for 1 if the values leave no doubt."""
    if white is None and stored.dtype.kind in "iu":
        if stored.dtype.itemsize > 2:
            raise InputError(f"{path} holds {stored.dtype} counts; set {flag}")
        if stored.dtype.itemsize == 2 and 0 < stored.max() <= _LARGEST_12_BIT:
            raise InputError(
                f"{path} has 16-bit values that stop at {stored.max()}, so it is either very dark "
                f"or from a sensor of fewer bits; set {flag}, to 65535 or 4095 for instance"
            )
    white = white or full_scale(stored)
    if np.nanmean(stored, dtype=np.float64) > _LARGEST_MEAN * white:
        raise InputError(
            f"{path} has values up to {np.nanmax(stored):g}, not in 0..1; "
            f"set {flag} to the stored value that stands for 1"
        )
    return white


def _check_shape(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or 0 in shape:
        raise InputError(f"{path} has shape {shape}; a cube is height x width x bands")


def _format(path: Path) -> ModuleType:
    return band_images if path.is_dir() else FORMATS[path.suffix.lower()]
