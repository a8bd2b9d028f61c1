"""Fitting some or all of the repeats of one cell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxspec.errors import InputError
from jaxspec.regression import mlp
from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.ensemble import Networks
from jaxspec.regression.kernel import fit_kernel
from jaxspec.regression.methods import Regressor, fit_method, to_record
from jaxspec.regression.polynomial import fit_polynomial
from jaxspec.regression.readings import Examples, group_duplicates, linearization
from jaxspec.regression.scaling import Scaling
from jaxspec.regression.solver import Samples, Stop
from jaxspec.spectra.containers import Pairs
from jaxspec.study.cells import SOLVERS, Cell
from jaxspec.study.data import StudyData
from jaxspec.study.protocol import Protocol
from jaxspec.study.splits import Split, draw_split

_Readings = Float[np.ndarray, "samples inputs"]


class TrainedNetwork(NamedTuple):
    """One repeat of a cell of networks: all that is needed to score it or to average it."""

    layers: list[Float[np.ndarray, "_ _"]]
    """From readings to spectra, with the scaling folded in."""
    epochs: int
    trials: int
    stop: int


@dataclass(frozen=True)
class Fits:
    """Models of one method and shape."""

    cell: Cell
    repeats: Sequence[int]
    """The number of each model among the cell's repeats."""
    split: Split
    models: list[Regressor]
    predictions: Float[np.ndarray, "models samples bands"]
    coefficients: int
    iterations: Any = 0
    trials: Any = 0
    stop: Any = "solved"
    linearization: dict[str, np.ndarray] = field(default_factory=dict)
    """``white`` and ``gamma``, if the models take ``(readings / white) ** gamma``."""
    out_of_bag: float = np.nan
    """An ensemble's MSE on the learning set, each sample by the members not trained on it."""


def readings_of(cell: Cell, pairs: Pairs) -> _Readings:
    """Return each of the cell's cameras' channels in turn."""
    return np.hstack([pairs.readings[name] for name in cell.cameras.split("+")])


def fit_cell(
    cell: Cell,
    data: StudyData,
    protocol: Protocol,
    repeats: Sequence[int],
    networks: dict[int, TrainedNetwork],
    threads: int = 1,
    on_progress: Callable[[int], object] = lambda fitted: None,
) -> Iterator[Fits]:
    """Yield the models of some of a cell's repeats, then any ensemble of them.

    ``networks`` are the repeats that need no training, and it gains those that are trained here.
    ``threads`` share the networks. ``on_progress`` is given the number of models fitted so far.
    """
    if cell.method in SOLVERS:
        untrained = [repeat for repeat in repeats if repeat not in networks]
        if len(untrained) == 1 and protocol.repeats > 1 and cell.method != "lm":
            # XLA rounds a lone network's first gradient otherwise than it does in a fresh grid.
            untrained = [untrained[0], untrained[0]]
        if untrained:
            networks |= _train(
                cell, data, protocol, untrained, threads=threads, on_progress=on_progress
            )
        yield from _network_fits(cell, data, protocol, {r: networks[r] for r in repeats})
    elif cell.method == "polynomial":
        yield _fit_polynomials(cell, data, protocol.seed, repeats)
    elif cell.method == "kernel":
        yield _fit_kernel(cell, data, protocol.seed)
    else:
        # One at a time, since each repeat has its own linearization.
        for count, repeat in enumerate(repeats, 1):
            yield _fit_registered(cell, data, protocol.seed, repeat)
            on_progress(count)


def _draw_splits(
    cell: Cell, data: StudyData, seed: int, repeats: Sequence[int]
) -> tuple[Split, list[np.random.Generator]]:
    """Return the repeats' splits, stacked, and each one's generator as its split left it."""
    rngs = [cell.rng(seed, repeat) for repeat in repeats]
    splits = [draw_split(data.groups, cell.learning_size, seed, rng) for rng in rngs]
    return Split(*map(np.stack, zip(*splits, strict=True))), rngs


def _fit_polynomials(cell: Cell, data: StudyData, seed: int, repeats: Sequence[int]) -> Fits:
    x, y = readings_of(cell, data.pairs), data.pairs.spectra.values
    split, _ = _draw_splits(cell, data, seed, repeats)
    models: list[Any] = [fit_polynomial(x[rows], y[rows], cell.degree) for rows in split.training]
    predictions = np.stack([model(x) for model in models])
    return Fits(cell, repeats, split, models, predictions, models[0].coefficients.size)


def _fit_kernel(cell: Cell, data: StudyData, seed: int) -> Fits:
    split = _draw_splits(cell, data, seed, [0])[0].undivided()
    rows = split.training[0]
    x, curve = _linear_readings(cell, data, rows)
    y = data.pairs.spectra.values
    model = fit_kernel(Examples(x[rows], y[rows], group_duplicates(y[rows])))
    predictions = np.asarray(model(x))[None]
    return Fits(
        cell, [0], split, [model], predictions, model.coefficients.size, linearization=curve
    )


