"""An object's photograph that differs from the calibration's. All photographs are simulated."""

import hashlib
import json
from importlib.metadata import version

import numpy as np
import pytest
import tifffile

from jaxspec import api
from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores
from jaxspec.io.cameras import load_camera
from jaxspec.spectra.colour_tables import illuminant
from jaxspec.spectra.simulation import response
from tests import photographs as simulated
from tests.builders import write_table
from tests.photographs import BANDS, chart_scene, classic, painting, photograph, rmse, save_photo

# Beside the chart, each patch of which it repeats.
OBJECT = np.s_[:, 800:]


@pytest.fixture(scope="module")
def scene():
    return np.hstack([chart_scene(classic()), painting()[:, :400]])


def calibrate(photo, studio, out, method="prior", **more):
    return api.calibrate(api.Plan([api.Shot.of(photo, studio / "chart.csv")], **more), out, method)


def coverage(cube, truth):
    half_widths = cube.layers["uncertainty"][..., None] * np.array(cube.notes["interval_profile"])
    return np.mean(np.abs(cube.values - truth) <= half_widths)


def colour_error(values, truth):
    values, truth = (x[::20, ::20].reshape(-1, len(BANDS)).astype(float) for x in (values, truth))
    return SampleScores(api.Spectra(truth, BANDS, ("",) * len(truth)), values).mean["ciede2000_d65"]


def warned(cube, words):
    return any(words in warning for warning in cube.notes["warnings"])


@pytest.mark.parametrize("fitted_there", [False, True])
@pytest.mark.parametrize("shape", [(1, 1200, 1), (600, 1, 1)], ids=["across", "down"])
def test_light_that_falls_over_the_frame_is_corrected(shape, fitted_there, scene, studio, tmp_path):
    light = np.linspace(0.8, 0.64, max(shape)).reshape(shape)
    photo, model = (
        save_photo(tmp_path / "a.png", photograph(scene, exposure=light)),
        studio / "model",
    )
    if fitted_there:
        model = calibrate(photo, studio, tmp_path / "m").model
    cube = api.reconstruct(photo, model)
    for darkest in (np.s_[:, -100:], np.s_[-50:]):
        assert cube.values[darkest].mean() == pytest.approx(scene[darkest].mean(), rel=0.035)
    assert warned(cube, "the light falls by")


def test_even_light_draws_no_warning_and_the_interval_grows_away_from_the_chart(scene, studio):
    scene = scene.copy()
    scene[:20] = 0.4
    cube = api.reconstruct(photograph(scene), studio / "model")
    assert cube.notes["warnings"] == []
    assert (
        np.mean(cube.layers["uncertainty"][:20, -50:] / cube.layers["uncertainty"][:20, 380:430])
        > 1.05
    )


def test_eight_and_sixteen_bits_and_a_crop_agree_under_uneven_light(scene, studio):
    pixels = photograph(scene, exposure=np.linspace(0.8, 0.6, 1200)[None, :, None])
    whole, deep = (api.reconstruct(x, studio / "model") for x in (pixels, pixels * np.uint16(257)))
    part = api.reconstruct(pixels, studio / "model", crop=(900, 133, 200, 100))
    np.testing.assert_allclose(whole.values, deep.values, atol=0.01)
    np.testing.assert_allclose(part.values, whole.values[133:233, 900:1100], atol=0.01)


@pytest.mark.parametrize("measured", [True, False])
def test_another_lamp_is_corrected_by_all_of_a_charts_patches(measured, scene, studio, tmp_path):
    lamp = illuminant("D75").resample(BANDS).values[0]
    linear = scene @ response(load_camera("nikon_5100"), BANDS, lamp) * [0.6, 0.8, 0.85]
    model = studio / "model"
    if not measured:  # The chart in the frame is then known by its maker's colours alone.
        shot = api.Shot.of(studio / "second.jpg", studio / "second.csv")
        model = api.calibrate(api.Plan([shot]), tmp_path / "m", "prior").model
    pixels = np.round(255 * linear ** (1 / 2.2)).astype(np.uint8)
    ramp = {"ramp": simulated.CORNERS[[3, 2]].ravel(), "greys": list(classic().values[18:, 8])}
    by_all, by_greys = (api.reconstruct(pixels, model, **flags) for flags in ({}, ramp))
    errors = [colour_error(cube.values[OBJECT], scene[OBJECT]) for cube in (by_all, by_greys)]
    assert errors[0] < (0.6 if measured else 0.85) * errors[1]
    assert warned(by_all, "another lamp")
    assert warned(by_greys, "another lamp")


