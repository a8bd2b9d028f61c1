import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from jaxspec.capture.plan import Plan, Shot, read_plan
from jaxspec.errors import InputError
from jaxspec.models.store import load_model
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.reconstruct_table import reconstruct_table
from tests import photographs as simulated
from tests.builders import write_table
from tests.photographs import (
    chart_scene,
    classic,
    other_chart,
    painting,
    photograph,
    rmse,
    save_photo,
)


def plan(photo, reference, **more):
    return Plan([Shot.of(photo, reference)], **more)


def test_a_painting_is_recovered(studio):
    result = reconstruct(studio / "painting.jpg", studio / "model")
    assert rmse(result.values, painting()) < 0.035
    assert result.notes["interval"].endswith("rendered photograph with no greys and no flat field")
    assert "The error to expect on an object" in (studio / "model/report.html").read_text()


@pytest.mark.parametrize("method", ["auto", "polynomial", "pca"])
def test_a_saved_model_is_the_fitted_one(method, tmp_path, rng):
    spectra = simulated.library()[:40]
    readings = dict(zip("RGB", 255 * simulated.linear_image(spectra).T, strict=True))
    table = write_table(tmp_path / "pairs.csv", spectra, readings, simulated.BANDS)
    fitted, x = calibrate(table, tmp_path / "model", method).model, rng.random((20, 3))
    for saved, original in zip(
        load_model(tmp_path / "model").forward(x)[:3], fitted.forward(x)[:3], strict=True
    ):
        np.testing.assert_allclose(saved, original, rtol=1e-12)
    assert rmse(reconstruct_table(table, tmp_path / "model").values, spectra) < 0.05
    with pytest.raises(InputError, match="this very data"):
        evaluate_calibration(tmp_path / "model", table)
    fractions = write_table(tmp_path / "b.csv", spectra, {c: v / 255 for c, v in readings.items()})
    with pytest.raises(InputError, match="--full-scale"):
        reconstruct_table(fractions, tmp_path / "model")


def test_a_chart_in_the_frame_corrects_another_tone_curve(studio):
    scene, reference = chart_scene(other_chart()), studio / "second.csv"
    same, matched, plain = (
        rmse(reconstruct(photograph(scene, **taken), studio / "model", **flags).values, scene)
        for taken, flags in [
            ({}, {}),
            ({"exposure": 0.5, "gamma": 1.7}, {"reference": reference}),
            ({"exposure": 0.5, "gamma": 1.7}, {}),
        ]
    )
    assert matched == pytest.approx(same, rel=0.15)
    assert plain > 2 * matched


def test_a_second_chart_that_does_well_narrows_the_interval_part_of_the_way(studio, tmp_path):
    second = [Shot.of(studio / "second.jpg", studio / "second.csv")]
    source = plan(studio / "chart.jpg", studio / "chart.csv", checks=second)
    findings = calibrate(source, tmp_path / "m", "prior").findings
    needed = findings.checks["greys_not_matched"].covering_factor()
    assert needed < findings.widening["greys_not_matched"] < 1


def test_from_one_real_chart_to_another_the_interval_holds(real_data, tmp_path):
    folder = real_data / "charts"
    source = plan(folder / "d5600_sg.jpg", folder / "reference_sg.csv")
    fitted = calibrate(source, tmp_path / "m", "prior")
    panels = json.loads((folder / "corners.json").read_text())["d5600_spyder.jpg"]
    shots = [
        Shot.of(folder / "d5600_spyder.jpg", **one | {"reference": folder / one["reference"]})
        for one in panels
    ]
    mean = evaluate_calibration(fitted.model, Plan(shots)).scores.mean
    assert 0.86 < mean["coverage"] < 0.98
    assert fitted.findings.expected_rmse["greys_not_matched"] == pytest.approx(
        mean["rmse"], rel=0.25
    )


def test_a_second_chart_widens_the_interval(studio, tmp_path):
    pixels = photograph(chart_scene(other_chart()), exposure=0.45)
    photo = save_photo(tmp_path / "a.png", pixels, "One", 0.01)
    second = [Shot.of(photo, studio / "second.csv")]
    result = calibrate(
        plan(studio / "chart.jpg", studio / "chart.csv", checks=second), tmp_path / "m", "wiener"
    )
    assert result.findings.checks["greys_not_matched"].mean["coverage"] < 0.7
    widened = evaluate_calibration(tmp_path / "m", Plan(second))
    assert widened.scores.mean["coverage"] == pytest.approx(0.91, abs=0.02)
    assert "second chart" in reconstruct(painting()[:4, :4, :3], tmp_path / "m").notes["interval"]


