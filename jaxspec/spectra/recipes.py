"""Images of cubes: 8-bit by the recipes of the NTIRE spectral challenges, or exact."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Shaped, UInt8

from jaxspec.errors import InputError
from jaxspec.spectra import colour_tables
from jaxspec.spectra.arrays import AnyArray
from jaxspec.spectra.containers import (
    Spectra,
    Wavelengths,
    camera_channels,
    default_channels,
    describe_channels,
)
from jaxspec.spectra.simulation import response

CLEAN, REAL_WORLD, ARAD_1K = "ntire2020_clean", "ntire2020_real_world", "ntire2022"
FLOAT = "float"
"""The recipe of readings that are neither rounded nor clipped."""

SIMULATED = "simulated"
"""The encoding of RGB that a `Simulator` made."""
PAIRED = "paired_pictures"
"""The encoding of RGB that came with the cubes, whatever made it."""

_Linear = Float[np.ndarray, "height width channels"]
_Bytes = UInt8[np.ndarray, "height width channels"]
_Stored = Shaped[np.ndarray, "height width channels"]


class _Recipe(NamedTuple):
    white: float
    """What a perfect white reads, before truncation, as a share of 255."""
    quality: int
    """Of its JPEG, or 0 for none."""


RECIPES = {
    CLEAN: _Recipe(255 / 256, 0),
    REAL_WORLD: _Recipe(65535 / 256 / 255, 80),
    ARAD_1K: _Recipe(1.0, 70),
    FLOAT: _Recipe(1.0, 0),
}
# NTIRE 2020's example values, in electrons.
_MEAN_GREEN, _DARK_NOISE = 5000, 100
# NTIRE 2022's electrons for a reading of 1, and the mean to which it exposes.
_ELECTRONS, _MID_GREY = 750, 0.18


@dataclass(frozen=True)
class Simulator:
    """A linear camera with no gamma, and what happens to its readings. See docs/scenes.md."""

    matrix: Float[np.ndarray, "bands channels"]
    """From a spectrum to its readings, where 1 is the byte 255."""
    recipe: str = CLEAN
    noise: float = 0.0
    """The deviation of further Gaussian noise, on the same scale."""
    jpeg: int = 0
    """The JPEG quality, or 0 for none."""
    channels: tuple[str, ...] = ()
    """The names of the matrix's columns; by default those of `default_channels`."""

    def __post_init__(self) -> None:
        count = self.matrix.shape[1]
        object.__setattr__(self, "channels", self.channels or default_channels(count))
        if count != 3 and self.recipe == REAL_WORLD:
            raise InputError(
                f"the mosaic of {REAL_WORLD} needs 3 channels, but the camera has {count}; "
                f"use the recipe {CLEAN}"
            )
        if count != 3 and self.jpeg:
            raise InputError(
                f"JPEG needs 3 channels, but the camera has {count}; give --jpeg 0 (in a config, "
                "data.rgb.jpeg)"
            )

    @classmethod
    def of(
        cls,
        wavelengths: Wavelengths,
        recipe: str = CLEAN,
        camera: Spectra | None = None,
        light: Spectra | None = None,
        noise: float = 0.0,
        jpeg: int | None = None,
    ) -> "Simulator":
        """Return a white-balanced camera for cubes with these bands, lit by ``light`` if given.

        By default Clean and floats have the CIE 1964 observer. The other challenges' cameras are
        not ours to ship, so a Nikon 5100 stands in.
        """
        if recipe not in RECIPES:
            raise InputError(f"the recipe is one of {', '.join(RECIPES)}, not {recipe!r}")
        if not 0 <= noise < math.inf or not 0 <= (jpeg or 0) <= 100:
            raise InputError("noise is 0 or more, and a JPEG quality is 1 to 100, or 0 for none")
        if camera is None:
            is_clean = recipe in (CLEAN, FLOAT)
            camera = (
                colour_tables.observer_1964() if is_clean else colour_tables.camera("nikon_5100")
            )
        power = 1.0 if light is None else light.resample(wavelengths, outside=0.0).values[0]
        matrix = response(camera, wavelengths, power)
        white, quality = RECIPES[recipe]
        quality = quality if jpeg is None else jpeg
        return cls(white * matrix, recipe, noise, quality, camera_channels(camera))

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Simulator":
        """Undo `to_json`."""
        matrix, channels = np.array(record["matrix"]), tuple(record.get("channels", ()))
        return cls(matrix, record["recipe"], record["noise"], record["jpeg"], channels)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain values, less any names that `from_json` gives by default."""
        record = vars(self) | {"matrix": self.matrix.tolist(), "channels": list(self.channels)}
        if self.channels == default_channels(len(self.channels)):
            del record["channels"]
        return record

    @property
    def spatial(self) -> bool:
        """Whether a pixel depends on its neighbours."""
        return self.recipe == REAL_WORLD or self.jpeg > 0

    def noisier(self, noise: float) -> "Simulator":
        """Return this with further, independent noise of that deviation."""
        return replace(self, noise=float(np.hypot(self.noise, noise)))

    def through(self, camera: Spectra, wavelengths: Wavelengths) -> "Simulator":
        """Return this with another camera, balanced so that white reads as it did."""
        if len(camera.names) != len(self.channels):
            raise InputError(
                f"a camera of {describe_channels(len(camera.names))} cannot stand in for the "
                f"scenes' own, which has {len(self.channels)}; name one that has as many"
            )
        return replace(self, matrix=response(camera, wavelengths) * self.matrix.sum(0))

    def __call__(
        self,
        values: Float[np.ndarray, "height width bands"],
        rng: np.random.Generator,
        mean: Float[np.ndarray, " bands"] | None = None,
    ) -> _Stored:
        """Return a cube's image. For a part of a scene, ``mean`` is the whole's mean spectrum."""
        pixels = self.uncompressed(values, rng, mean)
        if not self.jpeg:
            return pixels
        file = np.frombuffer(self.compress(pixels), np.uint8)
        return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))

    def uncompressed(
        self,
        values: Float[np.ndarray, "height width bands"],
        rng: np.random.Generator,
        mean: Float[np.ndarray, " bands"] | None = None,
    ) -> _Stored:
        """Return the image as it is before `compress`: bytes, or float32 by `FLOAT`."""
        linear = np.maximum(values @ self.matrix, 0)
        level = linear.mean((0, 1)) if mean is None else mean @ self.matrix
        if self.recipe == REAL_WORLD and level[1] > 0:
            linear = _through_a_mosaic(linear, _MEAN_GREEN / level[1], rng)
        if self.recipe == ARAD_1K and level.mean() > 0:
            linear = rng.poisson(_ELECTRONS * linear) / _ELECTRONS * _MID_GREY / level.mean()
        if self.noise:
            linear += rng.normal(0, self.noise, linear.shape)
        if self.recipe == FLOAT and not self.jpeg:
            return linear.astype(np.float32)
        return (255 * linear).clip(0, 255).astype(np.uint8)

    def compress(self, pixels: _Bytes) -> bytes:
        """Return a JPEG file."""
        quality = [cv2.IMWRITE_JPEG_QUALITY, self.jpeg]
        return cv2.imencode(".jpg", pixels[..., ::-1], quality)[1].tobytes()


def half_step(pixels: Shaped[AnyArray, "..."]) -> float:
    """Return the best guess at what truncation took from integer pixels in 0..1; 0 for floats."""
    return 0.5 / np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 0.0


def readings(pixels: Shaped[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Return what a model of scenes takes: ``(byte + 0.5) / 255``, or floats as they are."""
    step = 2 * half_step(pixels)
    return ((pixels + 0.5) * step if step else pixels).astype(np.float32)


def _through_a_mosaic(linear: _Linear, electrons: float, rng: np.random.Generator) -> _Linear:
    """Sample RGGB, add shot and dark noise, store 16 bits, and demosaic along edges."""
    if min(linear.shape[:2]) < 3:
        raise InputError(f"{REAL_WORLD} needs an image of at least 3x3 pixels for its mosaic")
    rows, columns = np.indices(linear.shape[:2])
    mosaic = linear[rows, columns, rows % 2 + columns % 2]
    noisy = rng.poisson(electrons * mosaic) + rng.normal(0, _DARK_NOISE, mosaic.shape)
    stored = np.round(noisy / electrons * 255 * 256).clip(0, 65535).astype(np.uint16)
    return cv2.cvtColor(stored, cv2.COLOR_BayerRGGB2RGB_EA) / 256 / 255
