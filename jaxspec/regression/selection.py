"""Cross-validation of the calibration methods, and ``auto``, which blends them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import nnls

from jaxspec.registry import METHODS
from jaxspec.regression.methods import Regressor, fit_method
from jaxspec.regression.readings import Examples
from jaxspec.runs.progress import progress

AUTO = "auto"
# The rest are special cases of these, or extrapolate wildly in a way that folds do not reveal.
_BLENDED = ("wiener", "kernel", "wiener-kernel", "shape-kernel", "ensemble")
# It needs readings that scale with the light, which a camera's rendering of colours undoes.
_UNLESS_RENDERED = ("root-polynomial",)
# How many samples' worth of belief there is that good methods deserve equal weights.
_PRIOR_SAMPLES = 10
_LEAST_WEIGHT = 0.05

_Predictions = Float[np.ndarray, "samples bands"]


@dataclass(frozen=True)
class Selection:
    """A fitted method, and the evidence for it."""

    members: dict[str, tuple[float, Regressor]]
    """Each part of the result, with its weight."""
    folds: Int[np.ndarray, " samples"]
    held_out: dict[str, _Predictions]
    """For each method that was tried, every sample as predicted from the other folds."""


def select(examples: Examples, method: str, rendered: bool = False) -> Selection:
    """Cross-validate and fit a registered method, or `AUTO`. Duplicates stay in one fold.

    All that a method tunes is tuned inside each fold, and so are the weights of the blend.
    ``rendered`` says that the readings are from processed images, such as a camera's JPEGs.
    """
    groups = examples.groups.max() + 1
    count = min(groups, 10 if groups <= 300 else 5)
    folds = (np.random.default_rng(0).permutation(groups) % count)[examples.groups]
    names = [name for name in METHODS if METHODS[name].built_in] if method == AUTO else [method]
    held_out = {name: np.empty_like(examples.y) for name in names}
    with progress("folds", int(count)) as report:
        for fold in range(count):
            rest, held = examples.rows(folds != fold), folds == fold
            for name in names:
                held_out[name][held] = fit_method(name, rest)(examples.x[held]).clip(0)
            report(fold + 1)
    weights = {method: 1.0}
    if method == AUTO:
        parts = {name: held_out[name] for name in _BLENDED + (() if rendered else _UNLESS_RENDERED)}
        weights = _blend(parts, examples, np.full(len(folds), True))
        blended = np.empty_like(examples.y)
        for fold in range(count):
            held, shares = folds == fold, _blend(parts, examples, folds != fold)
            blended[held] = sum(share * held_out[name][held] for name, share in shares.items())
        held_out[AUTO] = blended
    members = {name: (weight, fit_method(name, examples)) for name, weight in weights.items()}
    return Selection(members, folds, held_out)


def _blend(
    held_out: Mapping[str, _Predictions], examples: Examples, rows: np.ndarray
) -> dict[str, float]:
    """Return weights, positive and summing to 1, that make the held-out squared error least."""
    # A colour counts once, however often it recurs.
    emphasis = np.bincount(examples.groups)[examples.groups[rows], None] ** -0.5
    errors = np.array([(emphasis * (y - examples.y)[rows]).ravel() for y in held_out.values()])
    products = errors @ errors.T
    products += np.diag(products.diagonal()) * _PRIOR_SAMPLES / np.sum(emphasis**2) + 1e-12
    factor = np.linalg.cholesky(products + 1e-12 * np.eye(len(products)))
    # This minimises w'Pw - 2 sum(w), whose solution is the wanted one but for its scale.
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(factor))))[0]
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    return {n: float(w) for n, w in zip(held_out, weights / weights.sum(), strict=True) if w}
