"""A user's networks, losses and other parts, through the commands."""

import json
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from jaxspec import api, registry
from jaxspec.datasets.patches import PatchSampler
from jaxspec.runs.records import read_record
from jaxspec.runs.user_code import import_code
from tests.builders import WAVELENGTHS, flags, smooth_spectra, write_scenes, write_table

EXAMPLE = Path(__file__).parents[2] / "examples/my_network.py"
SHORT = {"steps": 6, "validate_every": 3, "batch_size": 2, "patch_size": 8, "log_every": 1}


def example(**changes):
    return api.load_config(EXAMPLE, SHORT | changes)


def losses(workdir):
    return [json.loads(x)["loss"] for x in (workdir / "metrics.jsonl").read_text().splitlines()]


def arrays(workdir):
    return jax.tree.leaves(api.load_model(workdir).trees())


def forget(name, kind=registry.NETWORKS):
    del kind._entries[name]


@pytest.mark.core
def test_every_command_gives_what_a_direct_call_gives(scene_folder, tmp_path, rng):
    api.train(example(), tmp_path, scene_folder)
    model = api.load_model(tmp_path)
    assert type(model.network).__name__ == "Mine"
    assert np.abs(model.network.norm.mean[...]).max() > 0.1
    # Large enough that a built-in network's rows would be sharded between the two devices.
    image = rng.integers(256, size=(260, 140, 3), dtype=np.uint8)
    direct = model.network((image[None] + 0.5) / 255)[0]
    np.testing.assert_allclose(model.predict(image).spectra, direct, atol=1e-5)
    np.testing.assert_allclose(api.reconstruct(image, tmp_path, "native").values, direct, atol=1e-5)
    truth = np.load(scene_folder / "test/scene_2_0.npy")
    seen = model.network((api.simulate(api.Cube(truth, WAVELENGTHS))[None] + 0.5) / 255)[0]
    expected = np.mean(np.abs(seen - truth) / truth)
    assert api.evaluate(model, scene_folder).model.items[0].mrae == pytest.approx(expected, 1e-5)


@pytest.mark.core
@pytest.mark.parametrize("microbatch", [{}, {"microbatch": 2}])
def test_batchnorm_and_dropout_depend_neither_on_devices_nor_on_resuming(
    microbatch, tmp_path, monkeypatch
):
    data = write_scenes(tmp_path / "scenes", 4, size=(64, 64))
    # Adam would magnify the rounding in the gradient of a bias that BatchNorm cancels.
    config = example(batch_size=4, patch_size=64, **{"optimizer.eps": 1e-3}, **microbatch)
    api.train(config, tmp_path / "two", data)

    def unplugged(sampler, step, batch=PatchSampler.batch):
        if step == 3:
            raise KeyboardInterrupt
        return batch(sampler, step)

    with monkeypatch.context() as patch:
        patch.setattr(PatchSampler, "batch", unplugged)
        with pytest.raises(KeyboardInterrupt):
            api.train(config, tmp_path / "one", data)
    monkeypatch.setattr(jax, "local_device_count", lambda: 1)
    api.train(config, tmp_path / "one", data)
    assert losses(tmp_path / "one") == pytest.approx(losses(tmp_path / "two"), rel=1e-4)
    for one, two in zip(arrays(tmp_path / "one"), arrays(tmp_path / "two"), strict=True):
        np.testing.assert_allclose(one, two, atol=1e-4)
    with pytest.raises(api.InputError, match="microbatch"):
        api.train(example(batch_size=4, patch_size=64, microbatch=1), tmp_path / "one", data)


