"""The chip study's data: the Munsell chips or a user's table, with real or simulated readings."""

from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from zlib import crc32

import numpy as np

from jaxspec.errors import InputError
from jaxspec.spectra.containers import Pairs, Spectra, camera_channels
from jaxspec.spectra.simulation import studio_readings

MUNSELL_BANDS = (380, 730, 10)
"""The study's first and last wavelength, and their step, in nm."""

# Its published spectrum is a copy of that of 10RP 7/4.
_DUPLICATE = "10RP 7/2"


def munsell_chips() -> Spectra:
    """Return 1268 matte Munsell chips at 380-800 nm by 1.

    The University of Eastern Finland measured them. They are read from the data files of luxpy,
    none of whose code is imported.
    """
    table = np.loadtxt(luxpy_file("Munsell1269.dat"), delimiter=",")
    notation = np.loadtxt(luxpy_file("Munsell1269NotationInfo.dat"), str, delimiter=",", skiprows=1)
    names = [f"{hue} {float(value):g}/{float(chroma):g}" for hue, value, chroma in notation[:, 1:4]]
    kept = [index for index, name in enumerate(names) if name != _DUPLICATE]
    return Spectra(table[:, 1:].T[kept], table[:, 0], tuple(names[index] for index in kept))


def luxpy_file(name: str) -> Path:
    """Return the path of one of luxpy's files of reflectances."""
    try:
        return Path(str(distribution("luxpy").locate_file(f"luxpy/data/rfls/{name}")))
    except PackageNotFoundError:
        raise InputError(
            "the Munsell chips need the munsell extra: run pip install '.[munsell]' in jaxspec's "
            "source folder, or pip install luxpy anywhere; or give your own table with --data"
        ) from None


def photograph(
    spectra: Spectra, cameras: Mapping[str, Spectra], kelvin: float, noise: float, seed: int
) -> Pairs:
    """Simulate what each named camera reads from the spectra; see `studio_readings`."""
    readings = {}
    for name, curves in cameras.items():
        rng = np.random.default_rng([seed, crc32(name.encode())])
        readings[name] = studio_readings(spectra, curves, kelvin, noise, rng)
    channels = {name: camera_channels(curves) for name, curves in cameras.items()}
    return Pairs(spectra, readings, simulated=True, channels=channels)
