import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from PIL import Image

from jaxspec import api
from jaxspec.datasets.patches import PatchSampler
from jaxspec.errors import InputError
from jaxspec.networks.build import build_network, parameter_count
from jaxspec.runs.records import flatten
from jaxspec.training.config import checked_config
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.workflows.scene_data import training_splits
from tests.datasets.test_patches import numbered_scene

SCALINGS = {
    "half_step": lambda image: (image + 0.5) / 255,
    "unit": lambda image: image / 255,
    "min_max": lambda image: (image - image.min()) / np.ptp(image),
}


def register_echo():
    @api.register_network("echo")
    class Echo(nnx.Module):
        """Gives its input back in its first bands, whatever it learns."""

        def __init__(self, inputs, bands, *, rngs):
            self.rest = nnx.Linear(inputs, bands - inputs, rngs=rngs)

        def __call__(self, x):
            return jnp.concatenate([x, self.rest(x)], -1)


@pytest.mark.parametrize("name", SCALINGS)
def test_training_and_prediction_scale_an_image_alike(name, scene_folder, tmp_path, rng):
    register_echo()
    config = api.network_config("echo")
    config.update(steps=1, batch_size=1, patch_size=4, input_scaling=name)
    scene = training_splits(config.data.to_dict(), scene_folder, None)["valid"][0]
    image, cube = scene.open()
    patch, spectra = PatchSampler([scene], 1, 4, 0, False, input_scaling=name).batch(0)
    top, left = np.argwhere((cube.values == spectra[0, 0, 0]).all(2))[0]
    expected = SCALINGS[name](np.floor(255 * image))[top : top + 4, left : left + 4]
    np.testing.assert_allclose(patch[0], expected, atol=1e-6)

    api.train(config, tmp_path / "run", scene_folder)
    photo = rng.integers(40, 90, (70, 50, 3), np.uint8)
    photo[-1, -1] = 20, 60, 200
    Image.fromarray(photo).save(tmp_path / "photo.png")
    model, expected = api.load_model(tmp_path / "run", "native"), SCALINGS[name](photo)
    # Neither a tile nor a crop holds the extremes.
    np.testing.assert_allclose(model.predict(photo, tile=32).spectra[..., :3], expected, atol=1e-6)
    part = api.reconstruct(tmp_path / "photo.png", model, crop=(0, 0, 9, 8)).values
    np.testing.assert_allclose(part[..., :3], expected[:8, :9], atol=1e-6)
    if name == "min_max":
        converted = api.reconstruct(photo, tmp_path / "run", "srgb").values[..., :3]
        assert (converted.min(), converted.max()) == pytest.approx((0, 1), abs=1e-6)
        assert not model.predict(np.full((4, 4, 3), 9, np.uint8)).spectra[..., :3].any()


@pytest.mark.parametrize(
    ("spec", "rate"),
    [
        ("mstpp.py:paper", lambda t: 1e-6 + (4e-4 - 1e-6) * (1 + np.cos(np.pi * t)) / 2),
        ("hscnn_d.py:paper", lambda t: 1e-5 + (1e-3 - 1e-5) * (1 - t) ** 1.5),
        ("pdfn.py:paper", lambda t: 1e-4 / 2 ** np.floor(t / 0.2 + 1e-9)),
        ("mstpp.py:drnda_recipe", lambda t: 1e-4 * (1 - t) ** 1.5),
    ],
)
def test_a_recipe_has_its_authors_schedule(spec, rate):
    schedule = build_schedule(api.load_config(f"configs/{spec}").optimizer.to_dict(), 100)
    steps = np.arange(100)
    np.testing.assert_allclose(schedule(steps), rate(steps / 100), rtol=1e-4)


def test_weight_decay_in_the_gradient_is_normalised_by_adam():
    optimizer = build_optimizer(
        api.load_config("configs/pdfn.py:paper").optimizer.to_dict(), lambda _: 0.1
    )
    weights = jnp.array([1000.0, -1000.0])
    updates, _ = optimizer.update(jnp.zeros(2), optimizer.init(weights), weights)
    np.testing.assert_allclose(updates, [-0.1, 0.1], rtol=1e-4)


