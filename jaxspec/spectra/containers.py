"""Spectral values together with their wavelengths."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError

UNNAMED_CAMERA = "camera"
"""The name of a camera that was given none."""

_SAME_NM = 0.01

Wavelengths = Float[np.ndarray, " bands"]
"""Band centres in nm, ascending."""


def wavelength_range(first: float, last: float, step: float) -> Wavelengths:
    """Return ``first, first + step, ...`` up to and including ``last``, in nm."""
    return first + step * np.arange(int((last - first) / step + 1e-6) + 1, dtype=np.float64)


def describe_bands(wavelengths: Wavelengths) -> str:
    """Return a phrase such as ``16 bands, 400-700 nm``."""
    return f"{len(wavelengths)} bands, {wavelengths[0]:g}-{wavelengths[-1]:g} nm"


def even_step(wavelengths: Wavelengths) -> float | None:
    """Return the bands' spacing in nm, if it is even to 0.01 nm."""
    even, step = np.linspace(wavelengths[0], wavelengths[-1], len(wavelengths), retstep=True)
    return float(step) if len(even) > 1 and same_bands(wavelengths, even) else None


def same_bands(first: Wavelengths, second: Float[np.ndarray, " others"]) -> bool:
    """Say whether two sets of bands agree to 0.01 nm."""
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=_SAME_NM)


def interpolation(
    wavelengths: Wavelengths, wanted: Float[np.ndarray, " wanted"], hold_ends: bool = False
) -> Float[np.ndarray, "bands wanted"]:
    """Return the matrix that interpolates linearly. Bands beyond the ends are refused, or held."""
    if not hold_ends:
        _check_inside(wavelengths, wanted)
    return np.array([np.interp(wanted, wavelengths, wavelengths == nm) for nm in wavelengths])


@dataclass(frozen=True)
class Spectra:
    """Named spectra: reflectances in about 0..1, or a camera's relative sensitivities."""

    values: Float[np.ndarray, "samples bands"]
    wavelengths: Wavelengths
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        _check_bands(self.values, self.wavelengths)
        if len(self.names) != len(self.values):
            raise InputError(f"{len(self.names)} names for {len(self.values)} spectra")

    def resample(self, wavelengths: Wavelengths, outside: float | None = None) -> "Spectra":
        """Interpolate linearly. Bands beyond the measured ones get ``outside``, or are refused."""
        if outside is None:
            _check_inside(self.wavelengths, wavelengths)
        rows = [
            np.interp(wavelengths, self.wavelengths, row, outside, outside) for row in self.values
        ]
        return Spectra(np.array(rows), wavelengths, self.names)


@dataclass(frozen=True)
class Cube:
    """A hyperspectral image, in about 0..1."""

    values: Float[np.ndarray, "height width bands"]
    wavelengths: Wavelengths

    def __post_init__(self) -> None:
        _check_bands(self.values, self.wavelengths)


@dataclass(frozen=True)
class Pairs:
    """Spectra, with what each named camera read from the same samples."""

    spectra: Spectra
    readings: dict[str, Float[np.ndarray, "samples 3"]]
    simulated: bool = False


def _check_inside(measured: np.ndarray, wanted: np.ndarray) -> None:
    if wanted[0] < measured[0] - _SAME_NM or wanted[-1] > measured[-1] + _SAME_NM:
        raise InputError(
            f"the spectra cover {measured[0]:g}-{measured[-1]:g} nm and are not extrapolated to "
            f"{wanted[0]:g}-{wanted[-1]:g} nm; ask for bands inside their range"
        )


def _check_bands(values: np.ndarray, wavelengths: Wavelengths) -> None:
    if wavelengths.shape != values.shape[-1:]:
        raise InputError(f"{wavelengths.size} wavelengths for {values.shape[-1]} bands")
    if not np.all(np.diff(wavelengths) > 0):
        raise InputError("the wavelengths must ascend, each once")
