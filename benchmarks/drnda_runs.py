"""``jaxspec train`` as a command."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Command, Machine, Row, isolated, verdict
from benchmarks.networks import write_scenes
from jaxspec.evaluation.scenes import Scoring, score_scenes
from jaxspec.models.network import NetworkModel
from jaxspec.models.store import load_model
from jaxspec.runs.progress import duration
from jaxspec.spectra.metrics import mrae
from jaxspec.workflows.scene_data import training_splits


def start_rows(machine: Machine) -> Iterator[Row]:
    """Time the ``paper`` variant from the start of its process to the start of its first step."""
    command = Command()
    (scenes := command.workdir.with_name("data")).mkdir()
    write_scenes(scenes, 8)
    words = "train", "--config", "configs/drnda.py:paper", "--data", str(scenes)
    for name, limit in {"cold": 60, "cached": 15}.items():
        seconds = command.seconds(*words, until="compiled;")
        target = verdict(f"{limit} s", seconds <= limit) if machine.on_cpu else ""
        yield Row(f"DRN-DA, start to first step, {name}", duration(seconds), target=target)


def precision_rows(machine: Machine) -> Iterator[Row]:
    """Train the demo in each precision, and run one model's weights in both."""
    for precision in ("float32", "bfloat16"):
        command = Command()
        command.seconds("train", "--config", "configs/drnda.py", f"--config.precision={precision}")
        errors, distance = isolated(_score, command.workdir)
        scores = ", ".join(f"{error:.4f} run in {name}" for name, error in errors.items())
        yield Row(
            f"Demo trained in {precision}, synthetic scenes",
            f"MRAE {scores}",
            difference=f"{distance:.0e}",
        )


def _score(workdir: Path) -> tuple[dict[str, float], float]:
    """Return the test MRAE in each precision, and the MRAE of one's output against the other's."""
    trained = load_model(workdir)
    assert isinstance(trained, NetworkModel)
    models = {}
    for precision in ("float32", "bfloat16"):
        metadata = replace(
            trained.metadata, config=trained.metadata.config | {"precision": precision}
        )
        models[precision] = NetworkModel(metadata).with_trees(trained.trees())
    scenes = training_splits(trained.metadata.config["data"], None, None)["test"]
    scores = score_scenes(list(models.values()), scenes, Scoring())
    errors = {name: one.mean["mrae"] for name, one in zip(models, scores, strict=True)}
    distances = []
    for scene in scenes:
        exact, rounded = (model.predict(scene.open()[0]).spectra for model in models.values())
        distances.append(float(mrae(rounded, exact)))
    return errors, fmean(distances)
