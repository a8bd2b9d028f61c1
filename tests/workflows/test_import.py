import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from jaxspec import api
from tests.builders import write_scenes
from tests.references import state_dicts

BANDS = "--wavelengths", "400,700,50"


def save_edsr(path, image):
    """Write a small network of the zoo, and return its output for an image by NumPy."""
    layers = state_dicts.Layers(np.random.default_rng(0))
    scaled = (image - image.min()) / np.ptp(image)
    output = state_dicts.edsr(layers, scaled, bands=7, channels=4, blocks=1)
    save_file(layers.state, path)
    return output


@pytest.mark.parametrize("name", ["awan", "mstpp"])
def test_a_released_checkpoint_reconstructs_what_its_authors_code_does(name, run, real_data):
    pytest.importorskip("torch")
    stored = np.load(real_data / f"checkpoints/{name}.npz")
    Image.fromarray(stored["image"]).save("image.png")
    assert run("import", real_data / f"checkpoints/{name}.pth", "--out", "model")[0] == 0
    run("reconstruct", "image.png", "--model", "model", "--encoding", "native", "--out", "x.npy")
    # Random weights give negative values too, which no cube has.
    np.testing.assert_allclose(np.load("x.npy"), np.maximum(stored["output"], 0), atol=1e-4, rtol=0)


def test_an_imported_model_is_scored_reported_and_fine_tuned(run):
    write_scenes(Path("data"), 4, wavelengths=api.wavelength_range(400, 700, 50))
    run("simulate", "data", "--out", "data")
    truth = np.load("data/scene_0_0.npy")
    expected = save_edsr("net.safetensors", np.float64(Image.open("data/scene_0_0.png")))
    status, output, _ = run("import", "net.safetensors", "--out", "model", *BANDS)
    assert status == 0

    result = api.evaluate("model", "data")
    error = np.sqrt(np.mean((np.maximum(expected, 0) - truth) ** 2))
    assert (result.model.items[0].rmse, result.baseline) == (pytest.approx(error, 1e-4), None)
    assert "unknown" in result.notices[0]

    fine_tune = shlex.split(output.splitlines()[-1].replace("DIR", "data"))[4:]
    short = "--config.steps=1", "--config.batch_size=1", "--config.patch_size=8"
    assert "from model: 5 of 5 layers" in run(*fine_tune, *short, "--workdir", "tuned")[1]
    assert (
        "give it as --init"
        in run(
            *fine_tune, *short[:1], "--config.patch_size=8", "--init", "tuned", "--workdir", "model"
        )[2]
    )
    assert "unknown" in api.evaluate("tuned", "data").notices[-1]
    written = api.report(["model", "tuned"], "page.html", data="data")
    names = ["edsr from net.safetensors", "edsr fine-tuned", "affine baseline"]
    assert list(written.tables["models"].index) == names
    assert len(written.tables["scenes"]) == 3  # The one scene that fine-tuning set aside.


def test_import_needs_the_bands_and_replaces_only_an_import(run, fitted, rng):
    save_edsr("net.safetensors", rng.random((2, 2, 3)))
    command = "import", "net.safetensors", "--out"
    assert "gives 7 bands" in run(*command, "model")[2]
    assert "--track is one of" in run(*command, "model", *BANDS, "--track", "cave")[2]
    assert not Path("model").exists()
    run(*command, "model", *BANDS)
    assert "--overwrite" in run(*command, "model", *BANDS)[2]
    options = "--overwrite", "--track", "arad_1k", "--input-scaling", "unit"
    assert "edsr.py:paper+arad_1k" in run(*command, "model", *BANDS, *options)[1]
    config = api.load_model("model").run.metadata.config
    assert (config["scoring"]["border"], config["input_scaling"]) == (128, "unit")
    assert "was not imported" in run(*command, fitted, *BANDS, "--overwrite")[2]
