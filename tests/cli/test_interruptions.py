"""Kills, signals, rival commands and a full device."""

import itertools
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from jaxspec import api
from jaxspec.cli import file_commands
from jaxspec.errors import InputError
from jaxspec.runs.checkpoints import Checkpoints
from jaxspec.training import loop
from jaxspec.workflows import calibrate, reconstruct
from tests import photographs as simulated
from tests.builders import flags

LAUNCH = Path(__file__).parents[2] / "launch"
GREY = np.full((4, 4, 3), 100, np.uint8)


def pairs():
    return api.Pairs(
        simulated.classic(), {"camera": simulated.linear_image(simulated.classic().values)}
    )


def fake_command(name, script, monkeypatch):
    Path(name).write_text(f"#!/bin/bash\n{script}\n")
    Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")


def after_a_rival(module, name, rival, monkeypatch):
    """Make a command meet another's output at one of its steps."""
    step = getattr(module, name)

    def delayed(*arguments):
        monkeypatch.setattr(module, name, step)
        with ThreadPoolExecutor() as pool:
            pool.submit(rival).result()
        return step(*arguments)

    monkeypatch.setattr(module, name, delayed)


def test_of_two_commands_with_one_output_the_later_fails(tmp_path, monkeypatch):
    cube, model = tmp_path / "a.npy", tmp_path / "m"
    after_a_rival(
        reconstruct, "_write", lambda: api.reconstruct_to_files({cube: GREY}), monkeypatch
    )
    with pytest.raises(InputError, match="another command has written"):
        api.reconstruct_to_files({cube: GREY[:2]})
    assert np.load(cube).shape[0] == 4
    after_a_rival(
        calibrate, "fit_calibration", lambda: api.calibrate(pairs(), model, "pca"), monkeypatch
    )
    with pytest.raises(InputError, match="another command has written"):
        api.calibrate(pairs(), model, "wiener")
    assert api.load_model(model).metadata.method == "pca"


@pytest.mark.parametrize("fatal", range(1, 6))
def test_a_kill_during_the_renames_leaves_what_opens_and_can_be_replaced(
    fatal, tmp_path, monkeypatch
):
    def write(where, method, image):
        api.calibrate(pairs(), where / "m", method, overwrite=True)
        api.reconstruct_to_files({where / "c/a.npy": image}, overwrite=True)

    calls = {"m": itertools.count(), "c": itertools.count()}

    def rename(source, target, real=Path.rename):
        # A kill leaves the folder as it is at this moment.
        name = source.relative_to(tmp_path).parts[0]
        if next(calls[name]) == fatal:
            subprocess.run(["cp", "-r", tmp_path / name, tmp_path / "killed"], check=True)
        return real(source, target)

    write(tmp_path, "pca", GREY)
    (killed := tmp_path / "killed").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename)
        write(tmp_path, "wiener", GREY[:2])
    assert not (killed / "m/model.json").exists()
    assert api.load_model(killed / "m").metadata.method == "wiener"
    write(killed, "pca", GREY[:3])
    assert np.load(killed / "c/a.npy").shape[0] == 3


@pytest.mark.parametrize(
    ("number", "status", "requeued"),
    [(signal.SIGINT, 130, False), (signal.SIGTERM, 143, False), (signal.SIGUSR1, 143, True)],
)
@pytest.mark.parametrize("command", ["train --workdir run", "sweep --over seed=0,1 --out runs"])
def test_a_signal_in_the_last_step_ends_the_command(
    command, number, status, requeued, run, scene_folder, monkeypatch
):
    def validate(*arguments, real=loop._validate):
        signal.raise_signal(number)
        return real(*arguments)

    monkeypatch.setattr(loop, "_validate", validate)
    fake_command("scontrol", 'echo "$@" > asked', monkeypatch)
    for name, value in {"JOB_ID": "9", "ARRAY_JOB_ID": "7", "ARRAY_TASK_ID": "2"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    config = "--config", "configs/polynomial.py", *flags({"batch_size": "100"})
    assert run(*command.split(), *config, "--data", scene_folder)[0] == status
    (saved,) = Path().rglob("model.json")
    assert Checkpoints(saved.parent).best() is not None
    assert [path.read_text() for path in Path().glob("asked")] == ["requeue 7_2\n"] * requeued


@pytest.mark.parametrize("script", ["train.sbatch", "grid.sbatch", "sweep.sh"])
def test_slurm_is_asked_to_warn_of_the_time_limit(script):
    assert "USR1@" in (LAUNCH / script).read_text().partition("#SBATCH --signal=")[2].split()[0]


def test_a_full_device_gets_one_line_and_a_small_command_reserves_none(run, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE")
    monkeypatch.setattr(
        file_commands, "convert", lambda _: jnp.ones((2**25, 2**25)).block_until_ready()
    )
    status, _, errors = run("convert", "a.csv", "b.csv")
    assert (status, len(errors.splitlines()), "out of memory" in errors) == (1, 1, True)
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


def test_a_mistyped_run_is_named_as_the_fault(run, fitted, scene_folder):
    with pytest.raises(InputError, match="rnu is not a model folder"):
        api.report("rnu")
    for runs in (["rnu"], [fitted, "rnu"]):
        assert "rnu is not a model folder" in run("report", *runs, "--data", scene_folder)[2]


def test_a_models_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    model, rows = api.calibrate(pairs(), tmp_path, "kernel").model, []

    def forward(inputs, real=model.forward):
        rows.append(len(inputs))
        return real(inputs)

    monkeypatch.setattr(model, "forward", forward)
    assert len(api.reconstruct_table(np.full((70_000, 3), 0.3), model).values) == 70_000
    assert max(rows) < 70_000
