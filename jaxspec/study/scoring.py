"""The rows of the results table: every metric of every model, on each of its sets."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from jaxspec.evaluation.samples import light_matrices, sample_metrics
from jaxspec.spectra.containers import Spectra
from jaxspec.study.cells import CELL_COLUMNS
from jaxspec.study.fitting import Fits
from jaxspec.study.splits import Split


def score_fits(fits: Fits, truth: Spectra) -> pd.DataFrame:
    """Return one row a model. A set that a model does not have scores NaN."""
    masks = dict(
        zip(Split._fields, fits.split.masks(len(truth.values)).swapaxes(0, 1), strict=True)
    )
    # The mean over both sets is their means weighted by their sizes.
    masks["weighted"] = (masks["test"] | masks["independent"]) & masks["test"].any()
    with jax.enable_x64():
        arguments = truth.values, fits.predictions, np.stack(list(masks.values()))
        means = jax.device_get(_means(*arguments, light_matrices(truth.wavelengths)))
    scores = {
        f"{metric}_{name}": means[metric][index]
        for metric in sorted(means, key=lambda metric: (metric != "mse", metric != "gfc", metric))
        for index, name in enumerate(masks)
        if metric == "mse" or name not in ("training", "validation")
    }
    if fits.cell.method == "ensemble":
        scores["mse_validation"] = fits.out_of_bag
    effort = {key: getattr(fits, key) for key in ("coefficients", "iterations", "trials", "stop")}
    cell = dict(zip(CELL_COLUMNS, fits.cell.columns, strict=True))
    return pd.DataFrame({**cell, "repeat": fits.repeats, **effort, **scores})


@jax.jit
def _means(
    truth: Float[Array, "samples bands"],
    predictions: Float[Array, "models samples bands"],
    masks: Array,
    matrices: dict[str, Array],
) -> dict[str, Float[Array, "sets models"]]:
    metrics = sample_metrics(truth[None], predictions.astype(truth.dtype), matrices)
    return {
        name: jnp.where(masks, values[None], 0).sum(2) / masks.sum(2)
        for name, values in metrics.items()
    }
