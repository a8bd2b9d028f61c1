"""DRN-DA's ``paper`` variant against the same network, with the same weights, in PyTorch."""

import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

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
from jaxspec.models.network import NetworkModel, SplitNetwork
from jaxspec.models.runs import RunMetadata
from jaxspec.networks.flops import count_flops
from jaxspec.runs.configs import load_config
from jaxspec.runs.progress import duration
from jaxspec.spectra.containers import RGB, wavelength_range
from jaxspec.spectra.recipes import SIMULATED, Simulator
from jaxspec.training.losses import build_loss
from jaxspec.training.optimizer import build_optimizer, build_schedule
from jaxspec.training.step import BatchSharding, make_step, start_state
from jaxspec.workflows.scene_data import cached_scenes

NTIRE_2020, NTIRE_2018 = (482, 512), (1300, 1392)
_CONFIG = load_config("configs/drnda.py:paper")
_WAVELENGTHS = wavelength_range(*_CONFIG.data.wavelengths)


class Timed(NamedTuple):
    """One of our measurements."""

    seconds: float
    answer: np.ndarray
    flops: float
    peak: int


def training_rows(machine: Machine) -> Iterator[Row]:
    """Time a step of the paper's recipe, and the loading of its patches.

    The answer that is compared is the first layer's gradient, which passes through all the others.
    """
    rng = np.random.default_rng(0)
    shape = (_CONFIG.batch_size, _CONFIG.patch_size, _CONFIG.patch_size)
    batch = [rng.uniform(0.05, 1, (*shape, n)).astype(np.float32) for n in (3, len(_WAVELENGTHS))]
    ours = isolated(_time_training, batch, machine.runs)
    eager, compiled, distance = _time_peers(machine, ours, "time_training", *batch, _CONFIG)
    if machine.on_cpu:
        target = verdict("1.3", min(eager, compiled) >= 1.3 * ours.seconds)
    else:
        met = eager >= 2 * ours.seconds and compiled > ours.seconds
        target = verdict("2 against eager, 1 against compiled", met)
    yield _row(
        f"DRN-DA step, batch of {shape[0]}", machine, ours, eager, compiled, distance, target
    )

    loading = isolated(_time_loading)
    rate, share = shape[0] / loading, loading / ours.seconds
    yield Row(
        "Patch loading",
        f"{rate:,.0f} patches/s, {share:.2%} of a step",
        target=verdict("2,000/s, 2%", rate >= 2000 and share < 0.02) if machine.on_cpu else "",
    )


def image_rows(machine: Machine) -> Iterator[Row]:
    """Time a whole image: NTIRE 2020's size on a CPU, and NTIRE 2018's on a GPU."""
    size = NTIRE_2020 if machine.on_cpu else NTIRE_2018
    image = np.random.default_rng(0).random((*size, 3), np.float32)
    ours = isolated(time_image, "paper", image, machine.runs)
    eager, compiled, distance = _time_peers(machine, ours, "time_image", image)
    met = min(eager, compiled) >= 1.3 * ours.seconds and ours.peak < 4e9
    target = verdict("1.3, 4 GB", met) if machine.on_cpu else ""
    yield _row(f"DRN-DA, {size[0]}x{size[1]}", machine, ours, eager, compiled, distance, target)


def time_image(variant: str, image: np.ndarray, runs: int) -> Timed:
    """Time a variant's prediction, from an image in the host's memory to a cube there."""
    model = _model(variant)
    cubes: dict[str, Any] = {}
    seconds = best_seconds(lambda: cubes.update(last=model.predict(image)), runs)
    # Counted on one device. Sharding adds a few rows to each convolution.
    jaxpr = jax.make_jaxpr(lambda network, x: network(x))(model.network, image[None]).jaxpr
    return Timed(seconds, cubes["last"].spectra, count_flops(jaxpr), peak_bytes())


def write_scenes(folder: Path, scenes: int) -> None:
    """Write cubes of random values, of NTIRE 2020's size."""
    rng = np.random.default_rng(0)
    for index in range(scenes):
        np.save(folder / f"{index}.npy", rng.random((*NTIRE_2020, len(_WAVELENGTHS)), np.float32))


def _model(variant: str) -> NetworkModel:
    """Return seeded weights. Those that start at zero are moved, so that every branch counts."""
    config, rng = load_config(f"configs/drnda.py:{variant}"), np.random.default_rng(0)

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
        steps=0,
        scenes={},
        fingerprints={},
        baseline=[],
    )
    model = NetworkModel(metadata)
    return model.with_trees(jax.tree.map(moved, model.trees()))


def _paper_weights() -> Any:
    return jax.device_get(_model("paper").trees()["weights"])


def _time_training(batch: list[np.ndarray], runs: int) -> Timed:
    model = _model("paper")
    settings = _CONFIG.optimizer.to_dict()
    optimizer = build_optimizer(settings, build_schedule(settings, 10**6))
    sharding = BatchSharding.of(_CONFIG.batch_size, _CONFIG.patch_size, _CONFIG.microbatch)
    loss = build_loss(_CONFIG.to_dict(), _WAVELENGTHS, None)
    step: Any = make_step(SplitNetwork.of(model.network), optimizer, loss, sharding)
    state = start_state(model.trees(), optimizer, sharding)
    rgb, spectra = jax.device_put(batch, sharding.batch)
    flops = count_flops(step.trace(state, rgb, spectra, np.int32(0)).jaxpr.jaxpr)

    def advance() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, rgb, spectra, np.int32(0)))

    advance()
    # After one step, Adam's first moment is a multiple of the gradient.
    moment = optax.tree.get(state["optimizer"], "mu")["shallow"]["first"]["kernel"]
    gradient = np.array(moment) / (1 - _CONFIG.optimizer.b1)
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


def _time_peers(machine: Machine, ours: Timed, name: str, *arguments: Any) -> list[float]:
    """Return the seconds of PyTorch eager and compiled, and our distance from eager's answer."""
    weights = isolated(_paper_weights)
    times, distances = [], []
    for compiled in (False, True):
        seconds, answer = isolated(_call_peer, name, weights, machine, compiled, *arguments)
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
