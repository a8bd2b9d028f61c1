"""The metrics of a scene by name. The formulas of the built-in ones are in `spectra.metrics`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.registry import METRICS, Part
from jaxspec.spectra import metrics
from jaxspec.spectra.containers import Wavelengths

_Cube = Float[np.ndarray, "height width bands"]

# Values that are taken to float64 at once, so that a large scene needs little more memory.
_BLOCK = 2**22
# Scores and tables use these for other things.
_RESERVED = (
    *("name", "items", "left_out", "metrics", "model", "baseline", "members", "robustness"),
    *("summary", "step", "peak", "flip", "border", "tile", "tiled", "encoding", "synthetic"),
    *("seen", "runs", "parameters", "task", "mse", "gfc", "coverage", "clipped", "interval"),
    *("near_zero", "clip", "rmse_scale", "notices", "network", "settings", "workdirs", "folds"),
    *("multiply_adds", "latency_ms", "valid_mrae", "scene", "twin"),
)


def register_metric(
    name: str, *, decimals: int = 4, spatial: bool = True
) -> Callable[[Part], Part]:
    """Register a metric, which ``evaluate`` and ``report`` then take beside the others.

    The decorated function takes ``(prediction, truth)``, one scene's NumPy arrays of height x width
    x bands, and returns a number. If it names them, it is also given ``peak`` and ``wavelengths``.

    Args:
        name: Its column in tables, and its key in scores.
        decimals: How many are printed.
        spatial: False if it makes sense for one pixel. It is then also taken on each sample of a
            chart or a table, as a scene of 1 x 1.

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        >>> @api.register_metric("worst", spatial=False)
        ... def worst(prediction, truth):
        ...     return np.abs(prediction - truth).max()
    """
    if name in _RESERVED:
        raise InputError(f"scores use {name!r} for something else; give the metric another name")
    return METRICS.register(name, decimals=decimals, spatial=spatial)


def measure(
    name: str, prediction: _Cube, truth: _Cube, wavelengths: Wavelengths, peak: float = 1.0
) -> float:
    """Take a registered metric."""
    entry = METRICS[name]
    # Every metric gets the same arrays, so none may change them.
    arrays = [np.broadcast_to(x, x.shape) for x in (prediction, truth)]
    value = entry.value(*arrays, **entry.select({"peak": peak, "wavelengths": wavelengths}))
    if np.ndim(value) != 0:
        raise InputError(f"the metric {name} must give one number, not {np.shape(value)}")
    return float(value)


def formatted(name: str, value: float, scale: float = 1.0) -> str:
    """Return a metric's value as text. One that was multiplied by ``scale`` has fewer decimals."""
    decimals = max(0, METRICS[name].options["decimals"] - round(math.log10(scale)))
    return f"{value:.{decimals}f}"


@register_metric("mrae")
def _mrae(prediction: _Cube, truth: _Cube) -> float:
    return _by_blocks(metrics.mrae, prediction, truth, lambda truth: np.sum(truth > 0))


@register_metric("rmse")
def _rmse(prediction: _Cube, truth: _Cube) -> float:
    return _by_blocks(metrics.mse, prediction, truth, np.size) ** 0.5


@register_metric("psnr", decimals=2)
def _psnr(prediction: _Cube, truth: _Cube, peak: float) -> float:
    return float(metrics.decibels(np.float64(_rmse(prediction, truth) ** 2), peak))


@register_metric("sam", decimals=2)
def _sam(prediction: _Cube, truth: _Cube) -> float:
    return _by_blocks(metrics.sam, prediction, truth, lambda truth: truth.any(-1).sum())


@register_metric("ssim")
def _ssim(prediction: _Cube, truth: _Cube, peak: float) -> float:
    return metrics.ssim(prediction, truth, peak)


def _by_blocks(
    mean: Callable[..., Any], prediction: _Cube, truth: _Cube, count: Callable[[Any], Any]
) -> float:
    """Return a ``mean`` over as many things as ``count`` finds, from blocks of rows."""
    rows = max(1, _BLOCK // truth[0].size)
    total, counted = 0.0, 0
    for top in range(0, len(truth), rows):
        predicted, true = (x[top : top + rows].astype(np.float64) for x in (prediction, truth))
        if weight := int(count(true)):
            total += weight * float(mean(predicted, true))
            counted += weight
    return total / counted if counted else float("nan")
