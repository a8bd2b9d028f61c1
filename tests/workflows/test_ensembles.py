import numpy as np
import pytest

from jaxspec.capture.plan import Plan, Shot
from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.reconstruct_table import reconstruct_table
from jaxspec.workflows.train import train
from tests.builders import write_scenes
from tests.photographs import BANDS, rmse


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
