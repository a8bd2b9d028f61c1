"""The mean of small networks, each trained by Levenberg-Marquardt on a split of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxspec.regression import mlp
from jaxspec.regression.batched_training import train_networks
from jaxspec.regression.levenberg_marquardt import LevenbergMarquardt
from jaxspec.regression.readings import Examples, encode, root
from jaxspec.regression.scaling import Scaling
from jaxspec.regression.solver import Samples
from jaxspec.spectra.arrays import AnyArray

_VALIDATION_SHARE = 0.15
_SOLVER = LevenbergMarquardt(max_epochs=150, patience=10, mu=1.0)
# A step's time grows with the samples. Past this, each network takes a part of them.
_MOST_SAMPLES = 1500


@dataclass(frozen=True)
class Networks:
    """The mean of networks of one shape, whose first and last layers include their scaling."""

    layers: list[Float[np.ndarray, "networks _ _"]]

    @classmethod
    def of(cls, weights: Sequence[AnyArray], inputs: Scaling, targets: Scaling) -> "Networks":
        """Take stacked weights that were trained on scaled samples."""
        first, *_, last = layers = [np.array(layer) for layer in weights]
        first[:, :-1] /= inputs.scale.mT
        first[:, -1:] -= inputs.centre @ first[:, :-1]
        last *= targets.scale
        last[:, -1:] += targets.centre
        return cls(layers)

    def __call__(self, x: Float[AnyArray, "samples channels"]) -> Float[AnyArray, "samples bands"]:
        last, xp = self.layers[-1], x.__array_namespace__()
        total = xp.tensordot(self._hidden(x), last[:, :-1], axes=((0, 2), (0, 1)))
        return (total + last[:, -1:].sum(0)) / len(last)

    def each(self, x: Float[np.ndarray, "samples _"]) -> Float[np.ndarray, "networks samples _"]:
        """Return every network's own output."""
        return self._hidden(x) @ self.layers[-1][:, :-1] + self.layers[-1][:, -1:]

    def member(self, index: int) -> "Networks":
        """Return one network alone."""
        return Networks([layer[index : index + 1] for layer in self.layers])

    def _hidden(self, x: AnyArray) -> Any:
        h = x.astype(self.layers[0].dtype)[None]
        for layer in self.layers[:-1]:
            h = x.__array_namespace__().tanh(h @ layer[:, :-1] + layer[:, -1:])
        return h


@dataclass(frozen=True)
class Ensemble(Networks):
    """Networks from the encoded readings to the root of reflectance."""

    def __call__(self, x: Float[AnyArray, "samples channels"]) -> Float[AnyArray, "samples bands"]:
        return Networks.__call__(self, encode(x)).clip(0) ** 2


def fit_ensemble(examples: Examples, networks: int = 12) -> Networks:
    """Train networks of a size that suits the number of distinct examples."""
    labels = np.unique(examples.groups)
    hidden = (6,) if len(labels) < 60 else (12,) if len(labels) < 120 else (12, 24)
    x, y = np.asarray(encode(examples.x)), np.asarray(root(examples.y))
    inputs, targets = Scaling.of_inputs(x), Scaling.of_targets(y)
    x, y, rng = inputs.apply(x), targets.apply(y), np.random.default_rng(0)
    held = max(1, round(_VALIDATION_SHARE * len(labels)))
    masks = [np.isin(examples.groups, rng.choice(labels, held, False)) for _ in range(networks)]

    def samples(sets: list[np.ndarray]) -> Samples:
        # Rows repeat up to one of a few sizes, so that the folds share their compiled code.
        size = min(
            math.ceil(1.2 ** math.ceil(math.log(max(map(np.sum, sets)), 1.2))), _MOST_SAMPLES
        )
        rows = np.stack([np.resize(rng.permutation(np.flatnonzero(one)), size) for one in sets])
        return Samples(*(jax.device_put(part[rows].mT.astype(np.float32)) for part in (x, y)))

    drawn = [mlp.nguyen_widrow((x.shape[1], *hidden, y.shape[1]), rng) for _ in range(networks)]
    weights = [np.stack(layer).astype(np.float32) for layer in zip(*drawn, strict=True)]
    # The output starts at the mean, so that a network which stops early is dull and not wild.
    weights[-1] *= 0.1
    training, validation = samples([~mask for mask in masks]), samples(masks)
    state = train_networks(jax.device_put(tuple(weights)), training, validation, _SOLVER)
    return Ensemble.of(state.best_weights, inputs, targets)
