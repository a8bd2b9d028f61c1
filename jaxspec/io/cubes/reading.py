"""Any supported cube, checked and put in the order height x width x ascending bands."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits
from jaxspec.io.cubes import formats, tiff
from jaxspec.io.cubes.stored import Stored, in_nm
from jaxspec.io.images import full_scale
from jaxspec.spectra.containers import (
    Bands,
    Cube,
    Wavelengths,
    as_wavelengths,
    describe_bands,
    same_bands,
)

# Highlights pass 1, but a scene whose mean does is in other units.
_LARGEST_MEAN = 1.0
_LARGEST_14_BIT = 16383
# Noise takes dark pixels below 0, though not this far; and no unit gives values this large.
_LOWEST, _ABSURD = -1.0, 1e25
_SAMPLED_ROWS, _STRIP_VALUES = 64, 2**23

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hints:
    """What the user says of a cube, where its file does not."""

    wavelengths: Wavelengths | None = None
    white: float | None = None
    """The stored value that stands for 1. It overrules the file."""
    assumed: bool = False
    """Whether the wavelengths may be just a default."""
    prefix: str = "--"
    """Of the flags that give these."""


@dataclass(frozen=True)
class StoredCube:
    """A cube that may be larger than memory. ``values / white`` is in about 0..1."""

    name: str
    values: Shaped[np.ndarray, "height width stored"]
    wavelengths: Wavelengths
    white: float
    ignored: float | None = None
    layers: Mapping[str, Shaped[np.ndarray, "height width"]] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    line: Float[np.ndarray, "2 bands"] | None = None
    """Each band's gain and offset, which apply before ``white``."""
    order: Int[np.ndarray, " bands"] | slice = field(default_factory=lambda: slice(None))
    """Which of the stored bands the wavelengths belong to."""

    def rows(self, part: slice) -> Float[np.ndarray, "rows width bands"]:
        """Return float32 in about 0..1, with NaN where there is no data."""
        stored = self.values[part][..., self.order]
        with np.errstate(all="ignore"):
            rows = np.array(stored, np.float32, order="C")
            if self.line is not None:
                rows = rows * self.line[0] + self.line[1]
            rows /= self.white
        if self.ignored is not None:
            # A 0 in some bands only is a dark value.
            missing = stored == self.ignored
            rows[missing if self.ignored else missing.all(2)] = np.nan
        return rows

    def strips(self) -> Iterator[slice]:
        """Yield parts for `rows` that together are the cube, each of a modest size."""
        step = max(1, _STRIP_VALUES // self.values[0].size)
        return (slice(top, top + step) for top in range(0, len(self.values), step))

    def whole(self) -> Cube:
        """Read it all, and refuse gaps."""
        limits.check_memory(Path(self.name), 4 * self.values.size)
        if not np.isfinite(values := self.rows(slice(None))).all():
            raise InputError(
                f"{self.name} holds values that are NaN, infinite or marked as missing"
            )
        if (lowest := values.min()) < _LOWEST:
            raise InputError(f"{self.name} holds {lowest * self.white:g}, which seems to mark gaps")
        return Cube(values, self.wavelengths)


def read_cube(
    path: str | Path, wavelengths: Bands | None = None, white: float | None = None
) -> Cube:
    """Read a whole cube as float32 in about 0..1.

    Args:
        path: A file, or a folder of band images; see docs/formats.md.
        wavelengths: The bands, in nm, of a file that states none.
        white: The stored value that stands for 1. It overrules the file.

    Returns:
        The cube, with its bands last and in ascending order.

    Example:
        >>> np.save("scene.npy", np.full((4, 6, 31), 2048, np.uint16))
        >>> cube = api.read_cube("scene.npy", wavelengths=(400, 700, 10), white=4096)
        >>> cube.values.shape, float(cube.values.max())
        ((4, 6, 31), 0.5)
    """
    return open_cube(Path(path), Hints(as_wavelengths(wavelengths), white)).whole()


def cube_shape(given: Path) -> tuple[int, ...]:
    """Return the size of each of the three axes, reading as little as the format allows."""
    reader, path = formats.reader_of(given)
    _check_shape(path, shape := reader.shape(path))
    return shape


def open_cube(given: Path, hints: Hints, counts: bool = False) -> StoredCube:
    """Open a file, or a folder of band images, with what lies beside it.

    With ``counts``, values whose white is not stated stay as they are, in whatever range.
    """
    reader, path = formats.reader_of(given)
    stored, notes = reader.read(path), formats.read_notes(path)
    if stored.wavelengths is None and "wavelengths" in notes:
        with wrap_read_errors(
            formats.sidecar(path), 'of the form {"wavelengths": [400, 410, ...]}'
        ):
            stored = stored._replace(wavelengths=in_nm(notes["wavelengths"]))
    if counts and not path.is_dir():
        hints = replace(hints, white=hints.white or stored.white or 1.0)
    cube = checked(path, stored, hints, any_range=counts)
    files = {name: formats.layer_file(path.resolve(), name) for name in formats.LAYERS}
    layers = {name: tiff.read(file).values for name, file in files.items() if file.is_file()}
    for name, layer in layers.items():
        if layer.shape != cube.values.shape[:2]:
            raise InputError(f"{files[name]} is not the size of its cube; remove it")
    return replace(cube, layers=layers, notes=notes)


def checked(path: Path, stored: Stored, hints: Hints, any_range: bool = False) -> StoredCube:
    """Order the axes of what was read from ``path``, and find its white."""
    _check_shape(path, stored.values.shape)
    if stored.values.dtype.kind not in "iuf":
        raise InputError(f"{path} holds {stored.values.dtype} values, not real numbers")
    values, wavelengths = _bands_last(path, stored, hints)
    limits.check_shape(path, values.shape)
    order = _good_bands_in_order(path, stored, wavelengths)
    cube = StoredCube(str(path), values, wavelengths[order], 1.0, stored.ignored)
    if not np.array_equal(order, np.arange(len(wavelengths))):
        cube = replace(cube, order=order)
    if np.any(np.not_equal(stored.gain, 1)) or np.any(stored.offset):
        with wrap_read_errors(path, "a cube with a gain and an offset for each band"):
            line = [
                np.broadcast_to(x, wavelengths.shape)[order] for x in (stored.gain, stored.offset)
            ]
        cube = replace(cube, line=np.array(line, np.float32))
    flag = f"{hints.prefix}white"
    white = hints.white or stored.white or (_white_of_type(cube, flag) if cube.line is None else 1)
    sample = cube.rows(slice(None, None, max(1, len(values) // _SAMPLED_ROWS)))
    sample = sample[np.isfinite(sample)]
    if np.abs(sample).max(initial=0) > _ABSURD:
        raise InputError(f"{path} has values such as {np.abs(sample).max():g}; see its byte order")
    if sample.size and sample.mean(dtype=np.float64) > _LARGEST_MEAN * white and not any_range:
        raise InputError(
            f"{path} has values up to {sample.max():g}, not in 0..{white:g}; set {flag} to the "
            "stored value that stands for 1"
        )
    return replace(cube, white=float(white))


def _good_bands_in_order(path: Path, stored: Stored, wavelengths: np.ndarray) -> np.ndarray:
    order = np.argsort(wavelengths)
    if stored.good is not None:
        if stored.good.shape != order.shape or not stored.good.any():
            raise InputError(f"{path}: its bbl must mark each band, and some as good")
        order = order[stored.good[order]]
    if bad := len(wavelengths) - len(order):
        logger.info("%s marks %d of its bands as bad, and they are left out", path, bad)
    if len(set(wavelengths[order])) < len(order):
        raise InputError(f"{path} lists a wavelength twice")
    return order


def _check_shape(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or 0 in shape:
        raise InputError(
            f"{path} has shape {shape}; it is cut short, or is no cube of height x width x bands"
        )


def _bands_last(path: Path, stored: Stored, hints: Hints) -> tuple[np.ndarray, np.ndarray]:
    values, stated = stored.values, stored.wavelengths is not None
    bands = stored.wavelengths if stated else hints.wavelengths
    size, cure = "x".join(map(str, values.shape)), f"give {hints.prefix}wavelengths=FIRST,LAST,STEP"
    if bands is None:
        raise InputError(f"{path} is {size} and states no wavelengths; {cure}")
    given = None if hints.assumed else hints.wavelengths
    if stated and given is not None and not same_bands(np.sort(bands), given):
        raise InputError(f"{path} states {describe_bands(bands)}; omit {hints.prefix}wavelengths")
    if len(bands) == values.shape[2]:
        return values, bands
    if len(bands) == values.shape[0]:
        if stored.maybe_reversed:
            return values.T, bands
        if stated or stored.either_order or not hints.assumed:
            return np.moveaxis(values, 0, -1), bands
        raise InputError(
            f"{path} is {size} and states no wavelengths; its bands seem to come first, so save it "
            "as height x width x bands"
        )
    if stated:
        raise InputError(f"{path} is {size} (height x width x bands), but lists {len(bands)} bands")
    raise InputError(
        f"{path} is {size} (height x width x bands) and states no wavelengths, and "
        f"{describe_bands(bands)} were {'assumed' if hints.assumed else 'given'}; {cure}"
    )


def _white_of_type(cube: StoredCube, flag: str) -> float:
    kind = cube.values.dtype
    if kind.kind == "i" or (kind.kind == "u" and kind.itemsize > 2):
        raise InputError(f"{cube.name} holds {kind.name} counts; set {flag}, such as to 10000")
    if kind.kind == "u" and kind.itemsize == 2:
        peaks = (np.nan_to_num(cube.rows(part)).max() for part in cube.strips())
        if 0 < (peak := max(peaks)) <= _LARGEST_14_BIT:
            raise InputError(
                f"{cube.name} has 16-bit values that stop at {peak:g}, so it is dark, scaled, or "
                f"from a sensor of fewer bits; set {flag}, such as to 65535, 10000 or 4095"
            )
    return full_scale(cube.values)
