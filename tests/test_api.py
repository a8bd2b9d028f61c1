"""Arrays from a program are checked as files are."""

import numpy as np
import pytest

from jaxspec import api

BANDS = api.wavelength_range(400, 700, 20)
PERCENT = np.random.default_rng(0).uniform(5, 90, (30, len(BANDS)))
SPECTRA = api.Spectra(PERCENT, BANDS, tuple(map(str, range(30))))
PAIRS = api.Pairs(SPECTRA, {"camera": PERCENT[:, [12, 7, 2]]})
CUBE = api.Cube(PERCENT.reshape(5, 6, -1), BANDS)


@pytest.mark.parametrize(
    "call",
    [
        lambda out: api.calibrate(PAIRS, out),
        lambda out: api.grid(api.load_config("configs/munsell.py"), out, PAIRS),
        lambda out: api.render(CUBE),
        lambda out: api.simulate(SPECTRA),
        lambda out: api.reconstruct(CUBE.values[..., :3]),
    ],
)
def test_percent_is_refused(call, tmp_path):
    with pytest.raises(api.InputError, match=r"in (about )?0\.\.1"):
        call(tmp_path / "out")


def test_white_scales_pairs(tmp_path):
    fitted = api.calibrate(PAIRS, tmp_path / "model", "wiener", white=100.0)
    assert fitted.findings.cross_validation["wiener"].mean["rmse"] < 0.4


@pytest.mark.parametrize("bands", [(400, 700, 20), BANDS.tolist(), BANDS])
def test_bands_as_a_range_or_one_by_one(bands, tmp_path):
    np.save(tmp_path / "a.npy", CUBE.values)
    np.testing.assert_array_equal(
        api.read_cube(tmp_path / "a.npy", bands, 100.0).wavelengths, BANDS
    )
