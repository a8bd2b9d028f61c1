"""Which array of a file is a scene, and true values too small to divide by."""

import h5py
import numpy as np
import pytest

from jaxspec import api
from jaxspec.errors import InputError
from jaxspec.evaluation.scenes import Scoring, validation_errors
from jaxspec.workflows.scene_data import training_splits
from tests.builders import smooth_spectra

SPLITS = ("train", "valid", "test")


def config(**data):
    changes = {f"data.{key}": value for key, value in data.items()}
    return api.load_config("configs/polynomial.py", {"batch_size": "200", **changes})


def write(root, rng, tiny=None):
    """Write an HDF5 file of two arrays for each split, and return the validation scene's truth."""
    cubes = {split: smooth_spectra(rng, (12, 12)).astype("f4") for split in SPLITS}
    for split, cube in cubes.items():
        if tiny and split != "train":
            cube[3, 4, :4] = tiny
        (root / split).mkdir(parents=True)
        with h5py.File(root / split / f"{split}.h5", "w") as file:
            file.update(half=cube / 2, truth=cube, bands=np.linspace(400, 700, cube.shape[2]))
    return cubes["valid"]


def test_the_variable_chooses_each_scenes_array(tmp_path, rng):
    truth = write(tmp_path, rng)
    with pytest.raises(InputError, match=r"set --config\.data\.variable to one of half"):
        training_splits(config().data.to_dict(), tmp_path, None)
    for name, expected in {"truth": truth, "half": truth / 2}.items():
        [scene] = training_splits(config(variable=name).data.to_dict(), tmp_path, None)["valid"]
        np.testing.assert_array_equal(scene.open()[1].values, expected)


def test_a_run_resumes_if_the_values_are_the_same_however_they_are_read(tmp_path, rng):
    write(tmp_path / "scenes", rng)
    folders = tmp_path / "run", tmp_path / "scenes"
    first = api.train(config(variable="truth"), *folders)
    assert api.train(config(variable="/truth", white="1.0"), *folders) == first
    with pytest.raises(InputError, match="on other data"):
        api.train(config(variable="half"), *folders)


@pytest.mark.parametrize("tiny", [1e-8, 1e-4])
def test_values_near_zero_are_counted_and_cannot_swamp_validation(run, tiny, tmp_path, rng):
    truth = write(tmp_path / "scenes", rng, tiny)
    flags = "--config.batch_size=200", "--config.data.variable=truth", "--workdir", "run"
    said = run("train", "--config", "configs/polynomial.py", "--data", "scenes", *flags)[1]
    assert "leaves out 4 true values" in said
    model = api.load_model("run")
    [scene] = training_splits(config(variable="truth").data.to_dict(), "scenes", None)["valid"]
    image = np.floor(255 * scene.open()[0]).astype("u1")
    relative = np.abs(np.asarray(model.predict(image).spectra) - truth) / truth
    ordinary = relative[truth > 2 * tiny].mean()
    assert validation_errors(model, [scene], Scoring()) == [pytest.approx(ordinary, rel=1e-4)]
    assert f"best: step 1, validation MRAE {ordinary:.4f}" in said
    published = api.evaluate("run", "scenes/valid", allow_seen=True).model.mean["mrae"]
    assert published == pytest.approx(relative.mean(), rel=1e-4)
    assert "divides by 4 true values" in run("evaluate", "run", "--data", "scenes")[1]
    other = run("evaluate", "run", "--data", "scenes", "--config.data.variable=none")
    assert "no cube called none" in other[2]
