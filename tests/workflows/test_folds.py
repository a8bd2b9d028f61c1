import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxspec import api
from jaxspec.errors import InputError
from tests.builders import WAVELENGTHS, smooth_spectra, write_scenes

NAMED = {
    "near": ["scene_0_0", "scene_0_1", "scene_0_2"],
    "far": [f"scene_0_{i}" for i in (3, 4, 5)],
}


def config(variant="small", **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return api.load_config(f"configs/polynomial.py:{variant}", {"batch_size": 300, **changes})


def scenes_of(workdir):
    splits = json.loads((workdir / "model.json").read_text())["scenes"]
    return {split: set(scenes.values()) for split, scenes in splits.items()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("data") / "all", 6).parent


@pytest.fixture(scope="module")
def crossed(tmp_path_factory, data):
    workdir = tmp_path_factory.mktemp("runs") / "crossed"
    api.train(config(data__folds=NAMED), workdir, data)
    return workdir


def test_k_folds_hold_each_scene_out_once_whatever_the_splits(scene_folder, tmp_path):
    trained = api.train(config(data__folds=3), tmp_path, scene_folder)
    splits = [scenes_of(tmp_path / f"fold-{name}") for name in "012"]
    every = {path.stem for path in scene_folder.rglob("*.npy")}
    assert sorted(name for one in splits for name in one["test"]) == sorted(every)
    assert all(one["train"] | one["valid"] == every - one["test"] for one in splits)
    errors = [run.valid_mrae for run in trained.folds.values()]
    assert (trained.test_scenes, trained.valid_mrae) == (6, pytest.approx(np.mean(errors)))
    assert len(api.evaluate(tmp_path, scene_folder).model.items) == 6


def test_each_scene_is_scored_by_the_fold_that_held_it_out(crossed, data):
    expected = {}
    for fold, names in NAMED.items():
        for name in names:
            cube = api.read_cube(data / f"all/{name}.npy")
            guess = api.load_model(crossed / f"fold-{fold}").predict(api.simulate(cube)).spectra
            expected[f"all/{name}"] = np.mean(np.abs(guess - cube.values) / cube.values)
    result = api.evaluate(crossed, data)
    assert {item.name: item.mrae for item in result.model.items} == pytest.approx(expected, 1e-4)
    assert [len(one.items) for one in result.members.values()] == [3, 3]
    assert (len(result.baseline.items), result.seen) == (6, [])
    alone = api.evaluate(crossed / "fold-far", data)
    assert [item.name for item in alone.model.items] == [f"all/{name}" for name in NAMED["far"]]
    assert alone.baseline.items == result.baseline.items[3:]
    assert alone.notices == ["Without fold near of crossed."]


def test_new_scenes_get_the_mean_of_the_folds(crossed, tmp_path):
    cube = api.read_cube(write_scenes(tmp_path, 1, seed=9) / "scene_9_0.npy")
    guesses = [
        api.load_model(one).predict(api.simulate(cube)).spectra for one in crossed.glob("f*")
    ]
    expected = np.sqrt(np.mean((np.mean(guesses, 0) - cube.values) ** 2))
    assert api.evaluate(crossed, tmp_path).model.mean["rmse"] == pytest.approx(expected, 1e-4)


def test_a_report_pools_folds_and_then_seeds(crossed, data, tmp_path):
    api.train(config(data__folds=NAMED, seed=1), tmp_path / "second", data)
    api.train(config(data__folds=NAMED, data__fold="far", seed=2), tmp_path / "half", data)
    runs = [crossed, *(tmp_path / "second").iterdir(), tmp_path / "half"]
    written = api.report(runs, tmp_path / "page.html", data=data)
    table = written.tables["models"]
    each = [api.evaluate(one, data).model.mean["mrae"] for one in (crossed, tmp_path / "second")]
    together = api.evaluate([crossed, tmp_path / "second"], data).model.mean["mrae"]
    assert list(table.index) == ["polynomial", "polynomial+", "affine baseline"]
    assert (table.runs.iloc[0], table.folds.iloc[0]) == (2, 2)
    assert list(table.mrae[:2]) == pytest.approx([np.mean(each), together])
    assert f"Left out: {tmp_path / 'half'} lacks fold near." in written.notices


def test_folds_are_fine_tuned_fold_by_fold(crossed, data, tmp_path):
    api.train(config(data__folds=NAMED), tmp_path / "fair", data, init=crossed)
    assert api.evaluate(tmp_path / "fair", data).seen == []
    api.train(config(data__folds=NAMED), tmp_path / "leak", data, init=crossed / "fold-far")
    with pytest.raises(InputError, match="on 3 of the 6 scenes"):
        api.evaluate(tmp_path / "leak", data)


def test_folds_of_other_settings_or_another_division_are_not_mixed(crossed, data, tmp_path):
    copy = shutil.copytree(crossed, tmp_path / "copy")
    for other in (config(), config(data__folds=2)):
        with pytest.raises(InputError, match="fold-far holds a run that is no fold"):
            api.train(other, copy, data)
    with pytest.raises(InputError, match="--init is a model of"):
        api.train(config(), copy, data, overwrite=True, init=copy / "fold-far")
    changed = config(data__folds=NAMED, data__fold="far", network__degree=1)
    api.train(changed, copy, data, overwrite=True)
    with pytest.raises(InputError, match=r"differ in network\.degree"):
        api.evaluate(copy, data)
    (copy / "fold-far/notes.txt").write_text("mine")
    for other, runs in [(config(), ["copy"]), (config(data__folds=2), ["fold-0", "fold-1"])]:
        api.train(other, copy, data, overwrite=True)
        assert sorted(path.parent.name for path in copy.rglob("model.json")) == runs
    assert [path.name for path in (copy / "fold-far").iterdir()] == ["notes.txt"]


def test_an_unfinished_fold_is_named(crossed, data, tmp_path):
    path = shutil.copytree(crossed, tmp_path / "copy") / "fold-far/model.json"
    record = json.loads(path.read_text()) | {"steps": 9, "sha256": None}
    path.write_text(json.dumps(record))
    notices = api.evaluate(tmp_path / "copy", data).notices
    assert notices == [f"Unfinished: {path.parent} is at step 1 of 9."]


def test_a_report_names_the_run_that_has_seen_the_scenes(crossed, data, tmp_path):
    api.train(config(scoring__border=1), plain := tmp_path / "plain", data)
    with pytest.raises(InputError, match=f"the model {plain} trained or validated on 5 of the 6"):
        api.report([crossed, plain], tmp_path / "page.html", data=data)
    written = api.report([crossed, plain], tmp_path / "page.html", data=data, allow_seen=True)
    assert written.tables["models"].index[1] == "polynomial folds=none (has seen test scenes)"
    assert "has the scoring border=1" in written.notices[-1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data__folds": 1}, "2 or more"),
        ({"data__folds": 7}, "only 6 scenes"),
        ({"data__folds": {"../a": ["x"], "b": ["y"]}}, "without dots"),
        ({"data__folds": {"/a": ["x"], "b": ["y"]}}, "only letters"),
        ({"data__fold": "0"}, "would do nothing without"),
        ({"data__folds": 2, "data__fold": "2"}, "one of 0, 1"),
        ({"data__folds": NAMED | {"far": ["scene_0_3"]}}, "scene_0_4 is in no fold"),
        ({"data__folds": NAMED | {"more": ["scene_0_0"]}}, "scene_0_0 is listed 2 times"),
        ({"data__folds": NAMED | {"more": ["cat"]}}, "no scene cat"),
    ],
)
def test_a_faulty_division_is_refused(changes, cause, data, tmp_path):
    with pytest.raises(InputError, match=cause):
        api.train(config(**changes), tmp_path / "run", data)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("key", ["seed", "held_out"])