def test_a_cameras_saturation_setting_is_undone(studio, tmp_path):
    def vivid(scene):
        pixels = photograph(scene).astype(float)
        luma = pixels @ [[0.299], [0.587], [0.114]]
        return np.round(luma + 1.4 * (pixels - luma)).clip(0, 255).astype(np.uint8)

    model = calibrate(
        save_photo(tmp_path / "a.png", vivid(chart_scene(classic()))), studio, tmp_path / "m"
    ).model
    assert model.metadata.cameras["camera"]["tones"]["saturation"] == pytest.approx(
        1 / 1.4, abs=0.05
    )


def test_a_sensor_that_saturates_early_spoils_no_colour(studio, tmp_path):
    def shoot(name, scene, exposure):
        linear = exposure * simulated.linear_image(scene) * [1.0, 0.9, 0.5]
        noisy = linear * np.random.default_rng(0).normal(1, 0.01, linear.shape)
        return simulated.save_dng(tmp_path / name, np.minimum(noisy, 0.8), exposure / 10)

    truth, errors = chart_scene(classic()), {}
    for exposure in (0.8, 1.6):
        photo = shoot(f"{exposure}.dng", truth, exposure)
        fitted = calibrate(photo, studio, tmp_path / f"m{exposure}")
        cube = api.reconstruct(tmp_path / "0.8.dng", fitted.model, match=False)
        errors[exposure] = colour_error(cube.values, truth)
    assert "s18" in fitted.findings.clipped
    assert errors[1.6] < errors[0.8] + 0.3
    assert api.reconstruct(photo, fitted.model).layers["clipped"][430, 170]


def test_swapped_views_are_refused_and_the_registration_is_recorded(studio, tmp_path):
    other = save_photo(tmp_path / "b.png", photograph(chart_scene(classic()), "sigma_sdmerill"))
    model = calibrate({"a": studio / "chart.jpg", "b": other}, studio, tmp_path / "m").model
    a, b = (
        studio / "painting.jpg",
        save_photo(tmp_path / "p.png", photograph(painting(), "sigma_sdmerill")),
    )
    assert 0 < api.reconstruct({"a": a, "b": b}, model).notes["registration_error"]["b"] < 1
    with pytest.raises(InputError, match=r"swapped.*--view a=\S*painting.jpg --view b=\S*p.png"):
        api.reconstruct({"a": b, "b": a}, model)
    with pytest.raises(InputError, match="given for both a and b"):
        api.reconstruct({"a": a, "b": a}, model)


def test_a_flat_field_of_another_light_is_overruled_by_the_chart(scene, studio, tmp_path):
    pixels = photograph(scene, exposure=np.linspace(0.8, 0.55, 600)[:, None, None])
    photo = save_photo(tmp_path / "a.png", pixels)
    card = save_photo(tmp_path / "card.png", photograph(np.full_like(scene, 0.8)))
    model = calibrate(photo, studio, tmp_path / "m", flats={"camera": card}).model
    cube = api.reconstruct(photo, model)
    assert cube.values[-50:].mean() == pytest.approx(scene[-50:].mean(), rel=0.04)
    assert warned(cube, "the flat field may be of another light")


def test_a_photograph_is_never_under_another_lamp_than_itself(real_data, tmp_path):
    photo, reference = (
        real_data / "charts" / x for x in ("d5600_a_classic.jpg", "reference_classic.csv")
    )
    model = api.calibrate(api.Plan([api.Shot.of(photo, reference)]), tmp_path, "wiener").model
    cube = api.reconstruct(photo, model, scale=0.02)
    assert cube.notes["greys_matched"]
    assert not warned(cube, "another lamp")


def test_a_darker_file_without_exif_says_so_and_its_interval_holds(studio, tmp_path):
    pixels = photograph(painting(), exposure=0.6)
    tifffile.imwrite(tmp_path / "a.tif", pixels * np.uint16(257))
    api.reconstruct_to_files({tmp_path / "a.npy": tmp_path / "a.tif"}, studio / "model")
    notes = json.loads((tmp_path / "a.json").read_text())
    assert notes["label"].endswith("at an unchecked exposure")
    assert "exposure is unchecked" in notes["warnings"][0]
    as_if_checked = save_photo(tmp_path / "b.png", pixels, "One", 0.01)
    wide, narrow = (
        api.reconstruct(x, studio / "model") for x in (tmp_path / "a.tif", as_if_checked)
    )
    assert coverage(wide, painting()) > 0.9 > 0.8 > coverage(narrow, painting())


