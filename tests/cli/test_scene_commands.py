import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jaxspec.datasets.patches import PatchSampler
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import wavelength_range
from jaxspec.spectra.recipes import Simulator
from jaxspec.workflows.evaluate import evaluate
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.report import report
from tests.builders import WAVELENGTHS, flags, smooth_spectra, write_scenes, write_table

NARROW = {"channels": 4, "blocks": 1, "stages": 1, "levels": 1, "drbs": 0, "atoms": 20}
NARROW |= {"multi_scale": False, "amb": False}
MODELS = ["drnda", "hscnn_r", "hscnn_d", "pdfn", "awan", "hdran", "mstpp", "mlp"]
MODELS += ["arad", "polynomial", "hdnet"]  # Of the zoo, the one with BatchNorm.


@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_resumes_scores_and_reconstructs(name, run, tmp_path, monkeypatch):
    write_scenes(tmp_path / "data", 4, wavelengths=wavelength_range(430, 700, 10))
    config = load_config(spec := f"configs/{name}.py:small")
    settings = {f"network.{key}": NARROW[key] for key in config.network if key in NARROW}
    settings |= {"batch_size": 2, "patch_size": 8} if config.patch_size > 1 else {"batch_size": 99}
    settings |= {"optimizer.name": "adam"} if "optimizer" in config else {}
    train = "train", "--config", spec, "--data", "data", "--workdir", "run", "--config.steps=12"

    def preempted(sampler, step, batch=PatchSampler.batch):
        if step == 6:
            os.kill(os.getpid(), signal.SIGTERM)
        return batch(sampler, step)

    with monkeypatch.context() as patch:
        patch.setattr(PatchSampler, "batch", preempted)
        status, _, message = run(*train, *flags(settings))
    assert status == 143
    step = re.search(r"step (\d+) is saved", message)[1]
    assert f"resuming after step {step} of 12" in run(*train, *flags(settings))[1]

    run("evaluate", "run", "--data", "data", "--json", "scores.json")
    [score] = json.loads(Path("scores.json").read_text())["items"]
    run("simulate", truth := f"data/{score['name']}.npy", "--out", "a.png")
    run("reconstruct", "a.png", "--model", "run", "--encoding", "native", "--out", "a.npy")
    assert np.load("a.npy").shape == (14, 18, 28)
    errors = np.abs(np.load("a.npy") - np.load(truth)) / np.load(truth)
    assert errors.mean() == pytest.approx(score["mrae"], rel=1e-3)


def test_both_constraints_hold_in_a_model_of_paired_pictures(run, tmp_path, rng):
    write_scenes(tmp_path / "data", 4)
    run("simulate", "data", "--camera", "nikon_5100", "--out", "data")
    settings = {"steps": 20, "batch_size": 99, "head.equivariant": True, "head.project": True}
    train = "train", "--config", "configs/mlp.py", "--data", "data", *flags(settings)
    assert "from their images" in run(*train, "--workdir", "run")[1]
    camera = np.array(json.loads(Path("run/model.json").read_text())["camera"]["matrix"])
    rgb = smooth_spectra(rng, (5, 6)) @ camera / 2
    once, twice = (reconstruct(x, "run", "native").values for x in (rgb, 2 * rgb))
    np.testing.assert_allclose(twice, 2 * once, rtol=1e-5)
    np.testing.assert_allclose(once @ camera, rgb, rtol=1e-5)

    for path in tmp_path.glob("data/*.png"):
        Image.open(path).point(lambda byte: 255 * (byte / 255) ** 3).save(path)
    assert "config.head.project needs a known camera" in run(*train)[2]


def test_simulate_writes_a_pairs_table(run, tmp_path, rng):
    write_table(tmp_path / "in.csv", spectra := smooth_spectra(rng, (9,)))
    assert run("simulate", "in.csv", "--gain", "0.5", "--out", "out.csv")[0] == 0
    table = pd.read_csv("out.csv", index_col="id")
    expected = np.trunc(255 * 0.5 * spectra @ Simulator.of(WAVELENGTHS).matrix)
    np.testing.assert_array_equal(table[["R", "G", "B"]], expected)
    np.testing.assert_allclose(table.iloc[:, 3:], spectra, atol=1e-6)
    assert "no neighbouring" in run("simulate", "in.csv", "--jpeg", "80", "--out", "b.csv")[2]
    assert "input itself" in run("simulate", "in.csv", "--out", "in.csv", "--overwrite")[2]


