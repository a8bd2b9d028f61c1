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
from jaxspec.spectra.simulation import response
from tests import photographs as simulated


def test_the_compiled_model_equals_its_formula_and_is_never_negative(studio, rng):
    model = api.load_model(studio / "model")
    readings = np.vstack([rng.uniform(-0.1, 1.3, (5000, 3)), np.zeros((1, 3))])
    fast, plain = model.apply(readings), model.forward(readings)
    np.testing.assert_allclose(fast.spectra, plain.spectra, atol=1e-5)
    np.testing.assert_allclose(fast.uncertainty, plain.uncertainty, atol=5e-5)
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


def test_the_default_model_gives_black_for_black_and_dark_for_dark():
    spectra = (
        default_model().predict(np.uint8([[0, 0, 0], [3, 3, 3], [8, 0, 0], [0, 0, 8]])).spectra
    )
    assert spectra[0].max() == 0
    assert spectra.max() < 0.02


def test_from_a_classic_the_prior_beats_the_chart_on_unseen_paints(real_data, rng):
    chart = read_table(real_data / "charts/reference_classic.csv").spectra
    paints = read_table(real_data / "spectra/artist_paint_target_24.csv").spectra
    paints, matrix = (
        paints.resample(chart.wavelengths),
        response(camera("nikon_5100"), chart.wavelengths),
    )
    pairs = Pairs(chart, {"a": chart.values @ matrix * rng.normal(1, 0.005, (24, 3))})
    auto, kernel = (fit_calibration(pairs, name)[0] for name in ("auto", "kernel"))
    found, plain = auto(paints.values @ matrix), kernel(paints.values @ matrix)
    assert simulated.rmse(found.spectra, paints.values) < 0.88 * simulated.rmse(
        plain.spectra, paints.values
    )
    half_widths = np.outer(found.uncertainty, auto.interval.profile)
    assert 0.86 < np.mean(np.abs(found.spectra - paints.values) <= half_widths) < 0.96


@pytest.mark.parametrize("name", ["artist_paint_target_24", "next_gen_target_130"])
def test_the_default_model_beats_otsu_on_museum_targets(real_data, name):
    colour, truth = colour_science(), read_table(real_data / f"spectra/{name}.csv").spectra
    linear = daylight_srgb(truth)
    otsu = [
        colour.recovery.XYZ_to_sd_Otsu2018(xyz).values for xyz in colour.RGB_to_XYZ(linear, "sRGB")
    ]
    ours = default_model().apply(linear).spectra
    assert simulated.rmse(ours, truth.values) < simulated.rmse(np.array(otsu), truth.values)