def test_spectra_beyond_the_visible_get_no_colour_errors_and_no_grey_readings(run, tmp_path):
    spectra, bands = simulated.library()[:40], BANDS + 300
    readings = dict(zip("RGB", simulated.linear_image(spectra).T, strict=True))
    table = write_table(tmp_path / "pairs.csv", spectra, readings, bands)
    status, out, _ = run("calibrate", table, "--out", "m", "--method", "wiener")
    assert (status, "RMSE" in out, "dE00" in out) == (0, True, False)
    assert "ΔE" not in (tmp_path / "m/report.html").read_text(encoding="utf-8")
    assert "ciede2000_d65" not in api.evaluate_calibration("m", table, allow_seen=True).to_json()
    with pytest.raises(InputError, match="blind to 16 bands, 700-1000 nm"):
        api.simulate(api.Spectra(spectra, bands, ("",) * 40))
    settings = {"repeats": "2", "methods": "polynomial", "analysis.criterion": "mse"}
    results = api.grid(api.load_config("configs/munsell.py", settings), "grid", table)
    assert not [column for column in results if "ciede" in column]
    assert api.report("grid").tables["best_colour"].empty


def test_a_cube_records_where_it_came_from(studio, tmp_path):
    photo, other = (
        studio / "painting.jpg",
        calibrate(studio / "chart.jpg", studio, tmp_path / "m").model,
    )
    api.reconstruct_to_files(
        {tmp_path / "a.npy": photo}, studio / "model", crop=(1, 2, 80, 60), scale=0.5
    )
    text = (tmp_path / "a.json").read_text()
    notes, digest = json.loads(text), hashlib.sha256(photo.read_bytes()).hexdigest()
    assert notes["source"] == [{"camera": "camera", "name": "painting.jpg", "sha256": digest}]
    assert notes["model"] == [{"name": "model", "sha256": api.load_model(studio / "model").sha256}]
    assert notes["model"][0]["sha256"] != other.sha256 == api.load_model(tmp_path / "m").sha256
    assert (notes["crop"], notes["scale"]) == ([1, 2, 80, 60], 0.5)
    assert notes["jaxspec_version"] == version("jaxspec")
    assert (
        0.3 < notes["expected_rmse"] / tifffile.imread(tmp_path / "a.uncertainty.tif").mean() < 0.7
    )
    assert str(studio) not in text


def test_each_cube_has_its_own_warnings(studio, tmp_path):
    pixels = photograph(painting()[:40, :40])
    images = {
        tmp_path / "a.npy": pixels,
        tmp_path / "b.npy": save_photo(tmp_path / "b.jpg", pixels, "One", 0.01),
    }
    api.reconstruct_to_files(images, studio / "model")
    counts = [len(json.loads(cube.with_suffix(".json").read_text())["warnings"]) for cube in images]
    assert counts == [1, 0]


@pytest.mark.parametrize("name", ["chart", "second"])
def test_evaluate_scores_what_reconstruct_delivers(name, studio, tmp_path):
    spectra = classic() if name == "chart" else simulated.other_chart()
    photo = save_photo(
        tmp_path / "a.png", photograph(chart_scene(spectra), exposure=0.65), "One", 0.01
    )
    plan = api.Plan([api.Shot.of(photo, studio / f"{name}.csv")])
    result, cube = (
        api.evaluate_calibration(studio / "model", plan),
        api.reconstruct(photo, studio / "model"),
    )
    # Only the calibration's own chart is known to it.
    assert result.matched == cube.notes["greys_matched"] == (name == "chart")
    areas = [np.s_[y - 9 : y + 9, x - 9 : x + 9] for x, y in simulated.CORNERS.astype(int)]
    delivered = np.array([np.median(cube.values[area], (0, 1)) for area in areas])
    widths = [np.median(cube.layers["uncertainty"][area]) for area in areas]
    assert rmse(result.scores.predicted[[0, 5, 23, 18]], delivered) < 0.003
    expected = np.outer(widths, cube.notes["interval_profile"])
    np.testing.assert_allclose(result.scores.half_widths[[0, 5, 23, 18]], expected, rtol=0.05)
