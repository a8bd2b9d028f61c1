"""Fitting and scoring all the repeats of one cell."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxspec.regression import mlp
from jaxspec.regression.levenberg_marquardt import Rules, Samples, State, Stop, train_networks
from jaxspec.regression.polynomial import fit_polynomial, term_count
from jaxspec.regression.scaling import Scaling
from jaxspec.spectra.containers import Pairs
from jaxspec.spectra.metrics import mse
from jaxspec.study.cells import Cell
from jaxspec.study.splits import Split, draw_split

_Readings = Float[np.ndarray, "samples inputs"]
_Targets = Float[np.ndarray, "samples bands"]
_Fits = tuple[Float[np.ndarray, "repeats samples bands"], dict[str, Any]]
"""Each model's prediction of every sample, and the columns that describe the models."""

_forward = jax.jit(jax.vmap(mlp.forward))


def fit_cell(
    cell: Cell,
    pairs: Pairs,
    repeats: int,
    seed: int,
    rules: Rules,
    on_progress: Callable[[int], object] = lambda finished: None,
    threads: int = 1,
) -> pd.DataFrame:
    """Return the cell's rows of the results table, one a repeat."""
    started = time.perf_counter()
    x = np.hstack([pairs.readings[name] for name in cell.cameras.split("+")])
    y = pairs.spectra.values
    rngs = [cell.rng(seed, repeat) for repeat in range(repeats)]
    splits = [draw_split(len(y), cell.learning_size, seed, rng) for rng in rngs]
    split = Split(*map(np.stack, zip(*splits, strict=True)))
    if cell.method == "polynomial":
        predictions, columns = _fit_polynomials(x, y, split, cell.degree)
    else:
        train = partial(train_networks, rules=rules, threads=threads, on_progress=on_progress)
        predictions, columns = _fit_networks(x, y, split, cell, rngs, train)
    for name, sets in split._asdict().items():
        scored = zip(sets, predictions, strict=True)
        columns[f"mse_{name}"] = [mse(y[rows], predicted[rows]) for rows, predicted in scored]
    columns["seconds"] = (time.perf_counter() - started) / repeats
    columns["simulated"] = pairs.simulated
    return pd.DataFrame({**asdict(cell), "repeat": range(repeats), **columns})


def _fit_polynomials(x: _Readings, y: _Targets, split: Split, degree: int) -> _Fits:
    predictions = [fit_polynomial(x[rows], y[rows], degree)(x) for rows in split.training]
    coefficients = y.shape[1] * term_count(x.shape[1], degree)
    columns = {"coefficients": coefficients, "iterations": 0, "trials": 0, "stop": "solved"}
    return np.stack(predictions), columns


def _fit_networks(
    x: _Readings,
    y: _Targets,
    split: Split,
    cell: Cell,
    rngs: list[np.random.Generator],
    train: Callable[..., State],
) -> _Fits:
    inputs, targets = Scaling.of_inputs(x[split.training]), Scaling.of_targets(y[split.training])
    sizes = (x.shape[1], *cell.hidden, y.shape[1])
    drawn = [mlp.pad_neurons(mlp.nguyen_widrow(sizes, rng), cell.padded) for rng in rngs]

    def on_device(values: np.ndarray) -> jax.Array:
        return jax.device_put(values.astype(np.float32))

    def samples(rows: np.ndarray) -> Samples:
        return Samples(on_device(inputs.apply(x[rows]).mT), on_device(targets.apply(y[rows]).mT))

    weights = tuple(on_device(np.stack(layer)) for layer in zip(*drawn, strict=True))
    training, validation = samples(split.training), samples(split.validation)
    state = train(weights, training, validation)
    with jax.default_matmul_precision("highest"):
        outputs = _forward(state.best_weights, on_device(inputs.apply(x)))
    columns = {
        "coefficients": mlp.coefficient_count(sizes),
        "iterations": np.asarray(state.epochs, np.int64),
        "trials": np.asarray(state.trials, np.int64),
        "stop": [Stop(code).name.lower() for code in state.stop.tolist()],
    }
    return targets.invert(np.asarray(outputs)), columns
