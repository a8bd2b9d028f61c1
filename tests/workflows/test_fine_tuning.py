import json
import logging
import shutil

import numpy as np
import pytest

from jaxspec import api
from jaxspec.runs.checkpoints import named_arrays
from tests.builders import TINY, write_scenes

FROZEN = {"steps": 1, "optimizer.learning_rate": 1e-30}
SIX = {"data.rgb.camera": "nikon_5100+canon_5d_mark_ii"}


def mlp(**changes):
    settings = {"steps": 20, "batch_size": 64, "network.channels": 8, "validate_every": 10}
    return api.load_config("configs/mlp.py", settings | changes)


@pytest.fixture(scope="module")
def first(tmp_path_factory, scene_folder):
    workdir = tmp_path_factory.mktemp("first")
    api.train(mlp(), workdir, scene_folder)
    return workdir


def test_layers_that_fit_are_copied_and_the_others_named(
    first, scene_folder, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("jaxspec"), "propagate", True)
    source = api.load_model(first)
    with caplog.at_level(logging.INFO, "jaxspec"):
        api.train(mlp(**FROZEN, **SIX), tmp_path, scene_folder, init=source)
    assert "start afresh: hidden.0 (1x1x4x8 there, 1x1x7x8 here)" in caplog.text
    old, new = (named_arrays(model.trees()) for model in (source, api.load_model(tmp_path)))
    changed = [name for name in old if not np.array_equal(old[name], new[name])]
    assert changed == ["weights.body.hidden.0.bias", "weights.body.hidden.0.kernel"]


def test_the_first_models_scenes_are_remembered_for_good(first, scene_folder, tmp_path):
    other = write_scenes(tmp_path / "other", 4, seed=7)
    api.train(mlp(), tmp_path / "second", other, init=first)
    api.train(mlp(steps=30), tmp_path / "second", other)
    api.train(mlp(), tmp_path / "third", other, init=tmp_path / "second")
    for run in ("second", "third"):
        with pytest.raises(api.InputError, match="trained or validated on all"):
            api.evaluate(tmp_path / run, scene_folder / "train")
    with pytest.raises(api.InputError, match="started from other weights"):
        api.train(mlp(), tmp_path / "third", other, init=first)


def test_its_scenes_are_known_at_other_bands_and_under_other_names(first, scene_folder, tmp_path):
    def narrower(folder):
        cubes = map(api.read_cube, sorted(folder.glob("*.npy")))
        return [api.Cube(cube.values[..., 2:], cube.wavelengths[2:]) for cube in cubes]

    api.train(mlp(), tmp_path / "run", narrower(write_scenes(tmp_path / "new", 4, 7)), init=first)
    assert api.evaluate(tmp_path / "run", narrower(scene_folder / "test")).seen == []
    with pytest.raises(api.InputError, match="trained or validated on all"):
        api.evaluate(tmp_path / "run", narrower(scene_folder / "train"))


def test_what_cannot_be_fine_tuned_is_refused(first, fitted, scene_folder, tmp_path):
    drnda = api.load_config("configs/drnda.py:small", TINY)
    with pytest.raises(api.InputError, match=r"no layer of .* fits"):
        api.train(drnda, tmp_path, scene_folder, init=fitted)
    with pytest.raises(api.InputError, match="workdir itself"):
        api.train(mlp(), first, scene_folder, overwrite=True, init=first)
    assert api.load_model(first).run.latest == 20


def test_a_finished_run_takes_more_steps_and_is_not_pooled(first, scene_folder, tmp_path):
    longer = shutil.copytree(first, tmp_path / "longer")
    before = (longer / "metrics.jsonl").read_text()
    api.train(mlp(steps=40), longer, scene_folder)
    after = (longer / "metrics.jsonl").read_text()
    assert after.startswith(before)
    assert json.loads(after.splitlines()[-1])["step"] == 40
    with pytest.raises(api.InputError, match="steps was 40 and is now 20"):
        api.train(mlp(), longer, scene_folder)
    api.train(mlp(steps=40, seed=1), tmp_path / "unbroken", scene_folder)
    api.train(mlp(steps=40, seed=2), tmp_path / "tuned", scene_folder, init=first)
    runs = [longer, tmp_path / "unbroken", tmp_path / "tuned"]
    assert list(api.report(runs, data=scene_folder).tables["models"].runs[:-1]) == [1, 1, 1]
