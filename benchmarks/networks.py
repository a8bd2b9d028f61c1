"""A network's ``paper`` variant against the same network, with the same weights, in PyTorch."""

import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from benchmarks.harness import (
    Machine,
    Row,
    agreement,
    best_seconds,
    isolated,
    peak_bytes,
    verdict,
)
from jaxspec.datasets import folders
from jaxspec.datasets.patches import PatchSampler
from jaxspec.models.network import NetworkModel
from jaxspec.models.runs import RunMetadata
from jaxspec.networks.flops import count_flops
from jaxspec.runs.configs import load_config
from jaxspec.runs.progress import duration
from jaxspec.spectra.containers import RGB, wavelength_range
from jaxspec.spectra.recipes import SIMULATED, Simulator
from jaxspec.training.learners import build_learner
from jaxspec.workflows.scene_data import cached_scenes

NTIRE_2020, NTIRE_2018 = (482, 512), (1300, 1392)
_CONFIG = load_config("configs/drnda.py:paper")
_WAVELENGTHS = wavelength_range(*_CONFIG.data.wavelengths)
_REHEARSED_SIZES = {
    "drnda": {"network.channels": 8, "network.drbs": 1, "network.drabs": 1},
    "mstpp": {"network.stages": 1, "network.levels": 1},
}


class Subject(NamedTuple):
    """A network with a peer, and the least ratios that we aim for on a CPU."""

    title: str
    step_target: float
    image_target: float


SUBJECTS = {"drnda": Subject("DRN-DA", 1.8, 2), "mstpp": Subject("MST++", 1.5, 2)}


class Timed(NamedTuple):
    """One of our measurements."""

    seconds: float
    answer: np.ndarray
    flops: float
    peak: int


def training_rows(machine: Machine, name: str) -> Iterator[Row]:
    """Time a step of the authors' recipe.

    The answer that is compared is the first layer's gradient, which passes through all the others.
    """
    config, subject = _config(machine, name), SUBJECTS[name]
    batch = random_batch(config)
    shape = batch[0].shape
    ours = isolated(time_training, config, batch, machine.runs)
    eager, compiled, distance = _time_peers(machine, config, ours, "time_training", *batch)
    if machine.on_cpu:
        least = subject.step_target
        target = verdict(f"{least:g}", min(eager, compiled) >= least * ours.seconds)
    else:
        target = verdict("2 against compiled", compiled >= 2 * ours.seconds)
        if name == "drnda":
            target += f"; {verdict('1,000 patches/s', shape[0] >= 1000 * ours.seconds)}"
    work = f"{subject.title} step, {shape[0]} patches of {shape[1]}x{shape[2]}"
    yield _row(work, machine, ours, eager, compiled, distance, target)


def image_rows(machine: Machine, name: str) -> Iterator[Row]:
    """Time a whole image: NTIRE 2020's size on a CPU, and NTIRE 2018's on a GPU."""
    config, subject = _config(machine, name), SUBJECTS[name]
    size = (30, 34) if machine.rehearsal else NTIRE_2020 if machine.on_cpu else NTIRE_2018
    image = np.random.default_rng(0).random((*size, 3), np.float32)
    ours = isolated(time_image, config, image, machine.runs)
    eager, compiled, distance = _time_peers(machine, config, ours, "time_image", image)
    least = subject.image_target if machine.on_cpu else 1
    target = verdict(f"{least:g}", min(eager, compiled) >= least * ours.seconds)
    work = f"{subject.title}, {size[0]}x{size[1]}"
    yield _row(work, machine, ours, eager, compiled, distance, target)


def loading_rows(machine: Machine) -> Iterator[Row]:
    """Time the loading of DRN-DA's patches."""
    rate = _CONFIG.batch_size / isolated(_time_loading)
    yield Row("Patch loading", f"{rate:,.0f} patches/s", target=verdict("2,000/s", rate >= 2000))


def time_image(config: ConfigDict, image: np.ndarray, runs: int) -> Timed:
    """Time a config's prediction, from an image in the host's memory to a cube there."""
    model = _model(config)
    cubes: dict[str, Any] = {}
    seconds = best_seconds(lambda: cubes.update(last=model.predict(image)), runs)
    # Counted on one device. Sharding adds a few rows to each convolution.
    jaxpr = jax.make_jaxpr(lambda network, x: network(x))(model.network, image[None]).jaxpr
    return Timed(seconds, cubes["last"].spectra, count_flops(jaxpr), peak_bytes())


def random_batch(config: ConfigDict) -> list[np.ndarray]:
    """Return seeded images and cubes for one step."""
    rng, shape = np.random.default_rng(0), (config.batch_size, config.patch_size, config.patch_size)
    return [rng.uniform(0.05, 1, (*shape, n)).astype(np.float32) for n in (3, len(_WAVELENGTHS))]


