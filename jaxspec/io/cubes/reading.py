"""Any supported cube, checked and put in the order height x width x ascending bands."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits
from jaxspec.io.cubes import formats, tiff
from jaxspec.io.cubes.stored import Stored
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
# At most this share of a cube's values are glints, which pass twice its white.
_GLINTS, _GLINT = 0.1, 2.0
# By an unsigned type's bytes: the largest of the other whites that it often has, and examples.
_OTHER_WHITES = {1: (100, "255 or 100"), 2: (16383, "65535, 10000 or 4095")}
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
    variable: str | None = None
    """The name of the cube among a file's arrays."""


@dataclass(frozen=True)
class StoredCube:
    """A cube that may be larger than memory. ``values / white`` is in about 0..1."""

    name: str
    values: Shaped[np.ndarray, "height width stored"]
    wavelengths: Wavelengths
    white: float
    ignored: tuple[float, ...] = ()
    layers: Mapping[str, Shaped[np.ndarray, "height width"]] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    line: Float[np.ndarray, "2 bands"] | None = None
    """Each band's gain and offset, which apply before ``white``."""
    order: Int[np.ndarray, " bands"] | slice = field(default_factory=lambda: slice(None))
    """Which of the stored bands the wavelengths belong to."""
    valid: tuple[float, float] = (-math.inf, math.inf)

    def rows(self, part: slice) -> Float[np.ndarray, "rows width bands"]:
        """Return float32 in about 0..1, with NaN where there is no data."""
        stored = self.values[part][..., self.order]
        with np.errstate(all="ignore"):
            rows = np.array(stored, np.float32, order="C")
            if self.line is not None:
                rows = rows * self.line[0] + self.line[1]
            rows /= self.white
        for mark in self.ignored:
            # A 0 in some bands only is a dark value.
            missing = stored == mark
            rows[missing if mark else missing.all(2)] = np.nan
        if np.isfinite(self.valid).any():
            rows[(stored < self.valid[0]) | (stored > self.valid[1])] = np.nan
        return rows

    def sample(self) -> Float[np.ndarray, " values"]:
        """Return the finite values of some rows from all over the cube."""
        rows = self.rows(slice(None, None, max(1, len(self.values) // _SAMPLED_ROWS)))
        return rows[np.isfinite(rows)]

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
    path: str | Path,
    wavelengths: Bands | None = None,
    white: float | None = None,
    variable: str | None = None,
) -> Cube:
    """Read a whole cube as float32 in about 0..1.

    Args:
        path: A file, or a folder of band images; see docs/formats.md.
        wavelengths: The bands, in nm, of a file that states none.
        white: The stored value that stands for 1. It overrules the file.
        variable: The cube's name, in a MATLAB, NumPy, HDF5 or NetCDF file that holds several.

    Returns:
        The cube, with its bands last and in ascending order.

    Example:
        >>> np.save("scene.npy", np.full((4, 6, 31), 2048, np.uint16))
        >>> cube = api.read_cube("scene.npy", wavelengths=(400, 700, 10), white=4096)
        >>> cube.values.shape, float(cube.values.max())
        ((4, 6, 31), 0.5)
    """
    hints = Hints(as_wavelengths(wavelengths), white, variable=variable)
    return open_cube(Path(path), hints).whole()


def cube_shape(given: Path, variable: str | None = None) -> tuple[int, ...]:
    """Return the size of each of the three axes, reading as little as the format allows."""
    reader, path = formats.reader_of(given)
    _check_shape(path, shape := formats.shape(reader, path, variable))
    return shape


def open_cube(given: Path, hints: Hints, counts: bool = False) -> StoredCube:
    """Open a file, or a folder of band images, with what lies beside it.

    With ``counts``, values whose white is not stated stay as they are, in whatever range.
    """
    reader, path = formats.reader_of(given)
    stored = formats.read(reader, path, hints.variable, f"{hints.prefix}variable")
    notes = formats.read_notes(path)
    if stored.wavelengths is None and "wavelengths" in notes:
        with wrap_read_errors(
            formats.sidecar(path), 'of the form {"wavelengths": [400, 410, ...]}'
        ):
            stored = stored.with_bands(notes["wavelengths"], "nm")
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
    cube = StoredCube(
        str(path), values, wavelengths[order], 1.0, stored.ignored, valid=stored.valid
    )
    if not np.array_equal(order, np.arange(len(wavelengths))):
        cube = replace(cube, order=order)
    if np.any(np.not_equal(stored.gain, 1)) or np.any(stored.offset):
        with wrap_read_errors(path, "a cube with a gain and an offset for each band"):
            line = [
                np.broadcast_to(x, wavelengths.shape)[order] for x in (stored.gain, stored.offset)
            ]
        cube = replace(cube, line=np.array(line, np.float32))
    flag, sample = f"{hints.prefix}white", cube.sample()
    if np.abs(sample).max(initial=0) > _ABSURD:
        raise InputError(f"{path} has values such as {np.abs(sample).max():g}; see its byte order")
    stated = hints.white or stored.white
    white = stated or (_white_of_type(cube, sample, flag) if cube.line is None else 1)
    if not any_range and exceeds_white(sample / white, guessed=not stated):
        raise InputError(
            f"{path} has values up to {sample.max():g}, not in 0..{white:g}; set {flag} to the "
            "stored value that stands for 1"
        )
    return replace(cube, white=float(white))


def exceeds_white(sample: Float[np.ndarray, " values"], guessed: bool) -> bool:
    """Say whether values that should be in about 0..1 seem to be in other units."""
    if not (lit := sample[sample > 0]).size:
        return False
    if guessed and np.mean(lit > _GLINT) > _GLINTS:
        return True
    # Once the white is known, no glint is bright enough to overrule it.
    capped = sample if guessed else np.minimum(sample, 2 * _GLINT)
    return bool(capped.mean(dtype=np.float64) > _LARGEST_MEAN)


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
    if stored.doubt and not stated and (bands is None or hints.assumed):
        # A scene's wavelengths are only ever a default, so no setting could settle it.
        other = f"{cure}, or " if hints.prefix == "--" else ""
        raise InputError(
            f'{path} lists {stored.doubt}; {other}write {{"wavelengths": [400, 410, ...]}} in nm '
            f"in {formats.sidecar(path).name} beside it"
        )
    if bands is None:
        raise InputError(f"{path} is {size} and states no wavelengths; {cure}")
    given = None if hints.assumed else hints.wavelengths
    if stated and given is not None and not same_bands(np.sort(bands), given):
        raise InputError(f"{path} states {describe_bands(bands)}; omit {hints.prefix}wavelengths")
    if len(bands) == values.shape[2]:
        if stored.either_order and not stored.bands_last and len(bands) in values.shape[:2]:
            logger.warning("%s is %s and names no axes; the last is taken as the bands", path, size)
        return values, bands
    if len(bands) == values.shape[0] and not stored.bands_last:
        if stored.maybe_reversed:
            return values.T, bands
        if stated or stored.either_order or not hints.assumed:
            return np.moveaxis(values, 0, -1), bands
        raise InputError(
            f"{path} is {size} and states no wavelengths; its bands seem to come first, so save it "
            "as height x width x bands"
        )
    if stated and stored.either_order and not stored.bands_last and len(bands) == values.shape[1]:
        return values.swapaxes(1, 2), bands  # As a line scanner records them.
    if stated:
        raise InputError(f"{path} is {size} (height x width x bands), but lists {len(bands)} bands")
    raise InputError(
        f"{path} is {size} (height x width x bands) and states no wavelengths, and "
        f"{describe_bands(bands)} were {'assumed' if hints.assumed else 'given'}; {cure}"
    )


def _white_of_type(cube: StoredCube, sample: Float[np.ndarray, " values"], flag: str) -> float:
    """Return the type's full scale, if too many values use it to be glints on a smaller one."""
    kind, full = cube.values.dtype, full_scale(cube.values)
    if kind.kind == "f":
        return full
    if kind.kind == "i" or kind.itemsize not in _OTHER_WHITES:
        raise InputError(f"{cube.name} holds {kind.name} counts; set {flag}, such as to 10000")
    other, choices = _OTHER_WHITES[kind.itemsize]
    # Masks, gaps and saturation are at the type's ends on any scale.
    inside = sample[(sample > 0) & (sample < full)]
    if inside.size and np.mean(inside > other) <= _GLINTS:
        raise InputError(
            f"{cube.name} has {8 * kind.itemsize}-bit values of which nine in ten are at most "
            f"{np.quantile(inside, 1 - _GLINTS):.0f}, so it is dark, scaled, or from a sensor of "
            f"fewer bits; set {flag} to the stored value that stands for 1, such as {choices}"
        )
    return full
