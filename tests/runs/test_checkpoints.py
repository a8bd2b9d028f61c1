import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec import api
from jaxspec.errors import DivergedError, InputError
from jaxspec.runs import checkpoints
from jaxspec.runs.checkpoints import Checkpoints, load_arrays, save_arrays
from tests.builders import TINY

pytestmark = pytest.mark.core


def trees(step):
    return {"weights": {"w": jnp.full(2, step)}}


def flip_a_byte(folder, rng):
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    content = bytearray((file := files[rng.integers(len(files))]).read_bytes())
    content[rng.integers(len(content))] ^= 1 << rng.integers(7)
    file.write_bytes(content)


@pytest.mark.parametrize("name", ["plain", "Project [2026]", "a|b\\c %41*?"])
def test_the_best_and_the_two_latest_are_kept_under_any_path(name, tmp_path):
    for step, error in enumerate([0.5, 0.2, None, 0.3, None], 1):
        Checkpoints(tmp_path / name).save(step, trees(step), error)
    saved = Checkpoints(tmp_path / name)
    with pytest.raises(DivergedError):
        saved.save(6, trees(6), float("nan"))
    assert (saved.best(), saved.latest()) == ((2, 0.2), 5)
    assert saved.load(2, trees(0))["weights"]["w"].tolist() == [2, 2]
    assert sorted(path.name for path in (tmp_path / name / "checkpoints").iterdir()) == [
        "2",
        "4",
        "5",
    ]
    save_arrays(tmp_path / name / "arrays", {"a": np.arange(3)})
    assert load_arrays(tmp_path / name / "arrays")["a"].tolist() == [0, 1, 2]


def test_a_checkpoint_that_cannot_be_read_back_displaces_none(tmp_path, monkeypatch):
    for step in (1, 2):
        Checkpoints(tmp_path).save(step, trees(step), None)
    monkeypatch.setattr(checkpoints.ocp, "load_checkpointables", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Checkpoints(tmp_path).save(3, trees(3), 0.1)
    assert Checkpoints(tmp_path).sound_steps() == [1, 2]


def test_any_changed_byte_is_noticed(tmp_path, rng):
    Checkpoints(tmp_path / "run").save(1, trees(1), 0.25)
    save_arrays(tmp_path / "run/arrays", {"a": np.arange(3)})
    for trial in range(40):
        copy = shutil.copytree(tmp_path / "run", tmp_path / str(trial))
        flip_a_byte(copy / "checkpoints/1", rng)
        flip_a_byte(copy / "arrays", rng)
        with pytest.raises(InputError, match="every checkpoint"):
            Checkpoints(copy).sound_steps()
        with pytest.raises(InputError, match="damaged"):
            load_arrays(copy / "arrays")


def test_a_changed_number_in_a_models_metadata_is_noticed(studio, tmp_path):
    file = shutil.copytree(studio / "model", tmp_path / "m") / "model.json"
    file.write_text(file.read_text().replace('"full_scale": 255', '"full_scale": 155'))
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        api.load_model(file.parent)


def test_a_run_resumes_from_before_a_damaged_checkpoint(scene_folder, tmp_path, rng, caplog):
    workdir, steps = tmp_path / "Project [2026]/run", int(TINY["steps"])
    config = api.load_config("configs/drnda.py:small", TINY | {"validate_every": str(steps // 2)})
    api.train(config, workdir, scene_folder)
    last, saved = workdir / f"checkpoints/{steps}", Checkpoints(workdir)
    before = saved.load(steps, like := saved.stored(steps, ["weights"]))
    flip_a_byte(last / "weights", rng)
    with pytest.raises(InputError, match="damaged"):
        saved.load(steps, like)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints.logger, "handlers", [caplog.handler])
        api.train(config, workdir, scene_folder)
    assert f"step {steps} is damaged" in caplog.text
    after = checkpoints.named_arrays(saved.load(steps, like))
    for name, array in checkpoints.named_arrays(before).items():
        np.testing.assert_array_equal(after[name], array)


def test_without_checksums_an_unreadable_checkpoint_is_not_sound(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format_1/network", tmp_path / "a")
    saved = Checkpoints(folder)
    assert saved.sound_steps() == saved.steps() != []
    shutil.copytree(folder / f"checkpoints/{saved.latest()}", folder / "checkpoints/999")
    (folder / "checkpoints/999/weights/manifest.ocdbt").write_bytes(b"")
    assert saved.sound_steps() == saved.steps()[:-1]
