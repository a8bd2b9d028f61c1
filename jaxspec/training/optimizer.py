"""The optimizer and its schedule, from ``config.optimizer``."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import optax

from jaxspec.errors import InputError
from jaxspec.registry import OPTIMIZERS, Part

SCHEDULES = ("polynomial", "cosine", "halving")


def register_optimizer(name: str) -> Callable[[Part], Part]:
    """Register an optimizer, for ``config.optimizer.name``.

    The decorated function takes the learning rate as a function of the step, and returns an optax
    transformation. Any other argument ``NAME`` is the config's ``optimizer.NAME``. Gradients
    reach it clipped, if the config has a ``clip_norm``.

    Args:
        name: What configs and model folders call it.

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        >>> import optax
        >>> @api.register_optimizer("sgd")
        ... def sgd(learning_rate, momentum=0.9):
        ...     return optax.sgd(learning_rate, momentum)
    """
    return OPTIMIZERS.register(name)


@register_optimizer("adam")
def _adam(schedule: optax.Schedule, b1: float, b2: float, eps: float, weight_decay: float) -> Any:
    return optax.adamw(schedule, b1, b2, eps, weight_decay=weight_decay)


@register_optimizer("adam_l2")
def _adam_l2(
    schedule: optax.Schedule, b1: float, b2: float, eps: float, weight_decay: float
) -> Any:
    """Return Adam with the weight decay in the gradient, as PyTorch's has it."""
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(schedule, b1, b2, eps))


@register_optimizer("muon")
def _muon(schedule: optax.Schedule, b1: float, b2: float, eps: float, weight_decay: float) -> Any:
    """Return Muon for the convolution kernels, with Adam for the other weights."""
    return optax.contrib.muon(
        schedule,
        beta=b1,
        eps=eps,
        weight_decay=weight_decay,
        adam_b1=b1,
        adam_b2=b2,
        muon_weight_dimension_numbers=lambda weights: jax.tree.map(_kernel_axes, weights),
        # Updates as large as Adam's, so that one rate serves both.
        consistent_rms=0.2,
    )


def build_schedule(settings: Mapping[str, Any], steps: int) -> optax.Schedule:
    """Return a linear warm-up, then a decay from ``learning_rate`` to ``final_rate``."""
    rate, warmup = settings["learning_rate"], int(settings["warmup_fraction"] * steps)
    final, length = settings["final_rate"], steps - warmup
    if settings["schedule"] == "cosine":
        decay = optax.cosine_decay_schedule(rate, length, final / rate)
    elif settings["schedule"] == "halving":
        stages = 1 + round(math.log2(rate / final))
        decay = optax.exponential_decay(rate, math.ceil(length / stages), 0.5, staircase=True)
    else:
        decay = optax.polynomial_schedule(rate, final, settings["decay_power"], length)
    if not warmup:
        return decay
    return optax.join_schedules([optax.linear_schedule(0.0, rate, warmup), decay], [warmup])


def build_optimizer(
    settings: Mapping[str, Any], schedule: optax.Schedule
) -> optax.GradientTransformation:
    """Return the registered optimizer that ``settings`` name, after any clipping."""
    entry = OPTIMIZERS[settings["name"]]
    own = {key: settings[key] for key in entry.keywords(positional=1) if key in settings}
    optimizer = entry.value(schedule, **own)
    if not hasattr(optimizer, "update"):
        raise InputError(f"the optimizer {entry.name} must return an optax transformation")
    if settings["clip_norm"] is None:
        return optimizer
    return optax.chain(optax.clip_by_global_norm(settings["clip_norm"]), optimizer)


def _kernel_axes(weights: Any) -> optax.contrib.MuonDimensionNumbers | None:
    """Read a kernel as a matrix from its window to its outputs. Earlier axes stack blocks."""
    last = weights.ndim - 1
    if last < 3:
        return None
    return optax.contrib.MuonDimensionNumbers((last - 3, last - 2, last - 1), last)
