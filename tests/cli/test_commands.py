import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.builders import TINY, WAVELENGTHS, flags


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "jaxspec", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--config" in result.stdout
    assert "argparse" in imported
    assert "jax" not in imported


def test_the_demo_trains_and_labels_every_score_synthetic(run, tmp_path):
    settings = TINY | {"data.wavelengths": "420,690,45"}
    status, out, _ = run("train", "--config", "configs/drnda.py", *flags(settings))
    assert status == 0
    assert out.startswith("drnda:demo on built-in synthetic scenes")
    scores = [line for line in out.splitlines() if line.startswith(("step", "best", "  mean"))]
    assert len(scores) == 10
    assert all("synthetic" in line for line in scores)
    assert (tmp_path / "runs/drnda-demo/model.json").exists()


def test_evaluate_writes_json_once(run, trained, scene_folder, tmp_path):
    command = "evaluate", trained, "--data", scene_folder, "--json", "scores.json"
    status, out, _ = run(*command)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert status == 0
    for table in (scores, scores["baseline"]):
        assert f"{table['mrae']:.4f}" in out
        for metric in ("mrae", "rmse", "psnr", "sam", "ssim"):
            assert table[metric] == pytest.approx(np.mean([i[metric] for i in table["items"]]))
    assert "--overwrite" in run(*command)[2]


def test_evaluate_takes_the_scale_of_12_bit_scenes(run, trained, scene_folder, tmp_path):
    for path in (scene_folder / "test").glob("*.npy"):
        np.save(tmp_path / path.name, np.round(4095 * np.load(path)).astype(np.uint16))
    command = "evaluate", trained, "--data", ".", "--config.data.wavelengths=420,680,43.33333333333"
    assert "--config.data.white" in run(*command)[2]
    assert run(*command, "--config.data.white=4095", "--json", "counts.json")[0] == 0
    assert run("evaluate", trained, "--data", scene_folder, "--json", "floats.json")[0] == 0
    counts, floats = (
        json.loads((tmp_path / f"{n}.json").read_text()) for n in ("counts", "floats")
    )
    assert counts["psnr"] == pytest.approx(floats["psnr"], abs=0.1)


def test_reconstruct_writes_a_cube_with_its_wavelengths(run, trained, tmp_path):
    Image.new("RGB", (18, 14), (100, 100, 100)).save(tmp_path / "grey.png")
    command = "reconstruct", "grey.png", "--model", trained, "--out", "cube.npy"
    assert "--encoding native" in run(*command)[2]
    assert run(*command, "--encoding", "native")[0] == 0
    cube = np.load(tmp_path / "cube.npy")
    assert (cube.shape, cube.dtype) == ((14, 18, 7), np.float32)
    assert cube.mean() == pytest.approx(100 / 255, rel=0.2)
    assert json.loads((tmp_path / "cube.json").read_text())["wavelengths"] == list(WAVELENGTHS)
    assert "--overwrite" in run(*command, "--encoding", "native")[2]
    assert run(*command, "--encoding", "native", "--overwrite")[0] == 0


def test_grid_on_the_munsell_chips(run):
    settings = {"repeats": 2, "hidden": "(6,),", "learning_percents": 10, "cameras": "nikon_5100"}
    status, out, _ = run("grid", "--config", "configs/munsell.py", *flags(settings))
    assert status == 0
    assert "1268 samples, 36 bands, 380-730 nm" in out
    assert "nikon_5100, learning set of 127, simulated readings" in out
    assert "chosen: lm-6" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --config configs/drnda.py config.steps=1", "two dashes"),
        ("train --config configs/drnda.py --config.stepz 1", "did you mean steps"),
        ("train --config configs/drnda.py --data nowhere", "nowhere is not a folder"),
        ("train --config configs/drnda.py --data .", "holds no scenes"),
        ("grid --config configs/munsell.py --data missing.csv", "missing.csv: No such file"),
        ("grid --config configs/drnda.py", "not for grid"),
        ("grid --config configs/munsell.py --shard 3/2", "from 0 to N"),
        ("grid --config configs/munsell.py --shard 0/2 --overwrite", "other shards"),
        ("grid --config configs/munsell.py --config.cameras=none.json", "No such file"),
        ("train --config configs/drnda.py --process 0/2", "--coordinator"),
        ("report .", "not a model folder"),
        ("evaluate .", "not a model folder"),
        ("render a.npy --out a.png --config.steps=1", "takes no --config"),
        ("evaluate", "MODEL"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(run, line, message, tmp_path):
    status, _, err = run(*line.split())
    assert status != 0
    assert message in err
    assert len(err.splitlines()) == 1
    assert not list(tmp_path.iterdir())
