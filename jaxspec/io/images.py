"""PNG, JPEG, TIFF, BMP and WebP images, at their full bit depth."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from jaxtyping import Shaped
from PIL import Image
from tifffile import PHOTOMETRIC

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE = (0.3127, 0.3290, 1.0)
_PRIMARIES = (0.64, 0.33, 1.0, 0.30, 0.60, 1.0, 0.15, 0.06, 1.0)
_ORIENTATION = 274
# For each of EXIF's orientations: whether to transpose, and then the steps down and across.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1)}
_TURNS |= {6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}

# It would log every fault that is then raised.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


class Decoded(NamedTuple):
    """Grey or RGB values as stored, turned as EXIF says and without any alpha."""

    pixels: Shaped[np.ndarray, "height width *channels"]
    profile: bytes | None
    """Its ICC profile."""


def read_image(path: Path) -> Decoded:
    """Read an image. Its content gives its format."""
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_STARTS
    return _read_tiff(path) if is_tiff else _read_other(path)


def read_colour(path: Path) -> Decoded:
    """Read an image that must be in colour."""
    decoded = read_image(path)
    if decoded.pixels.ndim != 3:
        raise InputError(f"{path} is a grey image; a colour one is needed")
    if decoded.pixels.dtype.kind == "f" and not np.isfinite(decoded.pixels).all():
        raise InputError(f"{path} holds values that are NaN or infinite")
    return decoded


def encode_image(pixels: Shaped[np.ndarray, "height width *channels"], suffix: str) -> bytes:
    """Return the file of a grey or RGB image, in the format of one of `SUFFIXES`."""
    done, content = cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    if not done:
        raise InputError(f"the image is too large for {suffix}; write a .png or a .tif file")
    return content.tobytes()


def srgb_profile(gamma: float) -> bytes:
    """Return an ICC profile of sRGB's primaries and white, with a plain power for its curve."""
    return imagecodecs.cms_profile("rgb", whitepoint=_WHITE, primaries=_PRIMARIES, gamma=gamma)


def full_scale(values: Shaped[np.ndarray, "..."]) -> float:
    """Return the stored value that stands for 1: an integer type's largest, else 1."""
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """Open a TIFF file that is whole, and whose pages are within the limits."""
    with wrap_read_errors(path, "a TIFF file"), tifffile.TiffFile(path) as file:
        page: Any
        starts = set()
        for page in file.pages:
            if page.offset in starts:
                raise InputError(f"{path} is damaged: its pages lead round in a circle")
            starts.add(page.offset)
            limits.check_shape(path, (page.imagelength, page.imagewidth, page.samplesperpixel))
            limits.check(path, page.index, limits.BANDS + limits.ROWS, "pages")
            # tifffile would fill what is missing with zeros.
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            if max(ends) > file.filehandle.size:
                raise InputError(f"{path} is cut short")
        yield file


def _not_rgb(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is in {kind}, not as a camera saw it; export it as RGB")


def _read_tiff(path: Path) -> Decoded:
    with open_tiff(path) as file:
        page = next((page for page in file.pages if not page.is_reduced), file.pages.first)
        kind, samples = page.photometric, page.samplesperpixel
        decoded_to_rgb = kind == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        if kind > PHOTOMETRIC.PALETTE and not decoded_to_rgb:
            raise _not_rgb(
                path, "CMYK" if kind == PHOTOMETRIC.SEPARATED else PHOTOMETRIC(kind).name
            )
        if kind < PHOTOMETRIC.RGB and samples > 3:
            raise InputError(f"{path} has {samples} bands, so it is a cube and not an image")
        limits.check_memory(path, page.nbytes)
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        if kind == PHOTOMETRIC.PALETTE:
            # Few programs fill the low byte of a palette's 16-bit colours in the same way.
            pixels = (page.colormap.T >> 8).astype(np.uint8)[
                pixels[..., 0] if samples > 1 else pixels
            ]
        else:
            pixels = _at_full_scale(path, pixels, page.bitspersample)
            if page.extrasamples[:1] == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and samples == 4:
                pixels = _unblended(pixels)
            pixels = pixels if samples == 1 else pixels[..., 0] if samples == 2 else pixels[..., :3]
        if kind == PHOTOMETRIC.MINISWHITE:
            pixels = pixels.dtype.type(full_scale(pixels)) - pixels
        transposed, down, across = _TURNS.get(page.tags.valueof(_ORIENTATION), (0, 1, 1))
        upright = (pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across]
        return Decoded(np.ascontiguousarray(upright), page.iccprofile)


def _at_full_scale(path: Path, pixels: np.ndarray, bits: int) -> np.ndarray:
    """Return uint8, uint16 or float32, of which the type's own range is the file's."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    if pixels.dtype.kind != "u":
        raise InputError(f"{path} holds {pixels.dtype} values; export it with 8 or 16 bits")
    return pixels if bits in (8, 16) else pixels.astype(np.float32) / np.float32(2**bits - 1)


def _unblended(pixels: np.ndarray) -> np.ndarray:
    """Divide out the alpha by which the colours were multiplied."""
    partly = (pixels[..., 3] > 0) & (pixels[..., 3] < (white := full_scale(pixels)))
    pixels[partly] = (pixels[partly] * (white / pixels[partly, 3:])).clip(max=white)
    return pixels


def _read_other(path: Path) -> Decoded:
    with wrap_read_errors(path, "a PNG, JPEG, TIFF, BMP or WebP image"):
        # Pillow reads the header, since it cuts 16-bit colour to 8. OpenCV decodes.
        with _any_size(), Image.open(path, formats=("PNG", "JPEG", "BMP", "WEBP")) as header:
            size, mode, profile = header.size, header.mode, _profile(header.info)
        limits.check_shape(path, size)
        if mode == "CMYK":
            raise _not_rgb(path, mode)
        grey = Image.getmodebase(mode) == "L"
        flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB)
        if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
            raise InputError(f"{path} is damaged or cut short")
    return Decoded(pixels, profile)


def _profile(info: dict[Any, Any]) -> bytes | None:
    """Return the embedded profile, or one for a PNG that states another gamma than sRGB's."""
    if (
        not info.get("icc_profile")
        and "srgb" not in info
        and abs(info.get("gamma", 0.45) - 0.45) > 0.02
    ):
        return srgb_profile(1 / info["gamma"])
    return info.get("icc_profile")


@contextmanager
def _any_size() -> Iterator[None]:
    """Lift Pillow's own limit, which is below a medium-format camera's pixels."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit
