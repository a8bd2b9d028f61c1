"""Whether jaxspec works on this device at the published sizes: tests, memory and a whole run."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import jax

from benchmarks.harness import Command, Machine, Row, isolated
from benchmarks.networks import random_batch, time_training
from jaxspec.runs.configs import load_config
from jaxspec.runs.progress import duration
from jaxspec.workflows.evaluate import evaluate

_TESTS = (
    *("tests/networks/test_fast_paths.py", "tests/training/test_step.py"),
    *("tests/regression/test_levenberg_marquardt.py", "tests/networks/test_built_in.py"),
)
# Those with the largest activations first.
_NETWORKS = (
    *("pdfn", "hscnn_d", "restormer", "awan", "hdran", "mirnet", "mprnet", "mst", "hrnet"),
    *("hinet", "hdnet", "hscnn_r", "edsr"),
)


def test_rows(machine: Machine) -> Iterator[Row]:
    """Run the tests of the code that has a path of its own on a GPU, such as cuDNN's."""
    failed = False
    for path in _TESTS[:1] if machine.rehearsal else _TESTS:
        command = [sys.executable, "-m", "pytest", "--numprocesses=0", "--quiet", path]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        print(result.stdout, file=sys.stderr)
        failed |= result.returncode != 0
        yield Row(f"`{path}`", result.stdout.strip().rpartition("\n")[2] or "did not run")
    if failed:
        sys.exit("some tests failed")


def microbatch_rows(machine: Machine) -> Iterator[Row]:
    """Take steps of each other network's ``paper``, with the microbatch that should fit."""
    for name in _NETWORKS[-1:] if machine.rehearsal else _NETWORKS:
        config = load_config(f"configs/{name}.py:{'small' if machine.rehearsal else 'paper'}")
        try:
            timed = isolated(time_training, config, random_batch(config), 3)
        except jax.errors.JaxRuntimeError as error:
            yield Row(f"`{name}.py` step", f"**failed**: {str(error).partition(':')[0]}")
        else:
            yield Row(f"`{name}.py` step", f"{duration(timed.seconds)}, {timed.peak / 1e9:.1f} GB")


def cave_rows(machine: Machine) -> Iterator[Row]:
    """Train DRN-DA's ``paper`` on CAVE, and score it. This needs --cave."""
    if machine.cave is None:
        sys.exit("name a folder of CAVE's scenes with --cave")
    words = ["--config=configs/drnda.py:paper+cave"]
    if machine.rehearsal:
        words = ["--config=configs/drnda.py:demo+cave", "--config.steps=2"]
    command = Command()
    seconds = command.seconds("train", *words, f"--data={machine.cave}")
    scores = isolated(_scores, command.workdir, machine.cave)
    yield Row(f"DRN-DA `paper` on {machine.cave.name}", f"{duration(seconds)}; {scores}")


def _scores(workdir: Path, data: Path) -> str:
    result = evaluate(workdir, data)
    assert result.baseline is not None
    listed = ", ".join(f"{name.upper()} {value:.4f}" for name, value in result.model.mean.items())
    return f"step {result.step}: {listed}; the baseline's MRAE {result.baseline.mean['mrae']:.4f}"
