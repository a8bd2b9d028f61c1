import json
import shutil

import numpy as np
import pytest

from jaxspec.errors import InputError
from jaxspec.evaluation import metrics
from jaxspec.models import tiling
from jaxspec.models.pixel_fits import AffineBaseline
from jaxspec.models.store import load_model
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Cube
from jaxspec.workflows.evaluate import evaluate
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.simulate import Simulation, simulate
from jaxspec.workflows.train import train
from tests.builders import WAVELENGTHS, write_scenes


def names(evaluation):
    return [item.name for item in evaluation.model.items]


@pytest.mark.core
def test_the_scores_are_those_of_the_reconstructed_test_scenes(trained, scene_folder):
    result = evaluate(trained, scene_folder)
    assert names(result) == ["scene_2_0", "scene_2_1"]
    errors = []
    for name in names(result):
        truth = np.load(scene_folder / "test" / f"{name}.npy")
        cube = reconstruct(simulate(Cube(truth, WAVELENGTHS)), trained, "native")
        errors.append(np.mean(np.abs(cube.values - truth) / truth))
    assert result.model.mean["mrae"] == pytest.approx(np.mean(errors), rel=1e-5)


def test_a_loaded_model_repeats_its_validation_score(trained, scene_folder):
    lines = map(json.loads, (trained / "metrics.jsonl").read_text().splitlines())
    best = min(line["valid_mrae"] for line in lines if "valid_mrae" in line)
    result = evaluate(trained, scene_folder / "valid", allow_seen=True)
    assert result.model.mean["mrae"] == pytest.approx(best, rel=1e-5)
    assert result.seen == ["scene_1_0"]


def test_seen_scenes_are_known_under_any_name_and_in_another_form(trained, scene_folder, tmp_path):
    shutil.copy(scene_folder / "train/scene_0_0.json", tmp_path / "renamed.json")
    mirrored = np.load(scene_folder / "train/scene_0_0.npy")[:, ::-1]
    np.save(tmp_path / "renamed.npy", np.round(40000 * mirrored).astype(np.uint16))
    with pytest.raises(InputError, match=r"renamed.*--allow-seen"):
        evaluate(trained, tmp_path)


def test_a_flat_folder_gives_the_scenes_that_were_set_aside(trained, scene_folder, tmp_path):
    for path in scene_folder.glob("*/*"):
        shutil.copy(path, tmp_path)
    assert names(evaluate(trained, tmp_path)) == ["scene_2_0", "scene_2_1"]


def test_other_bands_are_refused(trained, tmp_path):
    write_scenes(tmp_path, 1, seed=5)
    (tmp_path / "scene_5_0.json").write_text(json.dumps({"wavelengths": list(WAVELENGTHS + 5)}))
    with pytest.raises(InputError, match="other bands"):
        evaluate(trained, tmp_path)


def test_the_baseline_is_a_relative_least_squares_fit(rng):
    rgb, truth = rng.random((50, 3)), 0.01 + rng.random((50, 7))
    matrix = AffineBaseline.fit(rgb, truth, floor=1e-3)
    terms = np.column_stack([np.ones(50), rgb])
    expected = [np.linalg.lstsq(terms / band[:, None], np.ones(50))[0] for band in truth.T]
    np.testing.assert_allclose(matrix, np.transpose(expected), atol=1e-10)


@pytest.mark.parametrize(
    ("lost", "message"),
    [("model.json", "not a model folder"), ("checkpoints", "no checkpoint"), ("d", "damaged")],
)
def test_an_incomplete_model_folder(lost, message, trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match=message):
        load_model(copy)


def mrae_by_hand(scene_folder, predict, gain=1.0, inside=np.s_[:], **exposure):
    errors = []
    for path in sorted(scene_folder.glob("test/*.npy")):
        truth = gain * np.load(path)
        cube = predict(simulate(Cube(truth, WAVELENGTHS), Simulation(**exposure)))
        errors.append(np.mean((np.abs(cube - truth) / truth)[inside, inside]))
    return pytest.approx(np.mean(errors), rel=1e-4)


def predictor(model, **options):
    return lambda image: reconstruct(image, model, "native", **options).values


def test_an_ensemble_of_different_kinds_is_the_mean_of_their_cubes(trained, fitted, scene_folder):
    one, other = predictor(trained), predictor(fitted)
    result = evaluate([trained, fitted], scene_folder)
    together = result.model.mean["mrae"]
    assert together == mrae_by_hand(scene_folder, lambda x: (one(x) + other(x)) / 2)
    assert together == mrae_by_hand(scene_folder, predictor([trained, fitted]))
    assert result.members[str(fitted)].mean["mrae"] == mrae_by_hand(scene_folder, other)
    assert set(result.to_json()["members"]) == {str(trained), str(fitted)}


def test_the_flip_and_the_border(trained, scene_folder):
    plain, inside = predictor(trained), np.s_[1:-1]
    score = evaluate(trained, scene_folder, flip=True, border=1).model.mean["mrae"]
    for flipped in (lambda x: (plain(x) + plain(x[::-1])[::-1]) / 2, predictor(trained, flip=True)):
        assert score == mrae_by_hand(scene_folder, flipped, inside=inside)
    with pytest.raises(InputError, match="border of 128"):
        evaluate(trained, scene_folder, border=128)


def test_robustness_changes_one_thing_at_a_time(fitted, scene_folder):
    result = evaluate(fitted, scene_folder, robustness=True, other_camera="nikon_5100")
    same, half, double, noise, jpeg, camera = (
        one.mean["mrae"] for one in result.robustness.values()
    )
    predict = predictor(fitted)
    assert same == result.model.mean["mrae"]
    assert half == mrae_by_hand(scene_folder, predict, 0.5)
    assert double == mrae_by_hand(scene_folder, predict, 2.0)
    assert noise == mrae_by_hand(scene_folder, predict, noise=0.01)
    assert jpeg == mrae_by_hand(scene_folder, predict, jpeg=50)
    assert camera == mrae_by_hand(scene_folder, predict, camera="nikon_5100")


def test_models_of_different_cameras_are_not_averaged(fitted, scene_folder, tmp_path):
    settings = {"batch_size": "500", "data.rgb.camera": "nikon_5100"}
    train(load_config("configs/polynomial.py", settings), tmp_path, scene_folder)
    with pytest.raises(InputError, match="different cameras"):
        evaluate([fitted, tmp_path], scene_folder)
    expected = mrae_by_hand(scene_folder, predictor(tmp_path), camera="nikon_5100")
    assert evaluate(tmp_path, scene_folder).model.mean["mrae"] == expected


def test_settings_left_unset_are_those_of_training(scene_folder, tmp_path):
    config = load_config("configs/polynomial.py", {"batch_size": "500", "data.white": "2"})
    train(config, tmp_path, scene_folder)
    unset, same, other = (
        evaluate(tmp_path, scene_folder, white=white, wavelengths=None).model.mean
        for white in (None, 2.0, 1.0)
    )
    assert unset == same != other


def test_a_large_scene_is_validated_and_scored_in_tiles(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "MAX_PIXELS", 1000)
    monkeypatch.setattr(tiling, "_DEFAULT_TILE", 32)
    monkeypatch.setattr(metrics, "_BLOCK", 1000)
    write_scenes(tmp_path / "test", 1, seed=8, size=(40, 50))
    result = evaluate(trained, tmp_path)
    assert (result.tiled, "1 in tiles of 32" in result.summary) == ({"scene_8_0": 32}, True)
    assert result.model.mean["mrae"] == mrae_by_hand(tmp_path, predictor(trained, tile=32))