def test_a_split_setting_without_effect_is_refused(key, scene_folder, data, tmp_path):
    changed = config(**{f"data__{key}": {"seed": 3, "held_out": 0.3}[key]})
    with pytest.raises(InputError, match=f"data.{key} would do nothing"):
        api.train(changed, tmp_path / "refused", scene_folder)
    api.train(changed, tmp_path / "changed", data)
    api.train(config(), tmp_path / "usual", data)
    assert scenes_of(tmp_path / "changed") != scenes_of(tmp_path / "usual")
    with pytest.raises(InputError, match="on other data"):
        api.train(changed, tmp_path / "usual", data)


def test_choosing_on_the_test_scenes_is_labelled_everywhere(run, scene_folder):
    workdir, chosen = Path("run"), config("small+validate_on_test", scoring__border=1)
    trained = api.train(chosen, workdir, scene_folder)
    assert [len(names) for names in scenes_of(workdir).values()] == [4, 0, 2]
    result = api.evaluate(workdir, scene_folder)
    assert trained.valid_mrae == pytest.approx(result.model.mean["mrae"])
    assert "its test scenes chose" in run("evaluate", workdir, "--data", scene_folder)[1]
    written = api.report(workdir, data=scene_folder)
    assert written.tables["models"].index[0] == "polynomial (chosen on test)"
    assert "Not a fair test" in (written.tables_folder / "models.tex").read_text()
    api.train(config(), "tuned", scene_folder, init=workdir)
    with pytest.raises(InputError, match="no test scene"):
        api.evaluate("tuned", scene_folder)


def test_the_two_fold_protocol_scores_floats_clipped_inside_a_border(tmp_path, rng):
    protocol = config("small+cave_two_fold", batch_size=2000)
    folds = protocol.data.folds.to_dict()
    assert [len(set(names)) for names in folds.values()] == [16, 16]
    cubes = {
        name: 1.3 * smooth_spectra(rng, (32, 33)) for names in folds.values() for name in names
    }
    scenes = (api.SceneArrays(name, api.Cube(one, WAVELENGTHS)) for name, one in cubes.items())
    api.train(protocol, tmp_path, scenes)
    model = api.load_model(tmp_path / "fold-A")
    camera = model.preprocessing.camera_matrix
    np.testing.assert_allclose(camera.sum(0), 1)
    truth = cubes["balloons_ms"]
    guess = model.predict(truth @ camera).spectra
    assert guess.max() > 1
    expected = 255 * np.sqrt(np.mean((guess.clip(0, 1) - truth)[10:-10, 10:-10] ** 2))
    scored = api.evaluate(tmp_path, [api.Cube(truth, WAVELENGTHS)])
    assert scored.model.mean["rmse"] == pytest.approx(expected, 1e-4)