def test_clipped_patches_are_fitted_and_named_but_not_scored(studio, tmp_path):
    photo = save_photo(tmp_path / "a.png", photograph(chart_scene(classic()), exposure=1.25))
    fitted = calibrate(plan(photo, studio / "chart.csv"), tmp_path / "m", "wiener")
    findings, readings = fitted.findings, fitted.model.metadata.cameras["camera"]["chart_readings"]
    np.testing.assert_allclose(readings[18], classic().values[18, 8], rtol=0.04)
    assert findings.clipped == ["s18"]
    assert len(findings.cross_validation["wiener"].truth.names) == 23
    assert reconstruct(photo, tmp_path / "m").layers["clipped"][430, [170, 260]].tolist() == [
        True,
        False,
    ]


def test_a_flat_field_removes_uneven_light(studio, tmp_path):
    light = np.linspace(0.35, 0.9, 800)[None, :, None]
    scenes = {
        "chart": chart_scene(classic()),
        "card": np.full_like(painting(), 0.9),
        "object": painting(),
    }
    chart, card, image = (
        save_photo(tmp_path / f"{n}.png", photograph(s, exposure=light)) for n, s in scenes.items()
    )
    errors = []
    for name, flats in {"with": {"camera": card}, "without": {}}.items():
        calibrate(plan(chart, studio / "chart.csv", flats=flats), tmp_path / name, "wiener")
        errors.append(rmse(reconstruct(image, tmp_path / name).values, painting()))
    assert errors[0] < 0.85 * errors[1]
    with pytest.raises(InputError, match="its flat field is 800x600"):
        reconstruct(np.zeros((5, 5, 3)), tmp_path / "with")


def test_raw_files_are_developed_alike_and_their_exposure_corrected(studio, tmp_path):
    def shoot(name, scene, seconds):
        return simulated.save_dng(
            tmp_path / name, 8 * seconds * simulated.linear_image(scene), seconds
        )

    calibrate(
        plan(shoot("chart.dng", chart_scene(classic()), 0.1), studio / "chart.csv"),
        tmp_path / "m",
        "wiener",
    )
    for seconds in (0.1, 0.025):
        cube = reconstruct(shoot("grey.dng", np.full((64, 64, 16), 0.3), seconds), tmp_path / "m")
        assert cube.values[8:-8, 8:-8, 3:].mean() == pytest.approx(0.3, abs=0.015)
    with pytest.raises(InputError, match="was RAW"):
        reconstruct(studio / "painting.jpg", tmp_path / "m")


@pytest.mark.parametrize(
    ("camera", "seconds", "message"), [("Two", 0.01, "from a Two"), ("One", 0.02, r"\+1.0 stops")]
)
def test_another_camera_or_exposure_is_refused(studio, tmp_path, camera, seconds, message):
    photo = save_photo(tmp_path / "a.jpg", photograph(painting()[:50, :50]), camera, seconds)
    with pytest.raises(InputError, match=message):
        reconstruct(photo, studio / "model")


