"""Simulated photographs of charts and of a painting, whose true spectra are known."""

from functools import cache

import cv2
import numpy as np
from PIL import Image

from jaxspec.io.cameras import load_camera
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Spectra, default_channels, wavelength_range
from jaxspec.spectra.simulation import response
from tests.builders import write_table

BANDS = wavelength_range(400, 700, 20)
SIZE = (600, 800)
# The centres of a chart's corner patches.
CORNERS = np.array([[190, 150], [640, 175], [610, 450], [170, 430]], float)


@cache
def library():
    return colour_tables.measured_reflectances(BANDS).values


def classic():
    return Spectra(library()[190:214], BANDS, tuple(f"p{n}" for n in range(1, 25)))


def other_chart():
    """Twenty-four other colours, the last five of them greys."""
    greys = np.outer([0.8, 0.45, 0.25, 0.12, 0.04], np.ones(len(BANDS)))
    return Spectra(
        np.vstack([library()[215:310:5], greys]), BANDS, tuple("abcdefghijklmnopqrstuvwx")
    )


def chart_scene(spectra, layout=(4, 6), corners=CORNERS):
    """A cube of a chart with a black frame, in perspective, on a grey ground."""
    rows, columns = layout
    cells = np.float32([[0, 0], [columns - 1, 0], [columns - 1, rows - 1], [0, rows - 1]])
    matrix = cv2.getPerspectiveTransform(np.float32(corners), cells)
    pixels = np.indices(SIZE, np.float32)[::-1].reshape(2, -1).T[None]
    place = cv2.perspectiveTransform(np.ascontiguousarray(pixels), matrix).reshape(*SIZE, 2)
    cell = np.round(place).astype(int)
    inside = np.all((cell >= 0) & (cell < [columns, rows]), 2)
    patch = inside & np.all(np.abs(place - cell) < 0.42, 2)
    index = np.where(patch, cell[..., 1] * columns + cell[..., 0], np.where(inside, -1, -2))
    ground = np.outer([0.3, 0.015], np.ones(len(BANDS)))
    return np.vstack([spectra.values, ground]).astype(np.float32)[index]


@cache
def painting():
    """A cube of overlapping discs."""
    rng, index = np.random.default_rng(0), np.zeros(SIZE, np.uint8)
    for _ in range(500):
        x, y, radius, colour = rng.integers([0, 0, 6, 0], [*SIZE[::-1], 40, 24]).tolist()
        cv2.circle(index, (x, y), radius, colour, -1)
    return classic().values.astype(np.float32)[index]


def linear_image(scene, camera="nikon_5100"):
    curves = load_camera(camera) if isinstance(camera, str) else camera
    return scene @ response(curves, BANDS, colour_tables.black_body(4000, BANDS))


def filter_camera(count):
    """A camera of bell-shaped filters, evenly spread over the bands."""
    centres = np.linspace(400, 700, count + 2)[1:-1, None]
    curves = np.exp(-(((BANDS - centres) * (count + 1) / 300) ** 2))
    return Spectra(curves, BANDS, default_channels(count))


def photograph(scene, camera="nikon_5100", exposure=0.8, gamma=2.2):
    """An 8-bit image, with a little noise. ``exposure`` may vary over it."""
    encoded = np.clip(exposure * linear_image(scene, camera), 0, 1) ** (1 / gamma)
    noise = np.random.default_rng(0).normal(0, 0.7, encoded.shape)
    return np.round(np.clip(255 * encoded + noise, 0, 255)).astype(np.uint8)


def save_photo(path, pixels, model=None, seconds=None, **options):
    exif = Image.Exif()
    if model:
        exif[0x0110] = model
    if seconds:
        exif.get_ifd(0x8769)[0x829A] = seconds
    Image.fromarray(pixels).save(
        path, exif=exif, quality=97, subsampling=0, compress_level=1, **options
    )
    return path


def save_spectra(path, spectra):
    return write_table(path, spectra.values, wavelengths=spectra.wavelengths)


def save_dng(path, linear, seconds):
    """A Bayer mosaic of 12 bits above a black level of 64."""
    import tifffile

    channel = np.tile([[0, 1], [1, 2]], np.array(linear.shape[:2]) // 2)
    mosaic = np.take_along_axis(linear, channel[..., None], 2)[..., 0]
    tags = [
        (271, "s", 0, "Test", True),
        (272, "s", 0, "Sensor", True),
        (33421, "H", 2, (2, 2), True),
        (33422, "B", 4, (0, 1, 1, 2), True),
        (33434, "2I", 1, (round(1000 * seconds), 1000), True),
        (50706, "B", 4, (1, 4, 0, 0), True),
        (50714, "H", 1, 64, True),
        (50717, "H", 1, 4095, True),
    ]
    counts = np.round(64 + 4031 * np.clip(mosaic, 0, 1)).astype(np.uint16)
    tifffile.imwrite(path, counts, photometric="cfa", extratags=tags, metadata=None, subfiletype=0)
    return path


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2, -1)).mean()