def test_dropout_draws_new_masks_at_every_step(scene_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(PatchSampler, "batch", lambda s, _, batch=PatchSampler.batch: batch(s, 0))
    api.train(example(**{"optimizer.learning_rate": 1e-30}), tmp_path, scene_folder)
    assert len(set(losses(tmp_path))) == SHORT["steps"]


def test_missing_or_changed_code_is_named(run, scene_folder, tmp_path):
    shutil.copy(EXAMPLE, own := tmp_path / "own_code.py")
    api.train(api.load_config(own, SHORT), "run", scene_folder)
    forget("mine")
    command = "evaluate", "run", "--data", scene_folder
    assert "network 'mine', which is not registered; pass --import own_code.py" in run(*command)[2]
    for name in ("own_code.py", "own_code"):
        assert run(*command, "--import", name)[0] == 0
    edits = {
        ("bands, (3, 3)", "bands, (5, 5)"): "last.kernel was (3, 3, 32, 7), and is (5, 5, 32, 7)",
        ("bands, (3, 3)", "bands, (3, 3), use_bias=False"): "last.bias was (7,), and is absent",
        ("nnx.gelu", "nnx.tanh"): "the same weights give other spectra",
    }
    resume = "train", "--config", own, "--data", scene_folder, *flags(SHORT | {"steps": 7})
    for edit, message in edits.items():
        own.write_text(EXAMPLE.read_text().replace(*edit))
        assert message in run(*command, "--import", own)[2]
        assert message in run(*resume, "--workdir", "run")[2]
    assert run(*resume, "--workdir", "tuned", "--init", "run")[0] == 0
    own.write_text(EXAMPLE.read_text().replace("int = 32", "int = 32, unused: bool = False"))
    assert run(*resume, "--workdir", "run")[0] == 0


def test_a_slip_is_found_before_the_old_run_is_discarded(run, fitted, scene_folder):
    shutil.copytree(fitted, "run")
    Path("slip.py").write_text(EXAMPLE.read_text().replace("jnp.log(images", "np.log(images"))
    command = "train", "--config", "slip.py", "--data", scene_folder, "--workdir", "run"
    status, _, errors = run(*command, *flags(SHORT), "--overwrite")
    assert (status, errors.count("\n"), "slip.py, line 22: NameError" in errors) == (1, 1, True)
    assert api.load_model("run").run.step == 1


def test_a_network_that_needs_even_sides(scene_folder, tmp_path, rng):
    class Halving(nnx.Module):
        def __init__(self, inputs, bands, *, rngs):
            self.down = nnx.Conv(inputs, bands, (2, 2), strides=2, rngs=rngs)

        def __call__(self, x):
            return x[..., :1] * nnx.sigmoid(self.down(x)).repeat(2, 1).repeat(2, 2)

    api.register_network("halving")(Halving)
    config = api.network_config(name="halving")
    config.update(SHORT)
    odd = write_scenes(tmp_path / "odd", 4, size=(13, 16))
    with pytest.raises(api.InputError, match=r"16x13: .*multiple_of"):
        api.train(config, tmp_path / "run", odd)
    api.register_network("halving", spatial=False)(Halving)
    with pytest.raises(api.InputError, match="spatial=False"):
        api.train(config, tmp_path / "run", odd)
    assert not (tmp_path / "run").exists()
    api.register_network("halving", multiple_of=2)(Halving)
    api.train(config, tmp_path / "run", odd)
    model, image = api.load_model(tmp_path / "run"), rng.random((5, 4, 3), np.float32)
    direct = model.network(image[None, [0, 1, 2, 3, 4, 3]])[0, :5]
    np.testing.assert_allclose(model.predict(image).spectra, direct, atol=1e-6)


def test_the_truth_cannot_come_first():
    with pytest.raises(api.InputError, match="exchange the two"):
        api.register_loss("keras")(lambda y_true, y_pred: 0)
    api.register_loss("in-order")(lambda reflectance, what_was_measured: 0)


def test_an_entry_point_supplies_the_code(scene_folder, tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path / "own_plugin.py")
    api.train(api.load_config(tmp_path / "own_plugin.py", SHORT), tmp_path / "run", scene_folder)
    forget("mine")
    (info := tmp_path / "own-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[jaxspec.plugins]\nown = own_plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._plugins.cache_clear()
    assert type(api.load_model(tmp_path / "run").network).__module__ == "own_plugin"
    del sys.modules["own_plugin"]


def test_a_report_pools_only_runs_of_the_same_code(scene_folder, tmp_path):
    shutil.copy(EXAMPLE, own := tmp_path / "own_code.py")
    edits = [("", ""), ("def log_l1", "# A remark.\ndef log_l1"), (".mean()\n", ".max()\n")]
    for seed, edit in enumerate(edits):
        own.write_text(EXAMPLE.read_text().replace(*edit))
        api.train(api.load_config(own, SHORT | {"seed": seed}), tmp_path / f"r{seed}", scene_folder)
    table = api.report(sorted(tmp_path.glob("r?")), data=scene_folder).tables["models"]
    assert table.runs[:3].to_dict() == {"mine (r0)": 2, "mine+ (r0)": 2, "mine (r2)": 1}
    assert table.multiply_adds["mine (r2)"] == 14 * 18 * 9 * 32 * (3 + 7)


def test_the_hash_covers_what_a_part_uses_and_no_more(tmp_path):
    (tmp_path / "maths").mkdir()
    (tmp_path / "maths/norms.py").write_text("from maths.powers import *\nsize = power\n")

    def hashed(gain=1, power=1, seed=0):
        (tmp_path / "maths/powers.py").write_text(f"def power(x): return abs(x) ** {power}\n")
        (tmp_path / "c.py").write_text(
            "from maths.norms import size\nfrom jaxspec import api\n"
            f"@api.register_loss('own')\ndef own(a, b):\n    'Of {seed}.'\n    return cost(a - b)\n"
            f"def cost(x): return GAIN * size(x).mean()\nGAIN = {gain}\nSEED = {seed}\n"
        )
        import_code(str(tmp_path / "c.py"))
        return registry.LOSSES["own"].source_hash

    assert hashed() == hashed(seed=11)
    assert len({hashed(), hashed(gain=22), hashed(power=333)}) == 3


def test_configs_import_their_own_siblings(tmp_path):
    for width in (4, 5):
        (folder := tmp_path / str(width)).mkdir()
        (folder / "sizes.py").write_text(f"WIDTH = {width}\n")
        (folder / "c.py").write_text(
            "import sizes\nfrom jaxspec import api\n"
            "def get_config(_): return api.network_config(name='mlp', channels=sizes.WIDTH)\n"
        )
        assert api.load_config(folder / "c.py").network.channels == width
    (folder / "sizes.py").write_text("\n\nWIDTH = 1 / 0\n")
    with pytest.raises(api.InputError, match=r"sizes\.py, line 3: ZeroDivisionError"):
        api.load_config(folder / "c.py")


def test_a_loss_and_an_optimizer_get_their_settings(scene_folder, tmp_path):
    @api.register_network("constant", spatial=False)
    class Constant(nnx.Module):
        def __init__(self, inputs, bands, *, rngs):
            self.level = nnx.Param(jax.numpy.ones((1, 1, 1, bands)))

        def __call__(self, x):
            return self.level[...] + 0 * x[..., :1]

    @api.register_loss("weighted")
    def weighted(prediction, truth, wavelengths, inputs, camera, gain=1.0):
        assert (inputs.shape, camera.shape) == ((1, 8, 8, 3), (7, 3))
        return gain * (prediction.mean((0, 1, 2)) * wavelengths / 1000).sum()

    api.register_optimizer("sgd")(optax.sgd)
    config = api.network_config(name="constant")
    config.update(SHORT | {"steps": 1, "loss": "weighted", "loss_gain": 2.0})
    config.optimizer.update(name="sgd", learning_rate=0.25)
    api.train(config, tmp_path, scene_folder)
    spectrum = api.reconstruct_table([[10, 20, 30]], tmp_path, encoding="native").values[0]
    np.testing.assert_allclose(spectrum, 1 - 0.25 * 2 * WAVELENGTHS / 1000, rtol=1e-6)
    assert read_record(tmp_path / "model.json")["config"]["optimizer"]["nesterov"] is False


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss": "log_11"}, "did you mean log_l1"),
        ({"optimizer.name": "lion"}, "no optimizer is called 'lion'"),
        ({"data.name": "icvl"}, "no data set is called 'icvl'"),
        ({"network.name": "other"}, "no network is called 'other'"),
        ({"network.widht": 3}, "did you mean network.width"),
        ({"loss_ofset": 0.1}, "did you mean loss_offset"),
        ({"network.activation": nnx.relu}, "stores only numbers"),
        ({"precision": "bfloat16"}, "takes no dtype"),
    ],
)
def test_what_no_part_would_read_is_refused(changes, message, scene_folder, tmp_path):
    config = example().unlock()
    for key, value in changes.items():
        section, _, last = key.rpartition(".")
        (config[section] if section else config)[last] = value
    with pytest.raises(api.InputError, match=message):
        api.train(config, tmp_path / "run", scene_folder)
    assert not (tmp_path / "run").exists()


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(api.InputError, match="jaxspec has a loss called 'l1'"):
        api.register_loss("l1")(lambda prediction, truth: 0)


