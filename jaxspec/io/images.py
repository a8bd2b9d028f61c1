"""PNG, JPEG, TIFF, BMP and WebP images, at their full bit depth and with every channel."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from jaxtyping import Shaped
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io import limits
from jaxspec.spectra.containers import RGB, default_channels, describe_channels

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
TIFF_SUFFIXES = (".tif", ".tiff")

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NPY_START = b"\x93NUM"
_WHITE = (0.3127, 0.3290, 1.0)
_PRIMARIES = (0.64, 0.33, 1.0, 0.30, 0.60, 1.0, 0.15, 0.06, 1.0)
_ORIENTATION = 274
# For each of EXIF's orientations: whether to transpose, and then the steps down and across.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1)}
_TURNS |= {6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}

# It would log every fault that is then raised.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
logger = logging.getLogger(__name__)


class Decoded(NamedTuple):
    """Values as stored, turned as EXIF says. A grey image has one channel."""

    pixels: Shaped[np.ndarray, "height width channels"]
    profile: bytes | None
    """Its ICC profile."""
    channels: tuple[str, ...]
    alpha: Shaped[np.ndarray, "height width"] | None = None
    """A last sample that is marked as alpha and is not all opaque. It may be a channel."""


def read_image(path: Path) -> Decoded:
    """Read an image, or a ``.npy`` array of one. Its content gives its format."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == _NPY_START:
        return _read_npy(path)
    return _read_tiff(path) if start in _TIFF_STARTS else _read_other(path)


def read_finite(path: Path) -> Decoded:
    """Read an image that must have no gaps."""
    decoded = read_image(path)
    parts = [part for part in (decoded.pixels, decoded.alpha) if part is not None]
    if decoded.pixels.dtype.kind == "f" and not all(np.isfinite(part).all() for part in parts):
        raise InputError(f"{path} holds values that are NaN or infinite")
    return decoded


def read_colour(path: Path) -> Decoded:
    """Read an image whose number of channels nothing else says; see `with_likely_channels`."""
    return with_likely_channels(read_finite(path), path)


def with_likely_channels(image: Decoded, name: object) -> Decoded:
    """Take an alpha that looks like a further channel as one, with a notice, and drop a mask."""
    if image.alpha is None:
        return image
    if is_mask(image.alpha):
        logger.info("%s: its alpha looks like transparency, and is left out", name)
        return image._replace(alpha=None)
    logger.warning(
        "%s: its alpha looks like an image, and is read as channel %d; if it is transparency, "
        "export the image without it",
        name,
        len(image.channels) + 1,
    )
    return with_alpha_as_channel(image)


def with_alpha_as_channel(image: Decoded) -> Decoded:
    """Return an image that has an alpha with that as its last channel."""
    assert image.alpha is not None
    pixels = np.dstack([image.pixels, image.alpha])
    return Decoded(pixels, image.profile, _channel_names(pixels.shape[2], image.channels == RGB))


def is_mask(alpha: Shaped[np.ndarray, "height width"]) -> bool:
    """Tell transparency from an image: it is even, or opaque more often than partly so."""
    opaque = np.count_nonzero(alpha == full_scale(alpha))
    partly = np.count_nonzero(alpha) - opaque
    return bool(partly <= opaque or alpha.min() == alpha.max())


def stated_channels(file: tifffile.TiffFile) -> tuple[str, ...]:
    """Return the names that `encode_image` puts in a TIFF file, if they are there."""
    names = (file.shaped_metadata or [{}])[0].get("channels")
    is_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return tuple(names or ()) if is_names else ()


