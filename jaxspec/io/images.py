"""PNG, JPEG, TIFF and BMP pictures, at their full bit depth."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Shaped

from jaxspec.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")


def read_pixels(path: Path) -> Shaped[np.ndarray, "height width *channels"]:
    """Return the stored values, grey or RGB, turned as EXIF says and without any alpha."""
    content = np.fromfile(path, np.uint8)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    pixels = cv2.imdecode(content, flags) if content.size else None
    if pixels is None:
        raise InputError(f"{path} is damaged, or is not a PNG, JPEG, TIFF or BMP picture")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels) if pixels.ndim == 3 else pixels


def read_colour(path: Path) -> Shaped[np.ndarray, "height width 3"]:
    """Return the stored values of a picture that must be in colour."""
    pixels = read_pixels(path)
    if pixels.ndim != 3:
        raise InputError(f"{path} is a grey picture; a colour one is needed")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(f"{path} holds values that are NaN or infinite")
    return pixels


def encode_picture(pixels: Shaped[np.ndarray, "height width *channels"], suffix: str) -> bytes:
    """Return the file of a grey or RGB picture, in the format of one of `SUFFIXES`."""
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def full_scale(values: Shaped[np.ndarray, "..."]) -> float:
    """Return the stored value that stands for 1: an integer type's largest, else 1."""
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0
