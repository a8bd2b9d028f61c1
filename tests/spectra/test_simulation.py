import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Cube, Spectra, wavelength_range
from jaxspec.spectra.simulation import ntire2020_clean, response, studio_readings

VISIBLE = wavelength_range(400, 700, 10)


def test_clean_rgb_follows_the_challenges_own_curves(real_data, rng):
    filters = np.load(real_data / "ntire2020/cie_1964_w_gain.npz")["filters"]
    ours = 255 * response(colour_tables.observer_1964(), VISIBLE)
    np.testing.assert_allclose(ours, filters, atol=2e-3)
    values = rng.random((20, 20, 1)) + 0.2 * rng.random((20, 20, 31))
    expected = np.trunc(255 * np.clip(values @ filters / 256, 0, 1))
    assert np.mean(np.round(255 * ntire2020_clean(Cube(values, VISIBLE))) == expected) > 0.99


def test_clean_rgb_truncates_and_clips():
    greys = np.array([0.0, 0.5, 1.0, 3.0])[None, :, None] * np.ones(31)
    assert np.round(255 * ntire2020_clean(Cube(greys, VISIBLE))[0, :, 1]).tolist() == [
        0,
        127,
        254,
        255,
    ]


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
        ntire2020_clean(Cube(np.ones((1, 1, 3)), wavelength_range(900, 1000, 50)))


def test_spectra_are_interpolated_but_never_extrapolated():
    ramp = Spectra(np.array([[0.0, 1.0]]), np.array([400.0, 500.0]), ("ramp",))
    assert ramp.resample(np.array([425.0, 500.0])).values.tolist() == [[0.25, 1.0]]
    with pytest.raises(InputError, match="not extrapolated"):
        ramp.resample(np.array([390.0, 500.0]))
