import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Spectra, wavelength_range
from jaxspec.spectra.simulation import response, studio_readings


def test_studio_readings_match_a_calculation_by_hand(rng):
    camera = colour_tables.camera("canon_5d_mark_ii")
    nm = camera.wavelengths
    spectra = Spectra(rng.random((5, len(nm))) ** 4, nm, tuple("abcde"))
    planck = nm**-5.0 / np.expm1(1.4388e7 / (nm * 3019))
    linear = spectra.values @ (camera.values * planck).T / (camera.values * planck).sum(1)
    expected = np.round(255 * linear ** (256 / 563))
    np.testing.assert_allclose(255 * studio_readings(spectra, camera, 3019.0, 0.0, rng), expected)


def test_a_camera_is_blind_outside_its_measured_range():
    matrix = response(colour_tables.camera("sigma_sdmerill"), wavelength_range(380, 730, 10))
    assert matrix.any(1).tolist() == [400 <= nm <= 680 for nm in range(380, 731, 10)]


def test_infrared_cubes_have_no_rgb():
    with pytest.raises(InputError, match="900-1000 nm"):
        response(colour_tables.observer_1964(), wavelength_range(900, 1000, 50))


def test_spectra_are_interpolated_but_never_extrapolated():
    ramp = Spectra(np.array([[0.0, 1.0]]), np.array([400.0, 500.0]), ("ramp",))
    assert ramp.resample(np.array([425.0, 500.0])).values.tolist() == [[0.25, 1.0]]
    with pytest.raises(InputError, match="not extrapolated"):
        ramp.resample(np.array([390.0, 500.0]))