def test_a_metric_is_scored_on_scenes_and_on_samples(fitted, scene_folder, rng):
    @api.register_metric("top", spatial=False)
    def top(prediction, truth, peak):
        return truth.max() / peak

    truth = np.load(scene_folder / "test/scene_2_0.npy")
    result = api.evaluate(fitted, scene_folder, peak=2.0)
    assert result.to_json()["items"][0]["top"] == pytest.approx(truth.max() / 2)
    spectra = api.Spectra(smooth_spectra(rng, (5,)), WAVELENGTHS, tuple("abcde"))
    pairs = api.Pairs(spectra, {"camera": api.simulate(spectra).astype(float)})
    scores = api.evaluate_calibration(fitted, pairs, encoding="native").scores
    np.testing.assert_allclose(scores.items["top"], spectra.values.max(1))
    assert scores.mean["rmse"] < 0.05


def test_a_data_set_and_arrays_train_as_their_files_do(fitted, scene_folder, tmp_path):
    def scenes(root, prefix="scene"):
        def one(path):
            return api.SceneArrays(path.stem, lambda: api.read_cube(path))

        return {s.name: map(one, sorted(s.glob(f"{prefix}*.npy"))) for s in root.iterdir()}

    api.register_dataset("own")(scenes)
    expected = api.evaluate(fitted, scene_folder).model.mean
    config = api.load_config("configs/polynomial.py", {"batch_size": 500})
    api.train(config, tmp_path / "arrays", scenes(scene_folder))
    assert api.evaluate(tmp_path / "arrays", scenes(scene_folder)).model.mean == expected
    config.data.name = "own"
    api.train(config, tmp_path / "named", scene_folder)
    assert api.evaluate(tmp_path / "named", scene_folder).model.mean == expected
    forget("own", registry.DATASETS)
    with pytest.raises(api.InputError, match="needs the data set 'own'"):
        api.evaluate(tmp_path / "named", scene_folder)
    assert api.evaluate(tmp_path / "named", scene_folder, dataset="folder").model.mean == expected


