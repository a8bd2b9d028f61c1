import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from jaxspec import api
from jaxspec.errors import InputError
from tests.builders import write_scenes


def save_guesses(folder, truth, change=lambda values: 1.1 * values, ending=""):
    folder.mkdir()
    for path in truth.glob("*.npy"):
        savemat(folder / f"{path.stem}{ending}.mat", {"cube": change(np.load(path))})
    return folder


def test_written_cubes_score_as_their_model_does(run, fitted, scene_folder):
    run("simulate", scene_folder / "test", "--out", "rgb")
    run("reconstruct", "rgb", "--model", fitted, "--encoding", "native", "--out", "cubes")
    flags = "--data", scene_folder, "--border", "1", "--rmse-scale", "255", "--json"
    assert run("score", "cubes", *flags, "saved.json")[0] == 0
    run("evaluate", fitted, *flags, "model.json.json")
    saved, own = (json.loads(Path(f"{name}.json").read_text()) for name in ("saved", "model.json"))
    for ours, theirs in zip(saved["items"], own["items"], strict=True):
        assert ours.pop("name") == theirs.pop("name")
        assert ours == pytest.approx(theirs, 1e-5)
    table = api.report([fitted, "cubes"], "page.html", data=scene_folder).tables["models"]
    assert table.mrae["cubes (saved cubes)"] == pytest.approx(table.mrae["polynomial"], 1e-5)


def test_cubes_are_found_by_their_scenes_names_and_scored_as_they_are(scene_folder, tmp_path):
    counts = save_guesses(tmp_path / "counts", scene_folder / "test", lambda x: 4500 * x, "_clean")
    with pytest.raises(InputError, match="--white"):
        api.score(counts, scene_folder)
    assert api.score(counts, scene_folder, white=4095).model.mean["mrae"] == pytest.approx(
        4500 / 4095 - 1, 1e-4
    )
    low = save_guesses(tmp_path / "low", scene_folder / "test", lambda x: x - 0.5)
    assert api.score(low, scene_folder).model.mean["rmse"] == pytest.approx(0.5)
    truths = [np.load(path) for path in sorted((scene_folder / "test").glob("*.npy"))]
    expected = np.mean([np.sqrt(np.mean(np.minimum(one, 0.5) ** 2)) for one in truths])
    assert api.score(low, scene_folder, clip=1).model.mean["rmse"] == pytest.approx(expected)


def test_a_test_split_must_be_whole_and_other_subsets_are_stated(scene_folder, tmp_path):
    guesses = save_guesses(tmp_path / "guesses", scene_folder / "test")
    (guesses / "scene_2_0.mat").rename(guesses / "stray.mat")
    with pytest.raises(InputError, match="no cube for scene_2_0"):
        api.score(guesses, scene_folder)
    result = api.score(guesses, scene_folder / "test")
    assert [item.name for item in result.model.items] == ["scene_2_1"]
    assert "stray.mat" in result.notices[0]
    assert "Only 1 of the 2" in result.notices[1]
    with pytest.raises(InputError, match="is named for a scene"):
        api.score(guesses, scene_folder / "train")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: x.swapaxes(0, 1), "is transposed"),
        (lambda x: x[1:], "is 16x15"),
        (lambda x: x[..., 1:], "bands|wavelengths"),
        (lambda x: np.where(x > 0.8, np.nan, x), "NaN"),
    ],
)
def test_a_cube_that_does_not_line_up_is_refused(change, cause, tmp_path):
    truth = write_scenes(tmp_path / "truth", 1, size=(16, 16))
    with pytest.raises(InputError, match=cause):
        api.score(save_guesses(tmp_path / "guesses", truth, change), truth)


def test_a_batch_of_one_with_its_bands_first_is_a_cube(scene_folder, tmp_path):
    truth = scene_folder / "valid/scene_1_0.npy"
    np.save(tmp_path / "output.npy", 1.2 * np.load(truth).transpose(2, 0, 1)[None])
    assert api.score(tmp_path / "output.npy", truth).model.mean["mrae"] == pytest.approx(0.2)


def test_two_cubes_for_one_scene_are_refused(scene_folder, tmp_path):
    guesses = save_guesses(tmp_path / "guesses", scene_folder / "test")
    shutil.copy(guesses / "scene_2_0.mat", guesses / "scene_2_0_rgb.mat")
    with pytest.raises(InputError, match="both named for scene_2_0"):
        api.score(guesses, scene_folder)