def test_simulate_compresses_once_and_replaces_nothing(run, scene_folder):
    command = "simulate", scene_folder / "test", "--recipe", "ntire2020_real_world", "--out"
    assert "2 images" in run(*command, "rgb")[1]
    run("simulate", scene_folder / "test/scene_2_1.npy", *command[2:], "a.png")
    np.testing.assert_array_equal(Image.open("rgb/scene_2_1.jpg"), Image.open("a.png"))
    assert "--overwrite" in run(*command, "rgb")[2]
    assert "--jpeg" in run("simulate", scene_folder / "valid", "--out", "b.jpg")[2]


def test_a_report_groups_seeds_and_adds_their_ensemble(run, trained, scene_folder, tmp_path):
    seeds = [tmp_path / f"<b>poly-seed{seed}" for seed in (0, 1)]
    for seed, workdir in enumerate(seeds):
        settings = flags({"batch_size": 100, "seed": seed})
        run(
            "train",
            "--config",
            "configs/polynomial.py",
            "--data",
            scene_folder,
            "--workdir",
            workdir,
            *settings,
        )
    network = shutil.copytree(trained, tmp_path / "network")
    written = report([*seeds, network], "page.html", "svg", data=scene_folder, points=[(17, 3)])
    table, expected = written.tables["models"], evaluate(seeds, scene_folder)
    assert table.runs.to_dict() == {
        "polynomial": 2,
        "polynomial+": 2,
        "drnda": 1,
        "affine baseline": 1,
    }
    alone = [scores.mean["mrae"] for scores in expected.members.values()]
    assert table.mrae.tolist()[:2] == pytest.approx([np.mean(alone), expected.model.mean["mrae"]])
    assert table.mrae_spread.iloc[0] == pytest.approx(np.std(alone, ddof=1))
    assert table.multiply_adds.iloc[0] == 14 * 18 * 20 * 7
    page = written.page.read_text()
    assert "&lt;b&gt;poly-seed1" in page
    assert "18x14 pixels" in page
    assert "x 17, y 3" in Path("svg/spectra.svg").read_text()
    assert "outside" in run("report", network, "--data", scene_folder, "--point", "3,17")[2]


def test_a_report_scores_each_task_on_its_own_scenes(run, fitted, scene_folder, tmp_path):
    write_scenes(tmp_path / "wide", 4, wavelengths=wavelength_range(400, 700, 50))
    train = "train", "--config", "configs/polynomial.py", "--config.batch_size=100", "--workdir"
    run(*train, "nikon", "--data", scene_folder, "--config.data.rgb.camera=nikon_5100")
    run(*train, "other", "--data", "wide")
    runs = {fitted: scene_folder, "nikon": scene_folder, "other": "wide"}
    written = report(list(runs), "page.html", "svg", data=["wide", scene_folder])
    expected = [evaluate(folder, data).model.mean["mrae"] for folder, data in runs.items()]
    table = written.tables["models"].drop("affine baseline")
    assert table.mrae.tolist() == pytest.approx(expected)
    assert table.task.tolist() == [1, 2, 3]
    assert written.page.read_text().count("<h2>From simulated RGB") == 3
    assert Path("svg/errors-3.svg").exists()
    assert "other on " in run("report", *runs, "--data", scene_folder)[2]


def test_a_report_pools_no_repeated_seed_and_skips_an_unsaved_run(fitted, scene_folder, tmp_path):
    early, again = (shutil.copytree(fitted, tmp_path / name) for name in ("early", "again"))
    shutil.rmtree(early / "checkpoints")
    written = report([early, fitted, again], tmp_path / "page.html", data=scene_folder)
    assert written.tables["models"].runs.tolist()[:-1] == [1, 1]
    assert f"Left out: {early} has no checkpoint yet." in written.notices