def write_scenes(folder: Path, scenes: int) -> None:
    """Write cubes of random values, of NTIRE 2020's size."""
    rng = np.random.default_rng(0)
    for index in range(scenes):
        np.save(folder / f"{index}.npy", rng.random((*NTIRE_2020, len(_WAVELENGTHS)), np.float32))


def _config(machine: Machine, name: str) -> ConfigDict:
    # The peers take the image as it is.
    changes: dict[str, object] = {"input_scaling": "unit"}
    if machine.rehearsal:
        changes |= {"batch_size": 2, "patch_size": 16}
        changes |= _REHEARSED_SIZES[name]
    return load_config(f"configs/{name}.py:paper", changes)


def _model(config: ConfigDict) -> NetworkModel:
    """Return seeded weights. Those that start at zero are moved, so that every branch counts."""
    rng = np.random.default_rng(0)

    def moved(leaf: jax.Array) -> jax.Array:
        return leaf if np.any(np.asarray(leaf)) else jax.device_put(rng.normal(0, 0.1, leaf.shape))

    metadata = RunMetadata(
        wavelengths=_WAVELENGTHS.tolist(),
        quantity="unstated",
        channels=list(RGB),
        encoding=SIMULATED,
        track="",
        camera=None,
        synthetic=True,
        config=config.to_dict(),
        steps=10**6,
        scenes={},
        fingerprints={},
        baseline=[],
    )
    model = NetworkModel(metadata)
    return model.with_trees(jax.tree.map(moved, model.trees()))


def _weights(config: ConfigDict) -> Any:
    return jax.device_get(_model(config).trees()["weights"])


def time_training(config: ConfigDict, batch: list[np.ndarray], runs: int) -> Timed:
    """Time a config's step. For a network that has a peer, the answer is its first gradient."""
    learner = build_learner(_model(config))
    step: Any = learner.step
    state = learner.state
    rgb, spectra = jax.device_put(batch, learner.batch_sharding)
    flops = count_flops(step.trace(state, rgb, spectra, np.int32(0)).jaxpr.jaxpr)

    def advance() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, rgb, spectra, np.int32(0)))

    advance()
    gradient = np.empty(0)
    if config.network.name in SUBJECTS:
        # After one step, Adam's first moment is a multiple of the gradient.
        moments = optax.tree.get(state["optimizer"], "mu")
        first = moments.get("shallow", moments)["first"]["kernel"]
        gradient = np.array(first) / (1 - config.optimizer.b1)
    return Timed(best_seconds(advance, runs - 1), gradient, flops, peak_bytes())


def _time_loading() -> float:
    """Return the mean seconds to bring a batch from the page cache to the device."""
    steps = count()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        write_scenes(Path(folder), 16)
        scenes = cached_scenes(
            folders.find_scenes(Path(folder)), _CONFIG.data.to_dict(), Simulator.of, cache
        )
        sampler = PatchSampler(scenes, _CONFIG.batch_size, _CONFIG.patch_size, 0, _CONFIG.flips)

        def load_fifty() -> None:
            for _ in range(50):
                jax.block_until_ready(jax.device_put(sampler.batch(next(steps))))

        return best_seconds(load_fifty, 3) / 50


def _time_peers(
    machine: Machine, config: ConfigDict, ours: Timed, name: str, *arguments: Any
) -> list[float]:
    """Return the seconds of PyTorch eager and compiled, and our distance from eager's answer."""
    weights = isolated(_weights, config)
    times, distances = [], []
    for compiled in (False, True):
        seconds, answer = isolated(_call_peer, name, config, weights, machine, compiled, *arguments)
        times.append(seconds)
        distances.append(agreement(ours.answer, answer, 1e-3 if machine.on_cpu else 0.1))
    return [*times, distances[0]]


def _call_peer(name: str, *arguments: Any) -> tuple[float, np.ndarray]:
    # Imported here, so that PyTorch never loads into a process that times jaxspec.
    from benchmarks.peers import torch_runs

    return getattr(torch_runs, name)(*arguments)


def _row(
    work: str,
    machine: Machine,
    ours: Timed,
    eager: float,
    compiled: float,
    distance: float,
    target: str,
) -> Row:
    return Row(
        work,
        f"{duration(ours.seconds)}, {ours.peak / 1e9:.1f} GB",
        f"PyTorch eager {duration(eager)}, compiled {duration(compiled)}",
        f"{min(eager, compiled) / ours.seconds:.2f}",
        target,
        f"{distance:.0e}",
        machine.share(ours.flops, ours.seconds, bfloat16=True),
    )