def encode_image(
    pixels: Shaped[np.ndarray, "height width *channels"], suffix: str, channels: Sequence[str] = ()
) -> bytes:
    """Return an image's file, in the format of one of `SUFFIXES`.

    Only TIFF holds any number of channels, and their names.
    """
    count = pixels.shape[2] if pixels.ndim == 3 else 1
    names = tuple(channels) or default_channels(count)
    if pixels.ndim == 3:
        check_holds(suffix, count)
    if suffix.lower() in TIFF_SUFFIXES and count > 1 and names != RGB:
        file, metadata = io.BytesIO(), {"channels": list(names)}
        # As grey with further samples, since many programs take a fourth colour for alpha.
        tifffile.imwrite(
            file, pixels, photometric="minisblack", planarconfig="contig", metadata=metadata
        )
        return file.getvalue()
    done, content = cv2.imencode(suffix, pixels[..., ::-1] if count == 3 else pixels)
    if not done:
        raise InputError(f"the image is too large for {suffix}; write a .png or a .tif file")
    return content.tobytes()


def check_holds(suffix: str, count: int) -> None:
    """Refuse a format from which this many channels would not be read back."""
    # WebP stores grey as colour.
    counts = (3,) if suffix.lower() == ".webp" else (1, 3)
    if suffix.lower() not in TIFF_SUFFIXES and count not in counts:
        raise InputError(f"a {suffix} file cannot hold {describe_channels(count)}; write a .tif")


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


def _channel_names(count: int, rgb_first: bool) -> tuple[str, ...]:
    names = default_channels(count)
    return RGB + names[len(RGB) :] if rgb_first else names


def _upright(pixels: np.ndarray, orientation: Any) -> np.ndarray:
    transposed, down, across = _TURNS.get(orientation, (0, 1, 1))
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across])


def _read_npy(path: Path) -> Decoded:
    with wrap_read_errors(path, "a .npy array of numbers"):
        stored = np.lib.format.open_memmap(path, mode="r")
    if stored.ndim not in (2, 3) or not stored.size:
        raise InputError(f"{path} has shape {stored.shape}, not height x width x channels")
    limits.check_shape(path, stored.shape)
    native = np.array(np.atleast_3d(stored), stored.dtype.newbyteorder("="), order="C")
    pixels = _at_full_scale(path, native, 8 * native.itemsize)
    return Decoded(pixels, None, default_channels(pixels.shape[2]))


def _read_tiff(path: Path) -> Decoded:
    with open_tiff(path) as file:
        pages = [page for page in file.pages if not (page.is_reduced or page.is_mask)]
        first, *others = pages or [file.pages.first]
        if _has_a_page_a_row(file):
            limits.check_memory(path, file.series[0].nbytes)
            pixels, alpha = _at_full_scale(path, file.asarray(), first.bitspersample), None
        else:
            planes = [page for page in others if _is_plane_of(page, first)]
            if len(planes) < len(others):
                logger.warning(
                    "%s: %d of its %d pages are left out, as only grey ones of the first's size "
                    "and type are read as channels",
                    path,
                    len(others) - len(planes),
                    len(pages),
                )
            limits.check(path, len(planes), limits.BANDS, "channels")
            limits.check_memory(path, sum(page.nbytes for page in (first, *planes)))
            pixels, alpha = _read_page(path, first)
            if planes:
                pixels = np.dstack([pixels, *(_read_page(path, page)[0] for page in planes)])
        count, names = pixels.shape[2], stated_channels(file)
        if len(names) != count:
            names = _channel_names(count, rgb_first=first.photometric >= PHOTOMETRIC.RGB)
        orientation = first.tags.valueof(_ORIENTATION)
        alpha = None if alpha is None else _upright(alpha, orientation)
        return Decoded(_upright(pixels, orientation), first.iccprofile, names, alpha)


def _has_a_page_a_row(file: Any) -> bool:
    """Say whether tifffile was given height x width x channels, and took it for a stack."""
    if not file.is_shaped or len(file.pages) == 1:
        return False
    series = file.series[0]
    return series.axes == "QYX" and series.shape[2] < series.shape[0]


