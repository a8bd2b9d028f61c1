"""Exported models give the cubes that jaxspec gives, without it."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from PIL import Image
from safetensors import safe_open

from jaxspec import api
from jaxspec.models.store import read_run_metadata, untrained_model
from jaxspec.runs import devices
from jaxspec.workflows import export as workflow
from tests.builders import WAVELENGTHS

ROOT = Path(__file__).parents[2]

WITHOUT_JAXSPEC = """
import sys
sys.modules.update(jaxspec=None, flax=None, orbax=None)  # An import of these now fails.
import pathlib, jax, numpy as np
cubes = {}
for name, image in np.load("images.npz").items():
    program = jax.export.deserialize(pathlib.Path(f"out/{image.dtype}.jaxexport").read_bytes())
    cubes[name] = program.call(image)
np.savez("cubes.npz", **cubes)
"""


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported") / "out"
    api.export(trained, out)
    return out


@pytest.fixture
def build(fitted, rng):
    """Makes a model of a config with random arrays, so that no branch is switched off."""

    def build(config):
        settings = json.loads(json.dumps(config.to_dict()))
        model = untrained_model(replace(read_run_metadata(fitted), config=settings))
        noisy = jax.tree.map(lambda x: x + rng.normal(0, 0.05, x.shape), model.trees())
        return model.with_trees(jax.tree.map(lambda x: jax.device_put(np.float32(x)), noisy))

    return build


def program(folder, kind="uint8"):
    return jax.export.deserialize((folder / f"{kind}.jaxexport").read_bytes())


def assert_same_cube(model, folder, image):
    expected = api.reconstruct(image, model, "native").values
    cube = program(folder, image.dtype).call(image)
    assert cube.dtype == np.float32
    np.testing.assert_allclose(cube, expected, atol=1e-4 * expected.max(), rtol=0)
    return expected


@pytest.mark.core
def test_the_same_cube_where_jaxspec_cannot_be_imported(trained, exported, rng):
    images = {
        "bytes": rng.integers(256, size=(13, 27, 3), dtype=np.uint8),
        "words": rng.integers(300, size=(31, 9, 3), dtype=np.uint16),
        "floats": rng.random((13, 27, 3), np.float32),
    }
    np.savez(exported.parent / "images.npz", **images)
    subprocess.run([sys.executable, "-c", WITHOUT_JAXSPEC], cwd=exported.parent, check=True)
    cubes = np.load(exported.parent / "cubes.npz")
    for name, image in images.items():
        expected = api.reconstruct(image, trained, "native").values
        np.testing.assert_allclose(cubes[name], expected, atol=2e-5 * expected.max(), rtol=0)
    assert program(exported).platforms == ("cpu", "cuda", "tpu")


def test_attention_never_holds_all_its_scores(exported):
    image = jax.ShapeDtypeStruct((482, 512, 3), np.uint8)
    memory = jax.jit(program(exported).call).lower(image).compile().memory_analysis()
    all_scores = 4 * (482 * 512) * (121 * 128)
    assert memory.temp_size_in_bytes < all_scores / 50


def test_the_safetensors_file_has_every_array_and_the_settings(tmp_path, build):
    model = build(api.load_config(ROOT / "examples/my_network.py"))
    api.export(model, tmp_path)
    with safe_open(tmp_path / "weights.safetensors", "numpy") as file:
        metadata = {key: json.loads(text) for key, text in file.metadata().items()}
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    variables = dict(nnx.to_flat_state(nnx.state(model.network, (nnx.Param, nnx.BatchStat))))
    assert "norm.mean" in arrays
    assert set(arrays) == {".".join(map(str, path)) for path in variables}
    for path, variable in variables.items():
        np.testing.assert_array_equal(arrays[".".join(map(str, path))], variable[...], strict=True)
    assert metadata == json.loads((tmp_path / "export.json").read_text())
    assert metadata["wavelengths"] == WAVELENGTHS.tolist()
    assert (metadata["channels"], metadata["input_scaling"]) == (["R", "G", "B"], "half_step")
    assert metadata["network"] == model.metadata.config["network"]


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        ("mlp.py", {"head.project": True, "head.equivariant": True}),
        ("mlp.py", {"head.name": "none", "input_scaling": "min_max"}),
        ("hscnn_r.py:small", {"head.name": "none", "input_scaling": "unit"}),
    ],
)
def test_heads_and_input_scalings(config, changes, build, tmp_path, rng):
    model = build(api.load_config(f"configs/{config}", changes))
    api.export(model, tmp_path)
    # More pixels than one block of a per-pixel network.
    assert_same_cube(model, tmp_path, rng.integers(30, 200, (67, 65, 3), np.uint8))


@pytest.mark.parametrize("name", ["hdran", "hscnn_d", "pdfn"])  # tests/networks has the others.
def test_a_network_traces_with_a_symbolic_size(name, build):
    model = build(api.load_config(f"configs/{name}.py:small"))
    size = jax.export.symbolic_shape("height, width")
    cube = jax.eval_shape(model.apply_plain, jax.ShapeDtypeStruct((*size, 3), jnp.float32))
    assert cube.shape == (*size, len(WAVELENGTHS))


@pytest.mark.parametrize(("name", "changes"), [("polynomial", {"network.degree": 6}), ("arad", {})])
def test_pixel_fits(name, changes, scene_folder, tmp_path):
    config = api.load_config(f"configs/{name}.py", {"batch_size": 500, "steps": 1} | changes)
    api.train(config, tmp_path / "run", scene_folder)
    api.export(tmp_path / "run", tmp_path)
    image = api.simulate(api.read_cube(scene_folder / "test/scene_2_0.npy"))
    expected = api.reconstruct(image, tmp_path / "run", "native").values
    errors = abs(np.asarray(program(tmp_path).call(image)) - expected).max(-1)
    # Where two atoms fit a pixel equally well, rounding chooses.
    assert np.mean(errors > 1e-4) <= (0.02 if name == "arad" else 0)


class Pointwise(nnx.Module):
    def __init__(self, inputs, bands, *, rngs, dtype=jnp.float32):
        self.layer = nnx.Linear(inputs, bands, rngs=rngs, dtype=dtype)

    def __call__(self, x):
        return self.layer(self.mix(x) - 0.5)

    def mix(self, x):
        return x


def own(build, mix, **options):
    api.register_network("own", **options)(type("Own", (Pointwise,), {"mix": staticmethod(mix)}))
    config = api.network_config("own")
    config.head.name = "none"
    return build(config)


def test_a_network_whose_sides_must_divide_and_the_clip(build, tmp_path, rng):
    def add_block_means(x):
        batch, height, width, channels = x.shape
        blocks = x.reshape(batch, height // 4, 4, width // 4, 4, channels)
        return (blocks + blocks.mean((2, 4), keepdims=True)).reshape(x.shape)

    model = own(build, add_block_means, multiple_of=4)
    api.export(model, tmp_path)
    for size in [(1, 2), (8, 13)]:
        cube = assert_same_cube(model, tmp_path, rng.integers(256, size=(*size, 3), dtype=np.uint8))
    assert (cube == 0).any()


def test_a_network_that_needs_a_least_size_states_it(build, tmp_path, rng):
    def mirrored_shift(x):
        return jnp.pad(x, [(0, 0), (3, 0), (0, 0), (0, 0)], "reflect")[:, :-3]

    model = own(build, mirrored_shift)
    api.export(model, tmp_path)
    assert json.loads((tmp_path / "export.json").read_text())["smallest_side"] == 4
    assert_same_cube(model, tmp_path, rng.random((4, 5, 3), np.float32))
    with pytest.raises(ValueError, match="shape"):
        program(tmp_path).call(np.zeros((3, 5, 3), np.uint8))


def test_automatic_precision_is_exported_as_float32(build, tmp_path, rng, monkeypatch):
    on_a_cpu = own(build, lambda x: x)
    with monkeypatch.context() as patch:
        patch.setattr(devices, "on_recent_nvidia", lambda: True)
        patch.setattr("jaxspec.networks.build.on_recent_nvidia", lambda: True)
        on_a_gpu = untrained_model(on_a_cpu.metadata).with_trees(on_a_cpu.trees())
        assert on_a_gpu.network.layer.dtype == jnp.bfloat16
        api.export(on_a_gpu, tmp_path)
    assert_same_cube(on_a_cpu, tmp_path, rng.random((5, 5, 3), np.float32))


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        (lambda x: x * np.linspace(0, 1, x.shape[1])[None, :, None, None], "free image size: "),
        (lambda x: jax.pure_callback(np.sqrt, x, x), "free image size: .*callback"),
        (lambda x: x if x.shape[2] % 2 == 0 else -x, "gives another cube"),
    ],
)
def test_a_network_that_cannot_be_exported_leaves_nothing(mix, message, build, tmp_path):
    with pytest.raises(api.InputError, match=message):
        api.export(own(build, mix), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_kinds_are_refused(trained, fitted, tmp_path):
    for model, message in [
        (api.load_model(), "not a model from train"),
        (api.load_model([trained, fitted]), "export each model"),
        (api.load_model(fitted, "srgb"), "sRGB"),
    ]:
        with pytest.raises(api.InputError, match=message):
            api.export(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_replaces_only_when_asked_and_only_whole(run, fitted, monkeypatch):
    out = Path("exports", fitted.name)
    status, printed, _ = run("export", fitted)
    assert (status, len(printed.splitlines())) == (0, len(list(out.iterdir())))
    (weights := out / "weights.safetensors").write_text("older")
    assert "--overwrite" in run("export", fitted)[2]
    assert "is a file" in run("export", fitted, "--out", weights)[2]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(workflow, "write_json", interrupt)
        assert run("export", fitted, "--overwrite")[0] == 130
    assert weights.read_bytes() == b"older"
    assert run("export", fitted, "--overwrite")[0] == 0
    assert weights.read_bytes() != b"older"


def test_the_manuals_example(run, fitted, rng):
    assert run("export", fitted, "--out", "exports/mine")[0] == 0
    Image.fromarray(image := rng.integers(256, size=(9, 7, 3), dtype=np.uint8)).save("scene.png")
    page = (ROOT / "docs/export.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, {})
    expected = api.reconstruct(image, fitted, "native").values
    np.testing.assert_allclose(np.load("scene.npz")["cube"], expected, atol=1e-5 * expected.max())
