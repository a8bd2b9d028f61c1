import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import jax
import numpy as np
import pytest
from orbax.checkpoint import v1 as ocp
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from jaxspec.datasets.patches import PatchSampler
from jaxspec.errors import DivergedError, InputError
from jaxspec.models.store import load_model
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import on_cpu
from jaxspec.workflows.train import train
from tests.builders import TINY, flags, write_scenes

LARGE = {"patch_size": "64", "optimizer.name": "adam", "optimizer.learning_rate": "1e-3"}
SHORT = LARGE | {"steps": "4", "validate_every": "2"}


def tiny(**changes):
    return load_config("configs/drnda.py:small", TINY | changes)


def logged_metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def final_state(workdir):
    return jax.tree.leaves(ocp.load_checkpointables(workdir / "checkpoints" / TINY["steps"]))


def test_training_learns_and_records(trained):
    lines = logged_metrics(trained)
    assert [line["step"] for line in lines] == [1, 10, 20, 30, 40, 50, 60]
    assert lines[-1]["loss"] < 0.75 * lines[0]["loss"]
    errors = {line["step"]: line["valid_mrae"] for line in lines if "valid_mrae" in line}
    assert load_model(trained).run.step == min(errors, key=errors.get)
    events = EventAccumulator(str(trained / "tensorboard")).Reload().Scalars("valid_mrae")
    assert {event.step: event.value for event in events} == pytest.approx(errors)


def test_a_killed_run_resumes_to_the_same_weights(trained, scene_folder, tmp_path):
    command = [sys.executable, "-m", "jaxspec.train", "--config", "configs/drnda.py:small"]
    command += ["--data", scene_folder, "--workdir", tmp_path, *flags(TINY)]
    # A save after every step makes it likely that the kill lands inside one.
    with subprocess.Popen(
        [*command, "--config.save_every_seconds=0"], stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout:
            if line.startswith("step 23/"):
                process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "checkpoints" / TINY["steps"]).exists()

    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "resuming after step" in output
    for resumed, unbroken in zip(final_state(tmp_path), final_state(trained), strict=True):
        np.testing.assert_array_equal(resumed, unbroken)
    steps = [line["step"] for line in logged_metrics(tmp_path)]
    assert steps == sorted(set(steps))


def test_a_run_on_two_devices_resumes_on_one(tmp_path):
    write_scenes(tmp_path / "scenes", 4, size=(64, 64))
    config = tiny(**SHORT)
    train(config, tmp_path / "two", tmp_path / "scenes")

    def unplugged(sampler, step, batch=PatchSampler.batch):
        if step == 2:
            raise KeyboardInterrupt
        return batch(sampler, step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PatchSampler, "batch", unplugged)
        with pytest.raises(KeyboardInterrupt):
            train(config, tmp_path / "one", tmp_path / "scenes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "local_device_count", lambda: 1)
        train(config, tmp_path / "one", tmp_path / "scenes")
    assert [line["step"] for line in logged_metrics(tmp_path / "one")] == [1, 2, 4]
    for one, two in zip(
        logged_metrics(tmp_path / "one"), logged_metrics(tmp_path / "two"), strict=True
    ):
        assert one["loss"] == pytest.approx(two["loss"], rel=1e-4)


@contextmanager
def two_processes(settings, workdir, data):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "jaxspec.train", "--config", "configs/drnda.py:small"]
    command += ["--data", data, "--workdir", workdir, *flags(TINY | settings)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    both = [
        subprocess.Popen(
            [*command, "--coordinator", address, f"--process={index}/2"],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in (0, 1)
    ]
    try:
        yield both
    finally:
        for process in both:
            process.kill()


def assert_same_metrics(first, second):
    for one, two in zip(logged_metrics(first), logged_metrics(second), strict=True):
        for metric in set(one) & {"step", "loss", "valid_mrae"}:
            assert one[metric] == pytest.approx(two[metric], rel=1e-4 if on_cpu() else 1e-2)


def test_two_processes_train_as_one_does(tmp_path):
    write_scenes(tmp_path / "scenes", 4, size=(64, 64))
    settings = SHORT | {"batch_size": "4"}
    with two_processes(settings, tmp_path / "two [2]", tmp_path / "scenes") as both:
        train(tiny(**settings), tmp_path / "one", tmp_path / "scenes")
        assert [process.wait(300) for process in both] == [0, 0]
    assert_same_metrics(tmp_path / "one", tmp_path / "two [2]")
    again = train(tiny(**settings), tmp_path / "two [2]", tmp_path / "scenes")
    assert again.valid_mrae == logged_metrics(tmp_path / "two [2]")[-1]["valid_mrae"]
    assert load_model(tmp_path / "two [2]").run.step == 4


def test_two_processes_stop_together_and_resume_on_one_device(tmp_path, monkeypatch):
    write_scenes(tmp_path / "scenes", 4, size=(64, 64))
    settings = LARGE | {"batch_size": "4", "steps": "30", "log_every": "1", "average": "0.9"}
    with two_processes(settings, tmp_path / "two", tmp_path / "scenes") as both:
        # One process is told to stop, and both must save and do so.
        next(line for line in both[1].stdout if line.startswith("step 1/"))
        both[1].terminate()
        assert [process.wait(300) for process in both] == [143, 143]
    assert load_model(tmp_path / "two").run.latest in (10, 20)

    monkeypatch.setattr(jax, "local_device_count", lambda: 1)
    for workdir in ("one", "two"):
        train(tiny(**settings), tmp_path / workdir, tmp_path / "scenes")
    assert_same_metrics(tmp_path / "one", tmp_path / "two")


def test_a_finished_run_is_left_alone_and_changes_are_refused(trained, scene_folder, tmp_path):
    workdir = shutil.copytree(trained, tmp_path / "run")
    moved = shutil.copytree(scene_folder, tmp_path / "moved")
    train(tiny(log_every="7", microbatch="1"), workdir, moved)
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        train(tiny(seed="1"), workdir, moved)
    write_scenes(moved / "train", 1, seed=9)
    with pytest.raises(InputError, match="train/scene_9_0 is new"):
        train(tiny(), workdir, moved)
    assert logged_metrics(workdir) == logged_metrics(trained)


def test_a_loss_that_is_not_finite_stops_the_run_at_the_last_good_checkpoint(
    scene_folder, tmp_path, monkeypatch
):
    healthy = PatchSampler.batch

    def spoilt(sampler, step):
        images, cubes = healthy(sampler, step)
        return images * np.nan if step == 24 else images, cubes

    monkeypatch.setattr(PatchSampler, "batch", spoilt)
    with pytest.raises(DivergedError, match=r"not finite at step 25.*step 20 is kept"):
        train(tiny(), tmp_path, scene_folder)
    saved = load_model(tmp_path)
    assert saved.run.step == 20
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(saved.network))