def _is_plane_of(page: Any, first: Any) -> bool:
    def kind(one: Any) -> tuple[Any, ...]:
        return one.imagelength, one.imagewidth, one.dtype, one.bitspersample

    is_grey = page.photometric < PHOTOMETRIC.RGB and page.samplesperpixel == 1
    return is_grey and kind(page) == kind(first)


def _read_page(path: Path, page: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return height x width x channels, and any alpha as `Decoded` has it."""
    kind = page.photometric
    decoded_to_rgb = kind == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    if kind > PHOTOMETRIC.PALETTE and not decoded_to_rgb:
        raise _not_rgb(path, "CMYK" if kind == PHOTOMETRIC.SEPARATED else PHOTOMETRIC(kind).name)
    stored = page.asarray()
    samples = np.moveaxis(stored, 0, -1) if page.axes == "SYX" else np.atleast_3d(stored)
    if kind == PHOTOMETRIC.PALETTE:
        # Few programs fill the low byte of a palette's 16-bit colours in the same way.
        return (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0]], None
    pixels, alpha = _split_alpha(_at_full_scale(path, samples, page.bitspersample), page)
    if kind == PHOTOMETRIC.MINISWHITE:
        pixels = pixels.dtype.type(full_scale(pixels)) - pixels
    return pixels, alpha


def _split_alpha(samples: np.ndarray, page: Any) -> tuple[np.ndarray, np.ndarray | None]:
    count, extras = samples.shape[2], page.extrasamples
    marked = [
        (index, kind)
        for index, kind in enumerate(extras, count - len(extras))
        if kind != EXTRASAMPLE.UNSPECIFIED
    ]
    if not marked:
        # Some programs pad RGB to four samples.
        is_rgbx = page.photometric == PHOTOMETRIC.RGB and count == 4 and _is_opaque(samples[..., 3])
        return samples[..., :3] if is_rgbx else samples, None
    index, kind = marked[0]
    pixels, alpha = np.delete(samples, index, 2), samples[..., index]
    if _is_opaque(alpha):
        return pixels, None
    # No colour that was multiplied by its alpha is brighter than that, rounding aside.
    if kind == EXTRASAMPLE.ASSOCALPHA and (pixels.max(2) - 0.01 * full_scale(alpha) <= alpha).all():
        return _unblended(pixels, alpha), None
    if index == count - 1:
        return pixels, alpha
    # Writers mark the first of several extra samples as alpha, whatever it holds.
    return pixels if is_mask(alpha) else samples, None


def _is_opaque(alpha: np.ndarray) -> bool:
    return bool(alpha.min() == alpha.max() == full_scale(alpha))


def _at_full_scale(path: Path, pixels: np.ndarray, bits: int) -> np.ndarray:
    """Return uint8, uint16 or float32, of which the type's own range is the file's."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    if pixels.dtype.kind != "u":
        raise InputError(f"{path} holds {pixels.dtype} values; export it with 8 or 16 bits")
    return pixels if bits in (8, 16) else pixels.astype(np.float32) / np.float32(2**bits - 1)


def _unblended(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Divide out the alpha by which the colours were multiplied."""
    white = full_scale(pixels)
    partly = (alpha > 0) & (alpha < white)
    pixels[partly] = (pixels[partly] * (white / alpha[partly, None])).clip(max=white)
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
        content = np.fromfile(path, np.uint8)
        if (pixels := cv2.imdecode(content, flags)) is None:
            raise InputError(f"{path} is damaged or cut short")
        alpha = _read_alpha(path, content) if mode in ("RGBA", "LA") else None
    return Decoded(np.atleast_3d(pixels), profile, default_channels(1 if grey else 3), alpha)


def _read_alpha(path: Path, content: np.ndarray) -> np.ndarray | None:
    # OpenCV keeps alpha only where it ignores EXIF.
    samples = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    if samples is None or samples.shape[2:] != (4,) or _is_opaque(samples[..., 3]):
        return None
    with _any_size(), Image.open(path) as header:
        return _upright(samples[..., 3], header.getexif().get(_ORIENTATION))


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
