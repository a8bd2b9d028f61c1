"""Fitting all the repeats of one cell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxspec.regression import mlp
from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.ensemble import Networks
from jaxspec.regression.kernel import fit_kernel
from jaxspec.regression.methods import Regressor
from jaxspec.regression.polynomial import fit_polynomial
from jaxspec.regression.readings import Examples, group_duplicates, linearization
from jaxspec.regression.scaling import Scaling
from jaxspec.regression.solver import Samples, Stop
from jaxspec.spectra.containers import Pairs
from jaxspec.study.cells import Cell
from jaxspec.study.data import StudyData
from jaxspec.study.protocol import Protocol
from jaxspec.study.splits import Split, draw_split

_Readings = Float[np.ndarray, "samples inputs"]
_Targets = Float[np.ndarray, "samples bands"]


@dataclass(frozen=True)
class Fits:
    """The models of one method and shape."""

    cell: Cell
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


def fit_cell(cell: Cell, data: StudyData, protocol: Protocol, **training: Any) -> Iterator[Fits]:
    """Yield a cell's models, then any ensemble of them. ``training`` goes to `train_networks`."""
    x, y = readings_of(cell, data.pairs), data.pairs.spectra.values
    rngs = [cell.rng(protocol.seed, repeat) for repeat in range(protocol.repeats)]
    splits = [draw_split(data.groups, cell.learning_size, protocol.seed, rng) for rng in rngs]
    split = Split(*map(np.stack, zip(*splits, strict=True)))
    if cell.method == "kernel":
        yield _fit_kernel(cell, x, y, split.undivided())
    elif cell.method == "polynomial":
        models: list[Any] = [fit_polynomial(x[r], y[r], cell.degree) for r in split.training]
        predictions = np.stack([model(x) for model in models])
        yield Fits(cell, split, models, predictions, models[0].coefficients.size)
    else:
        train = partial(train_networks, solver=protocol.solvers[cell.method], **training)
        fits, together = _fit_networks(cell, x, y, split, rngs, train)
        if cell.method in protocol.model_counts(cell):
            yield fits
        if "ensemble" in protocol.model_counts(cell):
            yield _ensemble(fits, together, y)


def _fit_kernel(cell: Cell, x: _Readings, y: _Targets, split: Split) -> Fits:
    rows, x = split.training[0], x.clip(0)
    white, gamma = linearization(x[rows], y[rows], [3] * (x.shape[1] // 3))
    linear = (x / white) ** gamma
    model = fit_kernel(Examples(linear[rows], y[rows], group_duplicates(y[rows])))
    fits = Fits(cell, split, [model], np.asarray(model(linear))[None], model.coefficients.size)
    return replace(fits, linearization={"white": white, "gamma": gamma})


def _fit_networks(
    cell: Cell,
    x: _Readings,
    y: _Targets,
    split: Split,
    rngs: list[np.random.Generator],
    train: Callable[..., Any],
) -> tuple[Fits, Networks]:
    inputs, targets = Scaling.of_inputs(x[split.training]), Scaling.of_targets(y[split.training])
    sizes, padded = (x.shape[1], *cell.hidden, y.shape[1]), cell.padded
    drawn = [mlp.pad_neurons(mlp.nguyen_widrow(sizes, rng), padded) for rng in rngs]

    def on_device(values: np.ndarray) -> jax.Array:
        # Named, so that the work stays there in any thread.
        return jax.device_put(values.astype(np.float32), jax.config.values["jax_default_device"])

    def samples(rows: np.ndarray) -> Samples:
        scaled = np.pad(inputs.apply(x[rows]).mT, [(0, 0), (0, padded[0] - sizes[0]), (0, 0)])
        return Samples(on_device(scaled), on_device(targets.apply(y[rows]).mT))

    weights = tuple(on_device(np.stack(layer)) for layer in zip(*drawn, strict=True))
    state = jax.device_get(train(weights, samples(split.training), samples(split.validation)))
    together = Networks.of(mlp.trim_neurons(state.best_weights, sizes), inputs, targets)
    models: list[Any] = [together.member(index) for index in range(len(rngs))]
    stops = [Stop(code).name.lower() for code in state.stop.tolist()]
    effort = state.epochs.astype(np.int64), state.trials.astype(np.int64), stops
    fits = Fits(cell, split, models, together.each(x), mlp.coefficient_count(sizes), *effort)
    return fits, together


def _ensemble(members: Fits, together: Networks, y: _Targets) -> Fits:
    held = members.split.masks(len(y))[:, 1:3].any(1)
    rows = held.any(0)
    sums = np.einsum("ms,msb->sb", held.astype(np.float32), members.predictions)
    return Fits(
        replace(members.cell, method="ensemble"),
        members.split.undivided(),
        [together],
        members.predictions.mean(0, keepdims=True),
        members.coefficients * len(members.models),
        members.iterations.sum(),
        members.trials.sum(),
        out_of_bag=float(np.mean((sums[rows] / held.sum(0)[rows, None] - y[rows]) ** 2)),
    )
