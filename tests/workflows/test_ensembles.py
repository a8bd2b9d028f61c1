from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from jaxspec import api
from jaxspec.capture.plan import Plan, Shot
from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.reconstruct_table import reconstruct_table
from jaxspec.workflows.train import train
from tests.builders import write_scenes
from tests.photographs import BANDS, library, rmse


@pytest.fixture(scope="module")
def calibrations(studio, tmp_path_factory):
    other = tmp_path_factory.mktemp("pca")
    calibrate(Plan([Shot.of(studio / "chart.jpg", studio / "chart.csv")]), other, "pca")
    return [studio / "model", other]


def test_calibrations_are_averaged_with_their_intervals(calibrations, studio, tmp_path):
    photo, crop = studio / "painting.jpg", (0, 0, 50, 40)
    alone = [reconstruct(photo, folder, crop=crop) for folder in calibrations]
    both = reconstruct(photo, calibrations, crop=crop)
    np.testing.assert_allclose(both.values, np.mean([one.values for one in alone], 0), atol=1e-6)
    widths = [one.layers["uncertainty"] for one in alone]
    np.testing.assert_allclose(both.layers["uncertainty"], np.mean(widths, 0), atol=1e-6)

    (table := tmp_path / "a.csv").write_text("id,R,G,B\na,110,90,60\nb,40,90,160\n")
    rows = [reconstruct_table(table, folder).values for folder in calibrations]
    np.testing.assert_allclose(reconstruct_table(table, calibrations).values, np.mean(rows, 0))


def test_calibrations_are_scored_alone_and_together(calibrations, studio):
    second = Plan([Shot.of(studio / "second.jpg", studio / "second.csv")])
    both = evaluate_calibration(calibrations, second)
    mean = np.mean(
        [evaluate_calibration(folder, second).scores.predicted for folder in calibrations], 0
    )
    assert both.to_json()["rmse"] == pytest.approx(rmse(mean, both.scores.truth.values))
    assert list(both.to_json()["members"]) == list(map(str, calibrations))


def test_a_calibration_joins_a_model_of_scenes(calibrations, studio, fitted, tmp_path):
    config = load_config("configs/polynomial.py", {"batch_size": "100"})
    train(config, run := tmp_path / "run", write_scenes(tmp_path / "data", 4, wavelengths=BANDS))
    photo, options = studio / "painting.jpg", {"crop": (0, 0, 50, 90), "tile": 32}
    alone = [reconstruct(photo, one, **options).values for one in calibrations]
    alone.append(reconstruct(photo, run, "srgb", **options).values)
    mixed = reconstruct(photo, [*calibrations, run], "srgb", **options)
    np.testing.assert_allclose(mixed.values, np.mean(alone, 0), atol=1e-6)
    assert (set(mixed.layers), mixed.notes["models"]) == ({"clipped", "outside_gamut"}, 3)
    with pytest.raises(InputError, match="cannot be averaged"):
        reconstruct(photo, [calibrations[0], fitted], "srgb", **options)


def test_a_per_pixel_run_reads_a_table_as_it_does_an_image(fitted, trained, tmp_path):
    (table := tmp_path / "a.csv").write_text("id,R,G,B\na,110,90,60\nb,40,90,160\n")
    image = np.uint8([[[110, 90, 60], [40, 90, 160]]])
    spectra = reconstruct_table(table, fitted, encoding="native").values
    np.testing.assert_allclose(spectra, reconstruct(image, fitted, "native").values[0], 1e-5)
    with pytest.raises(InputError, match="not tables"):
        reconstruct_table(table, trained, encoding="native")


def table_calibration(folder, camera, method="wiener", rows=np.s_[::2]):
    spectra = api.Spectra(library()[rows], BANDS, ("",) * len(library()[rows]))
    readings = api.simulate(spectra, api.Simulation(camera=camera)).astype(float)
    return api.calibrate(api.Pairs(spectra, {"camera": readings}), folder, method).model


def polynomial_run(folder, **settings):
    data = write_scenes(folder / "data", 4, wavelengths=BANDS)
    train(load_config("configs/polynomial.py", {"batch_size": 500} | settings), folder, data)
    return api.load_model(folder)


def test_a_calibration_and_a_run_are_scored_as_one_on_scenes_and_on_a_table(tmp_path):
    run = polynomial_run(tmp_path / "run", **{"data.rgb.camera": "nikon_5100"})
    members = [table_calibration(tmp_path / "model", "nikon_5100"), run]
    nikon, result = (
        api.Simulation(camera="nikon_5100"),
        api.evaluate(members, tmp_path / "run/data"),
    )
    truth = api.read_cube(tmp_path / f"run/data/{result.model.items[0].name}.npy")
    mean = np.mean([one.predict(api.simulate(truth, nikon)).spectra for one in members], 0)
    assert result.model.mean["mrae"] == pytest.approx(api.mrae(mean, truth.values), rel=1e-5)

    spectra = api.Spectra(truth.values[0], BANDS, ("",) * 18)
    pairs = api.Pairs(spectra, {"camera": api.simulate(spectra, nikon).astype(float)})
    scores = evaluate_calibration(members, pairs, encoding="native").scores
    np.testing.assert_allclose(scores.predicted, mean[0], atol=1e-5)


def test_a_network_is_scored_on_a_chart_through_its_cube(studio):
    class Blurred(api.Model):
        info = replace(api.load_model().info, spatial=True)

        def apply(self, inputs):
            return api.load_model().predict(uniform_filter(inputs, (3, 3, 1)))

    second = Plan([Shot.of(studio / "second.jpg", studio / "second.csv")])
    by_cube, by_patch = (evaluate_calibration(one, second).scores for one in (Blurred(), None))
    np.testing.assert_allclose(by_cube.predicted, by_patch.predicted, atol=0.02)


def test_radiance_is_not_averaged_with_reflectance(tmp_path):
    runs = [
        polynomial_run(tmp_path / q, **{"data.quantity": q}) for q in ("radiance", "reflectance")
    ]
    with pytest.raises(InputError, match="one gives radiance, and the other reflectance"):
        api.evaluate(runs, tmp_path / "radiance/data")


def test_cameras_that_no_file_names_are_told_apart(tmp_path):
    nikon = table_calibration(tmp_path / "nikon", "nikon_5100")
    again = table_calibration(tmp_path / "again", "nikon_5100", "kernel", np.s_[1::2])
    assert len(api.load_model([nikon, again]).members) == 2
    sigma = table_calibration(tmp_path / "sigma", "sigma_sdmerill")
    for other in (sigma, polynomial_run(tmp_path / "run", **{"data.rgb.camera": "sigma_sdmerill"})):
        with pytest.raises(InputError, match="different cameras"):
            api.load_model([nikon, other])
