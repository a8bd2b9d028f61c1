"""Spectral values together with their wavelengths."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError

UNNAMED_CAMERA = "camera"
"""The name of a camera that was given none."""

RGB = ("R", "G", "B")

_SAME_NM = 0.01
# Fluorescence and highlights pass 1, but values whose mean passes this are in other units.
_LARGEST_MEAN = 2.0

Wavelengths = Float[np.ndarray, " bands"]
"""Band centres in nm, ascending."""

Bands = Sequence[float] | np.ndarray
"""As a user gives them, in nm: each band's centre, or ``(first, last, step)``."""


def wavelength_range(first: float, last: float, step: float) -> Wavelengths:
    """List evenly spaced bands.

    Args:
        first: The first band's centre, in nm.
        last: The last one's. It is included if a whole number of steps reaches it.
        step: The distance between bands, in nm.

    Returns:
        ``first, first + step, ...`` as float64.

    Example:
        >>> api.wavelength_range(400, 700, 100).tolist()
        [400.0, 500.0, 600.0, 700.0]
    """
    return first + step * np.arange(int((last - first) / step + 1e-6) + 1, dtype=np.float64)


def as_wavelengths(bands: Bands | None) -> Wavelengths | None:
    """Return each band's centre. Three numbers of which the last is the least are a range."""
    if bands is None:
        return None
    given = np.array(bands, np.float64)
    if given.shape == (3,) and 0 < given[2] < given[0] < given[1]:
        return wavelength_range(*given)
    if given.ndim != 1 or not given.size or not np.isfinite(given).all():
        raise InputError(f"bands are (first, last, step) or a list of centres in nm, not {bands}")
    return given


def check_unit_range(values: np.ndarray, subject: str, white: float | None = None) -> None:
    """Refuse an array from a program that is in percent or counts. A gap may be NaN."""
    total = values.sum(dtype=np.float64, where=~np.isnan(values))  # nansum would copy them all.
    if total > _LARGEST_MEAN * (white or 1) * values.size:
        raise InputError(
            f"{subject} must be in about 0..{white or 1:g}, not up to {np.nanmax(values):g}; "
            "divide by the value that stands for white"
        )


def default_channels(count: int) -> tuple[str, ...]:
    """Name channels that came without names: R, G and B if there are three, else C1, C2, ..."""
    return RGB if count == len(RGB) else tuple(f"C{number}" for number in range(1, count + 1))


def camera_channels(camera: "Spectra") -> tuple[str, ...]:
    """Name a camera's channels: after its curves if those have distinct upper-case names."""
    names = camera.names
    are_channels = len(set(names)) == len(names) and all(name.isupper() for name in names)
    return names if are_channels else default_channels(len(names))


def describe_channels(count: int) -> str:
    """Return a phrase such as ``4 channels``."""
    return "1 channel" if count == 1 else f"{count} channels"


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
    """Named spectra: reflectances in about 0..1, or a camera's relative sensitivities.

    Attributes:
        values: One row for each sample, and one column for each band.
        wavelengths: Each band's centre in nm, ascending.
        names: One for each sample. A camera's are the names of its channels.

    Example:
        >>> spectra = api.Spectra(np.array([[0.25, 0.75]]), np.array([400.0, 700.0]), ("red",))
        >>> spectra.resample(np.array([550.0])).values.tolist()
        [[0.5]]
    """

    values: Float[np.ndarray, "samples bands"]
    wavelengths: Wavelengths
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        _check_bands(self.values, self.wavelengths)
        if len(self.names) != len(self.values):
            raise InputError(f"{len(self.names)} names for {len(self.values)} spectra")

    def rows(self, chosen: np.ndarray) -> "Spectra":
        """Return the samples at some indices, or under a mask."""
        names = tuple(self.names[index] for index in np.arange(len(self.names))[chosen])
        return Spectra(self.values[chosen], self.wavelengths, names)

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
    """A hyperspectral image.

    Attributes:
        values: Height x width x bands, in about 0..1.
        wavelengths: Each band's centre in nm, ascending.

    Example:
        >>> cube = api.Cube(np.full((4, 6, 31), 0.5), api.wavelength_range(400, 700, 10))
        >>> cube.values.shape
        (4, 6, 31)
    """

    values: Float[np.ndarray, "height width bands"]
    wavelengths: Wavelengths

    def __post_init__(self) -> None:
        _check_bands(self.values, self.wavelengths)


@dataclass(frozen=True)
class Pairs:
    """Spectra, with what each named camera read from the same samples.

    Attributes:
        spectra: The measured reflectances.
        readings: For each camera, samples x channels, in any unit.
        simulated: Whether the readings were computed from the spectra.
        channels: The names of each camera's channels. By default three are R, G and B, and any
            other number are C1, C2 and so on.

    Example:
        >>> spectra = api.Spectra(np.full((1, 4), 0.5), api.wavelength_range(400, 700, 100), ("a",))
        >>> api.Pairs(spectra, {"nikon": np.array([[120.0, 128.0, 125.0]])}).channels_of("nikon")
        ('R', 'G', 'B')
    """

    spectra: Spectra
    readings: dict[str, Float[np.ndarray, "samples _"]]
    simulated: bool = False
    channels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def channels_of(self, camera: str) -> tuple[str, ...]:
        """Return the names of a camera's channels."""
        return self.channels.get(camera) or default_channels(self.readings[camera].shape[1])

    def rows(self, chosen: np.ndarray) -> "Pairs":
        """Return the samples at some indices, or under a mask."""
        readings = {name: values[chosen] for name, values in self.readings.items()}
        return replace(self, spectra=self.spectra.rows(chosen), readings=readings)

    def checked(self, white: float | None = None) -> "Pairs":
        """Return a program's pairs as a file's would be: finite, and divided by ``white``."""
        values = self.spectra.values
        if not all(np.isfinite(one).all() for one in (values, *self.readings.values())):
            raise InputError("the pairs hold values that are NaN or infinite")
        for name, one in self.readings.items():
            if one.ndim != 2 or len(one) != len(values) or not one.size:
                raise InputError(
                    f"the readings of {name} must be {len(values)} x channels, not {one.shape}"
                )
            channels = self.channels_of(name)
            if not len(set(channels)) == len(channels) == one.shape[1]:
                raise InputError(
                    f"{name} has {describe_channels(one.shape[1])}, and needs a different name "
                    f"for each, not {', '.join(channels)}"
                )
        check_unit_range(values, "the spectra", white)
        return replace(self, spectra=replace(self.spectra, values=values / (white or 1)))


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
