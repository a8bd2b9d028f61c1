import os
import subprocess
from pathlib import Path

import pytest

from jaxspec import api
from jaxspec.cli.parser import parse

SWEEP = "sweep", "--config", "configs/polynomial.py", "--config.batch_size=200", "--out", "my runs"


def finished():
    return sorted(str(path.parent) for path in Path().rglob("model.json"))


def stand_in(name, script, monkeypatch):
    Path(name).write_text(f"#!/bin/sh\n{script}\n")
    Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")


def test_a_sweep_trains_every_combination_and_its_folder_is_reported(run, scene_folder):
    over = "--over", "network.degree=1,2", "--over", "seed=0,5"
    status, output, _ = run(*SWEEP, *over, "--data", scene_folder)
    names = [f"my runs/polynomial-degree={x}-seed{seed}" for x in (1, 2) for seed in (0, 5)]
    assert (status, finished()) == (0, names)
    last = api.load_model(names[-1]).run
    assert (last.metadata.config["network"]["degree"], last.metadata.config["seed"]) == (2, 5)
    assert f"{last.valid_mrae:.4f}" in output.splitlines()[-2]
    assert list(api.report("my runs", data=scene_folder).tables["models"].runs[:4]) == [2] * 4
    assert (
        run("report", *Path("my runs").iterdir(), "--data", scene_folder, "--out", "a.html")[0] == 0
    )


def test_a_bad_value_stops_a_sweep_at_once_and_a_failed_run_does_not(run, scene_folder):
    for over, cause in [
        ("network.degree=1,x", "whole number"),
        ("network.degre=1", "did you mean"),
        ("loss_floor=0.01,1e-2", "would share"),
        ("batch_size=1,2", "both swept and set"),
    ]:
        assert cause in run(*SWEEP, "--over", over)[2]
    assert "do nothing" in run(*SWEEP, "--over=data.seed=0,1", "--data", scene_folder, "--slurm")[2]
    assert finished() == []
    status, _, errors = run(*SWEEP, "--over", "patch_size=99,1", "--data", scene_folder)
    assert (status, finished()) == (1, ["my runs/polynomial-patch_size=1"])
    assert "1 of 2 runs failed" in errors


def test_slurm_gets_one_task_for_each_run_and_fold(run, scene_folder, monkeypatch):
    stand_in("sbatch", 'printf "%s\\n" "$@" > submitted', monkeypatch)
    over = "--over", "augment.cameras=(),(nikon_5100,canon_5d_mark_ii)", "--config.data.folds=2"
    assert run(*SWEEP, *over, "--data", scene_folder, "--slurm=--gpus=1 -p 'a b'")[0] == 0
    *flags, wrap = Path("submitted").read_text().splitlines()
    assert {"--array=0-3", "--gpus=1", "a b", "--requeue"} <= set(flags)
    assert finished() == []
    task = os.environ | {"SLURM_ARRAY_TASK_ID": "3"}
    subprocess.run(["sh", "-c", wrap.removeprefix("--wrap=")], env=task, check=True)
    assert finished() == ["my runs/polynomial-cameras=nikon_5100,canon_5d_mark_ii/fold-1"]


def test_a_requeued_job_does_not_overwrite_its_own_work(run, scene_folder, monkeypatch):
    command = *SWEEP, "--data", scene_folder, "--overwrite"
    run(*command)
    assert "resuming" not in run(*command)[1]
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "resuming" in run(*command)[1]


@pytest.mark.parametrize(("task", "expected"), [("", None), ("2", 2)])
def test_the_batch_script_starts_a_sweep(task, expected, run, monkeypatch):
    stand_in("jaxspec", 'printf "%s\\n" "$@"', monkeypatch)
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", task)
    script = Path(__file__).parents[2] / "launch/sweep.sh"
    words = "out", "0,5", "configs/a.py:small+ea", "b.py", "--", "--data", "my scenes"
    args = parse(subprocess.check_output([script, *words], text=True).splitlines())
    assert (args.configs, args.over) == (list(words[2:4]), [("seed", ["0", "5"])])
    assert (args.out, args.data, args.task) == (Path("out"), Path("my scenes"), expected)