def test_a_method_in_plain_numpy_is_stored_and_takes_photographs(run, tmp_path, rng):
    (tmp_path / "method.py").write_text(
        "import dataclasses, numpy as np\nfrom jaxspec import api\n"
        "@dataclasses.dataclass\nclass Nearest:\n    x: np.ndarray\n    y: np.ndarray\n"
        "    def __call__(self, x):\n"
        "        return self.y[np.linalg.norm(np.array(x)[:, None] - self.x, axis=2).argmin(1)]\n"
        "api.register_method('nearest', Nearest)(lambda e: Nearest(e.x, e.y))\n"
    )
    spectra = api.Spectra(smooth_spectra(rng, (30,)), WAVELENGTHS, ("",) * 30)
    readings = api.simulate(spectra)
    write_table(tmp_path / "pairs.csv", spectra.values, dict(zip("RGB", readings.T, strict=True)))
    command = "calibrate", "pairs.csv", "--out", "model", "--method", "nearest"
    assert run(*command, "--import", "method.py")[0] == 0
    image = np.tile(readings, (100, 1, 1)) / 255
    np.testing.assert_allclose(api.reconstruct(image, "model").values[7], spectra.values, atol=1e-6)
    forget("nearest", registry.METHODS)
    with pytest.raises(api.InputError, match=r"--import method\.py"):
        api.load_model("model")