def test_without_turns_a_patch_is_only_mirrored():
    scene = numbered_scene(3, 3)
    whole = scene.open()[1].values[..., 0]
    _, cubes = PatchSampler([scene], 100, 3, 0, True, turns=False).batch(0)
    mirrored = {whole[::down, ::across].tobytes() for down in (1, -1) for across in (1, -1)}
    assert {cube[..., 0].tobytes() for cube in cubes} == mirrored


@pytest.mark.parametrize("name", ["mstpp", "awan", "edsr", "hdran", "hscnn_d", "hscnn_r", "pdfn"])
def test_a_track_alone_means_the_authors_recipe_and_drnda_recipe_undoes_it(name):
    def recipe(spec):
        settings = flatten(checked_config(api.load_config(f"configs/{spec}")).to_dict())
        return {key: value for key, value in settings.items() if not key.startswith("network.")}

    assert recipe(f"{name}.py:arad_1k") == recipe(f"{name}.py:paper+arad_1k")
    assert recipe(f"{name}.py:arad_1k")["loss_floor"] == 0 < recipe(f"{name}.py:cave")["loss_floor"]
    assert recipe(f"{name}.py:drnda_recipe+arad_1k") == recipe("drnda.py:arad_1k")
    assert recipe(f"{name}.py:arad_1k") != recipe("drnda.py:arad_1k")


@pytest.mark.parametrize(("name", "millions"), [("awan", 4.04), ("hscnn_d", 4.65)])
def test_the_zoos_smaller_networks_have_its_tables_size(name, millions):
    config = api.load_config(f"configs/{name}.py:zoo").to_dict()
    network = nnx.eval_shape(lambda: build_network(config, 3, 31, nnx.Rngs(0)))
    assert round(parameter_count(network) / 1e6, 2) == millions


def test_drnda_recipe_resumes_a_run_from_before_the_authors_recipes(scene_folder, tmp_path):
    tiny = {"steps": 1, "batch_size": 1, "patch_size": 4, "network.channels": 2}
    tiny |= {"network.blocks": 1, "network.towers": 1}
    api.train(api.load_config("configs/hscnn_d.py:drnda_recipe", tiny), tmp_path, scene_folder)
    for path in (tmp_path / "run.json", tmp_path / "model.json"):
        record = json.loads(path.read_text())
        record.pop("sha256", None)
        del record["config"]["input_scaling"], record["config"]["network"]["initialisation"]
        path.write_text(json.dumps(record))
    longer = tiny | {"steps": 2}
    with pytest.raises(InputError, match="variant drnda_recipe"):
        api.train(api.load_config("configs/hscnn_d.py:paper", longer), tmp_path, scene_folder)
    api.train(api.load_config("configs/hscnn_d.py:drnda_recipe", longer), tmp_path, scene_folder)
    assert api.load_model(tmp_path).run.latest == 2


@pytest.mark.parametrize(
    ("spec", "changes", "cause"),
    [
        ("mlp.py", {"input_scaling": "min_max"}, "single pixels"),
        ("mstpp.py:paper", {"augment.exposure": 1}, "camera's own scale"),
        ("mstpp.py:paper", {"optimizer.decay_power": 1}, "would do nothing"),
        ("pdfn.py:paper", {"optimizer.final_rate": 0}, "above 0"),
        ("awan.py:zoo+small", {}, "two recipes"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(spec, changes, cause):
    with pytest.raises(InputError, match=cause):
        checked_config(api.load_config(f"configs/{spec}", changes))


def test_float_images_are_written_and_read_exactly(run, scene_folder):
    data = shutil.copytree(scene_folder, "data")
    assert run("simulate", "data/test", "--recipe", "float", "--out", "rgb")[0] == 0
    assert "cannot hold" in run("simulate", "data/valid", "--recipe", "float", "--out", "a.png")[2]
    config = api.load_config("configs/polynomial.py", {"data.rgb.recipe": "float"})
    config.batch_size = 200
    api.train(config, "run", data)
    assert run("reconstruct", "rgb", "--model", "run", "--encoding", "native", "--out", "x")[0] == 0
    saved, own = api.score("x", data), api.evaluate("run", data, robustness=True)
    assert saved.model.mean == pytest.approx(own.model.mean, 1e-4)
    assert own.robustness["JPEG quality 50"].mean["mrae"] > own.model.mean["mrae"]