def _fit_registered(cell: Cell, data: StudyData, seed: int, repeat: int) -> Fits:
    split, _ = _draw_splits(cell, data, seed, [repeat])
    rows = split.training[0]
    x, curve = _linear_readings(cell, data, rows)
    _, groups = np.unique(data.groups[rows], return_inverse=True)
    spectra = data.pairs.spectra
    examples = Examples(x[rows], spectra.values[rows], groups, spectra.wavelengths)
    model = fit_method(cell.method, examples)
    predictions = np.asarray(model(x))[None]
    if not np.isfinite(predictions).all():
        raise InputError(
            f"the method {cell.method} gave values that are NaN or infinite, for {cell.cameras} "
            f"with a learning set of {cell.learning_size}"
        )
    stored = jax.tree.leaves(to_record(model)["fields"])
    coefficients = sum(leaf.size for leaf in stored if isinstance(leaf, np.ndarray))
    return Fits(cell, [repeat], split, [model], predictions, coefficients, linearization=curve)


def _linear_readings(
    cell: Cell, data: StudyData, training: Int[np.ndarray, " _"]
) -> tuple[_Readings, dict[str, np.ndarray]]:
    """Return all the readings made linear, and the curve, which only ``training`` decides."""
    x, y = readings_of(cell, data.pairs).clip(0), data.pairs.spectra.values
    white, gamma = linearization(x[training], y[training], data.channel_counts(cell.cameras))
    return (x / white) ** gamma, {"white": white, "gamma": gamma}


def _train(
    cell: Cell, data: StudyData, protocol: Protocol, repeats: Sequence[int], **training: Any
) -> dict[int, TrainedNetwork]:
    x, y = readings_of(cell, data.pairs), data.pairs.spectra.values
    split, rngs = _draw_splits(cell, data, protocol.seed, repeats)
    inputs, targets = Scaling.of_inputs(x[split.training]), Scaling.of_targets(y[split.training])
    sizes = (cell.inputs, *cell.hidden, y.shape[1])
    drawn = [mlp.pad_neurons(mlp.nguyen_widrow(sizes, rng), cell.padded) for rng in rngs]
    input_padding = [(0, 0), (0, cell.padded[0] - cell.inputs), (0, 0)]

    def on_device(values: np.ndarray) -> jax.Array:
        # Named, so that the work stays there in any thread.
        return jax.device_put(values.astype(np.float32), jax.config.values["jax_default_device"])

    def samples(rows: np.ndarray) -> Samples:
        scaled = np.pad(inputs.apply(x[rows]).mT, input_padding)
        return Samples(on_device(scaled), on_device(targets.apply(y[rows]).mT))

    weights = tuple(on_device(np.stack(layer)) for layer in zip(*drawn, strict=True))
    solver = protocol.solvers[cell.method]
    state = jax.device_get(
        train_networks(
            weights, samples(split.training), samples(split.validation), solver, **training
        )
    )
    layers = Networks.of(mlp.trim_neurons(state.best_weights, sizes), inputs, targets).layers
    return {
        repeat: TrainedNetwork(
            [layer[index] for layer in layers],
            int(state.epochs[index]),
            int(state.trials[index]),
            int(state.stop[index]),
        )
        for index, repeat in enumerate(repeats)
    }


def _network_fits(
    cell: Cell, data: StudyData, protocol: Protocol, networks: Mapping[int, TrainedNetwork]
) -> Iterator[Fits]:
    x, y = readings_of(cell, data.pairs), data.pairs.spectra.values
    repeats, trained = list(networks), list(networks.values())
    by_layer = zip(*(network.layers for network in trained), strict=True)
    stacked = Networks([np.stack(layer) for layer in by_layer])
    members = Fits(
        cell,
        repeats,
        split=_draw_splits(cell, data, protocol.seed, repeats)[0],
        models=[stacked.member(index) for index in range(len(repeats))],
        predictions=stacked.each(x),
        coefficients=mlp.coefficient_count((cell.inputs, *cell.hidden, y.shape[1])),
        iterations=np.array([network.epochs for network in trained]),
        trials=np.array([network.trials for network in trained]),
        stop=[Stop(network.stop).name.lower() for network in trained],
    )
    for output in protocol.outputs(cell):
        if output == cell:
            yield members
        elif len(repeats) == protocol.repeats:
            yield _ensemble(members, stacked, y)


def _ensemble(members: Fits, stacked: Networks, y: Float[np.ndarray, "samples bands"]) -> Fits:
    _, validation, test, _ = members.split.masks(len(y)).swapaxes(0, 1)
    held_out = validation | test
    rows = held_out.any(0)
    sums = np.einsum("ms,msb->sb", held_out.astype(np.float32), members.predictions)
    out_of_bag = sums[rows] / held_out.sum(0)[rows, None]
    return Fits(
        replace(members.cell, method="ensemble"),
        repeats=[0],
        split=members.split.undivided(),
        models=[stacked],
        predictions=members.predictions.mean(0, keepdims=True),
        coefficients=members.coefficients * len(members.models),
        iterations=members.iterations.sum(),
        trials=members.trials.sum(),
        out_of_bag=float(np.mean((out_of_bag - y[rows]) ** 2)),
    )
