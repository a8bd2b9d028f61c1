"""The optimizer and its schedule, from ``config.optimizer``."""

from typing import Any

import jax
import optax
from ml_collections import ConfigDict

OPTIMIZERS = ("adam", "muon")


def build_schedule(settings: ConfigDict, steps: int) -> optax.Schedule:
    """Return a linear warm-up, then ``learning_rate (1 - progress) ** decay_power``."""
    rate, warmup = settings.learning_rate, int(settings.warmup_fraction * steps)
    decay = optax.polynomial_schedule(rate, 0.0, settings.decay_power, steps - warmup)
    if not warmup:
        return decay
    return optax.join_schedules([optax.linear_schedule(0.0, rate, warmup), decay], [warmup])


def build_optimizer(settings: ConfigDict, schedule: optax.Schedule) -> optax.GradientTransformation:
    """Return Adam, or Muon for the convolution kernels with Adam for the other weights."""
    b1, b2, eps, decay = settings.b1, settings.b2, settings.eps, settings.weight_decay
    if settings.name == "adam":
        optimizer = optax.adamw(schedule, b1, b2, eps, weight_decay=decay)
    else:
        optimizer = optax.contrib.muon(
            schedule,
            beta=b1,
            eps=eps,
            weight_decay=decay,
            adam_b1=b1,
            adam_b2=b2,
            muon_weight_dimension_numbers=lambda weights: jax.tree.map(_kernel_axes, weights),
            # Updates as large as Adam's, so that one rate serves both.
            consistent_rms=0.2,
        )
    if settings.clip_norm is None:
        return optimizer
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm), optimizer)


def _kernel_axes(weights: Any) -> optax.contrib.MuonDimensionNumbers | None:
    """Read a kernel as a matrix from its window to its outputs. Earlier axes stack blocks."""
    last = weights.ndim - 1
    if last < 3:
        return None
    return optax.contrib.MuonDimensionNumbers((last - 3, last - 2, last - 1), last)
