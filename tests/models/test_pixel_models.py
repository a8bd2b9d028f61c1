import numpy as np
import pytest

from jaxspec import api
from jaxspec.datasets import chips
from jaxspec.errors import InputError
from jaxspec.io.tables.reading import read_table
from jaxspec.models.calibrated import fit_calibration
from jaxspec.models.default import default_model
from jaxspec.spectra.colorimetry import daylight_srgb
from jaxspec.spectra.colour_tables import camera, colour_science
from jaxspec.spectra.containers import Pairs
from tests import photographs as simulated


def test_the_compiled_model_equals_its_formula_and_is_never_negative(studio, rng):
    model = api.load_model(studio / "model")
    readings = np.vstack([rng.uniform(-0.1, 1.3, (5000, 3)), np.zeros((1, 3))])
    fast, plain = model.apply(readings), model.forward(readings)
    np.testing.assert_allclose(fast.spectra, plain.spectra, atol=1e-5)
    np.testing.assert_allclose(fast.uncertainty, plain.uncertainty, rtol=1e-4)
    assert fast.spectra.min() >= 0


def test_colours_beyond_the_chart_are_flagged_and_less_certain(studio):
    model = api.load_model(studio / "model")
    estimate = model.forward(np.array([[0.2, 0.2, 0.2], [0.0, 0.6, 0.0]]))
    assert estimate.outside_gamut.tolist() == [False, True]
    assert estimate.uncertainty[1] > 2 * estimate.uncertainty[0]


def test_the_interval_covers_nine_tenths_of_unseen_chips(rng, tmp_path):
    munsell = chips.munsell_chips().resample(simulated.BANDS)
    cameras = {"nikon": camera("nikon_5100")}
    pairs, order = chips.photograph(munsell, cameras, 3019.0, 0.0, 0), rng.permutation(1268)
    model = api.calibrate(pairs.rows(order[:195]), tmp_path, "kernel").model
    scores = api.evaluate_calibration(model, pairs.rows(order[195:])).scores
    assert 0.85 < scores.mean["coverage"] < 0.95


def test_too_few_colours_are_refused():
    spectra = simulated.classic()
    pairs = Pairs(spectra, {"a": simulated.linear_image(spectra.values)})
    with pytest.raises(InputError, match="but there are 6"):
        fit_calibration(pairs.rows(np.arange(24) % 6))


def test_the_default_model_renders_back_to_any_srgb_colour():
    colour, model = colour_science(), default_model()
    encoded = np.indices((9, 9, 9)).reshape(3, -1).T / 8
    spectra = model.predict(encoded).spectra
    shape = colour.SpectralShape(380, 730, 10)
    xyz = colour.msds_to_XYZ(
        colour.MultiSpectralDistributions(spectra.T, shape.wavelengths),
        illuminant=colour.SDS_ILLUMINANTS["D65"],
    )
    errors = colour.delta_E(
        colour.XYZ_to_Lab(xyz / 100), colour.XYZ_to_Lab(colour.sRGB_to_XYZ(encoded))
    )
    assert errors.mean() < 0.5
    assert 0 <= spectra.min() <= spectra.max() < 1.05


@pytest.mark.parametrize("name", ["artist_paint_target_24", "next_gen_target_130"])
def test_the_default_model_beats_otsu_on_museum_targets(real_data, name):
    colour, truth = colour_science(), read_table(real_data / f"spectra/{name}.csv").spectra
    linear = daylight_srgb(truth)
    otsu = [
        colour.recovery.XYZ_to_sd_Otsu2018(xyz).values for xyz in colour.RGB_to_XYZ(linear, "sRGB")
    ]
    ours = default_model().apply(linear).spectra
    assert simulated.rmse(ours, truth.values) < simulated.rmse(np.array(otsu), truth.values)