def test_two_cameras_and_two_charts_from_a_toml_file(studio, tmp_path):
    folder, moved = (
        shutil.copytree(studio, tmp_path / "studio"),
        np.array([[0.95, 0.03, 20], [-0.03, 0.95, 25]]),
    )
    for name, scene in {
        "chart": chart_scene(classic()),
        "second": chart_scene(other_chart()),
        "painting": painting(),
    }.items():
        save_photo(
            folder / f"{name}_b.png",
            cv2.warpAffine(photograph(scene, "sigma_sdmerill"), moved, (800, 600)),
        )
    (folder / "capture.toml").write_text(f"""
        [[chart]]
        photo = {{ a = "chart.jpg", b = "chart_b.png" }}
        reference = "chart.csv"
        corners = {{ a = {simulated.CORNERS.ravel().tolist()} }}
        [[chart]]
        photo = {{ b = "second_b.png", a = "second.jpg" }}
        reference = "second.csv"
        layout = "4x6"
    """)
    calibrate(read_plan(folder / "capture.toml"), tmp_path / "m", "wiener")
    about = json.loads((tmp_path / "m/model.json").read_text())
    assert (list(about["cameras"]), len(about["data"])) == (["a", "b"], 4)
    views = {"a": folder / "painting.jpg", "b": folder / "painting_b.png"}
    result = reconstruct(views, tmp_path / "m")
    unregistered = reconstruct(views, tmp_path / "m", aligned=True)
    assert rmse(result.values, painting()) < 0.5 * rmse(unregistered.values, painting())
    with pytest.raises(InputError, match="one input from each of a, b"):
        reconstruct(folder / "painting.jpg", tmp_path / "m")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[chart]]\nphoto = 'a.jpg'", "'reference' is missing"),
        (
            "[[chart]]\nphoto = 'a.jpg'\nreference = 'a.csv'\nlayuot = '4x6'",
            "'layuot' is not one of",
        ),
        ("[chart]\nphoto = 'a.jpg'", "two brackets"),
        ("[[chart]]\nphoto = 'a.jpg'\nreference = 'a.csv'\ncorners = [1, 2]", "eight numbers"),
        ("chart = ", "capture.toml"),
    ],
)
def test_mistakes_in_a_toml_file(text, message, tmp_path):
    (tmp_path / "capture.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_plan(tmp_path / "capture.toml")


def test_a_refusal_draws_what_was_tried_and_writes_no_model(studio, tmp_path):
    with pytest.raises(InputError, match=r"m-refused-1\.jpg shows"):
        calibrate(plan(studio / "chart.jpg", studio / "second.csv"), tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == ["m-refused-1.jpg"]


def test_overwriting_needs_asking_and_spares_other_files(studio, tmp_path):
    folder, source = (
        shutil.copytree(studio / "model", tmp_path / "m"),
        plan(studio / "chart.jpg", studio / "chart.csv"),
    )
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        calibrate(source, folder, "pca")
    calibrate(source, folder, "pca", overwrite=True)
    assert (load_model(folder).metadata.method, (folder / "notes.txt").read_text()) == (
        "pca",
        "mine",
    )


@pytest.mark.parametrize("spoil", [0.4, np.linspace(0.3, 1, 16)], ids=["shaded", "covered"])
def test_spoilt_greys_are_not_used(studio, spoil):
    scene = chart_scene(classic())
    clean = reconstruct(photograph(scene), studio / "model")
    scene[385:, : 400 if np.ndim(spoil) == 0 else 215] *= spoil
    spoilt = reconstruct(photograph(scene), studio / "model")
    assert (clean.notes["greys_matched"], spoilt.notes["greys_matched"]) == (True, False)
    assert rmse(spoilt.values[:380], clean.values[:380]) < 0.01


def test_the_fitted_chart_is_no_check(studio, tmp_path):
    again = save_photo(tmp_path / "a.png", photograph(chart_scene(classic())))
    source = plan(studio / "chart.jpg", studio / "chart.csv")
    with pytest.raises(InputError, match="another chart"):
        calibrate(replace(source, checks=[Shot.of(again, studio / "chart.csv")]), tmp_path / "m")
    assert evaluate_calibration(studio / "model", plan(again, studio / "chart.csv")).same_chart
    assert not evaluate_calibration(
        studio / "model", plan(studio / "second.jpg", studio / "second.csv")
    ).same_chart


def test_misplaced_rows_are_sorted_by_name_or_else_named(studio, tmp_path):
    header, *rows = (studio / "chart.csv").read_text().splitlines()
    named = [f"{'ABCD'[n // 6]}{n % 6 + 1},{row.partition(',')[2]}" for n, row in enumerate(rows)]
    outliers = []
    for lines in (named, [f"patch {row}" for row in rows]):
        lines[1], lines[5] = lines[5], lines[1]
        (tmp_path / "a.csv").write_text("\n".join([header, *lines]))
        source = plan(studio / "chart.jpg", tmp_path / "a.csv")
        findings = calibrate(source, tmp_path / "m", "wiener", overwrite=True).findings
        outliers.append(set(findings.cross_validation["wiener"].outliers()))
    assert outliers == [set(), {"patch s1", "patch s5"}]
