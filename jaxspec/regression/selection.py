"""Cross-validation of the calibration methods, and ``auto``, which blends them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import nnls

from jaxspec.registry import METHODS
from jaxspec.regression.methods import PRIOR, Regressor, fit_method
from jaxspec.regression.readings import Examples
from jaxspec.runs.progress import progress

AUTO = "auto"
# The rest are special cases of these, or extrapolate wildly in a way that folds do not reveal.
_BLENDED = ("wiener", "kernel", "wiener-kernel", "shape-kernel", "ensemble", PRIOR)
# It needs readings that scale with the light, which a camera's rendering of colours undoes.
_UNLESS_RENDERED = ("root-polynomial",)
# How many samples' worth of belief there is that good methods deserve equal weights.
_PRIOR_SAMPLES = 10
_LEAST_WEIGHT = 0.05
# A chart's folds are all of its own few colorants, so they underrate the prior on any object.
_PRIOR_SHARE = 0.8
# Up to the first number of colours, samples are a chart. From the second, they are the subject.
_FEW_AND_MANY = (30, 190)
# Of the held-out squared errors, learnt from the samples over the prior's.
_VARIETY_RATIOS = (0.2, 0.8)

_Predictions = Float[np.ndarray, "samples bands"]


@dataclass(frozen=True)
class Selection:
    """A fitted method, and the evidence for it."""

    members: dict[str, tuple[float, Regressor]]
    """Each part of the result, with its weight."""
    folds: Int[np.ndarray, " samples"]
    held_out: dict[str, _Predictions]
    """For each method that was tried, every sample as predicted from the other folds."""
    variety: float
    """From 0, for samples that stand for their own kind, to 1, for a chart for any object."""


def select(examples: Examples, method: str, rendered: bool = False) -> Selection:
    """Cross-validate and fit a registered method, or `AUTO`. Duplicates stay in one fold.

    All that a method tunes is tuned inside each fold, and so are the weights of the blend.
    ``rendered`` says that the readings are from processed images, such as a camera's JPEGs.
    """
    groups = examples.groups.max() + 1
    count = min(groups, 10 if groups <= 300 else 5)
    folds = (np.random.default_rng(0).permutation(groups) % count)[examples.groups]
    names = [name for name in METHODS if METHODS[name].built_in] if method == AUTO else [method]
    names = list(dict.fromkeys([*names, PRIOR]))  # The interval needs it.
    held_out = {name: np.empty_like(examples.y) for name in names}
    with progress("folds", int(count)) as report:
        for fold in range(count):
            rest, held = examples.rows(folds != fold), folds == fold
            for name in names:
                held_out[name][held] = fit_method(name, rest)(examples.x[held]).clip(0)
            report(fold + 1)
    weights, fewness = {method: 1.0}, float(np.interp(groups, _FEW_AND_MANY, (1, 0)))
    if method == AUTO:
        parts = {name: held_out[name] for name in _BLENDED + (() if rendered else _UNLESS_RENDERED)}
        # Rendering bends readings in ways that only the folds can show.
        prior_share = 0.0 if rendered else _PRIOR_SHARE * fewness
        weights = _blend(parts, examples, np.full(len(folds), True), prior_share)
        blended = np.empty_like(examples.y)
        for fold in range(count):
            held, shares = folds == fold, _blend(parts, examples, folds != fold, prior_share)
            blended[held] = sum(share * held_out[name][held] for name, share in shares.items())
        held_out[AUTO] = blended
    members = {name: (weight, fit_method(name, examples)) for name, weight in weights.items()}
    own = {name: y for name, y in held_out.items() if name != PRIOR} or held_out
    best = min(own.values(), key=lambda y: np.mean((y - examples.y) ** 2))
    variety = fewness * _variety(best - examples.y, held_out[PRIOR] - examples.y)
    return Selection(members, folds, held_out, variety)


def _variety(own_errors: np.ndarray, prior_errors: np.ndarray) -> float:
    """Say how far the prior describes some samples, by how little is gained by learning them.

    One printer's inks are learnt many times better, and are then taken to be the subject.
    """
    ratio = np.sum(own_errors**2) / (np.sum(prior_errors**2) + 1e-12)
    return float(np.interp(ratio, _VARIETY_RATIOS, (0, 1)))


def _blend(
    held_out: Mapping[str, _Predictions], examples: Examples, rows: np.ndarray, prior_share: float
) -> dict[str, float]:
    """Return weights, positive and summing to 1, that make the held-out squared error least.

    The prior's is then raised to ``prior_share``, as far as the samples have `_variety`.
    """
    # A colour counts once, however often it recurs.
    emphasis = np.bincount(examples.groups)[examples.groups[rows], None] ** -0.5
    errors = np.array([(emphasis * (y - examples.y)[rows]).ravel() for y in held_out.values()])
    products = errors @ errors.T
    products += np.diag(products.diagonal()) * _PRIOR_SAMPLES / np.sum(emphasis**2) + 1e-12
    factor = np.linalg.cholesky(products + 1e-12 * np.eye(len(products)))
    # This minimises w'Pw - 2 sum(w), whose solution is the wanted one but for its scale.
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(factor))))[0]
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    weights /= weights.sum()
    is_prior = np.array(list(held_out)) == PRIOR
    wanted = prior_share * _variety(weights @ errors, errors[is_prior])
    if (held := weights[is_prior].item()) < wanted:
        weights = np.where(is_prior, wanted, weights * (1 - wanted) / (1 - held))
    return {name: float(weight) for name, weight in zip(held_out, weights, strict=True) if weight}
