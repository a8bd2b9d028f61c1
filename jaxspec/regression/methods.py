"""Calibration methods by name, and the regressors that they return as plain values."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np

from jaxspec.errors import InputError
from jaxspec.registry import METHODS, Entry, Part
from jaxspec.regression import linear
from jaxspec.regression.ensemble import Ensemble, Networks, fit_ensemble
from jaxspec.regression.kernel import Kernel, fit_kernel, fit_shape_kernel, fit_trend_kernel
from jaxspec.regression.polynomial import Polynomial
from jaxspec.regression.posterior import Posterior, fit_posterior
from jaxspec.regression.readings import Examples

PRIOR = "prior"
"""The method that learns only the camera from its examples, and knows spectra beforehand."""

# A grid's own cells return these, which are no calibration methods.
_GRID_REGRESSORS: dict[str, type] = {"grid-networks": Networks, "grid-polynomial": Polynomial}


@runtime_checkable
class Regressor(Protocol):
    """A dataclass of arrays, numbers and text, which maps readings to spectra."""

    def __call__(self, x: Any, /) -> Any:
        """Return samples x bands for samples x channels."""


def register_method(name: str, regressor: type, *, jit: bool = False) -> Callable[[Part], Part]:
    """Register a calibration method, for ``calibrate --method`` and a grid's ``methods``.

    The decorated function takes `Examples`, whose ``x`` are linear readings with white near 1 and
    whose ``y`` are their reflectances. It returns an instance of ``regressor``.

    Args:
        name: What flags, configs and model folders call it.
        regressor: A dataclass of arrays, numbers and text. Called on samples x channels, it returns
            samples x bands. A model folder stores its fields.
        jit: Its call also works on JAX arrays, so photographs may go through it compiled.

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        >>> import dataclasses
        >>> @dataclasses.dataclass
        ... class Matrix:
        ...     matrix: np.ndarray
        ...     def __call__(self, x):
        ...         return x @ self.matrix
        >>> @api.register_method("least-squares", Matrix)
        ... def fit(examples):
        ...     return Matrix(np.linalg.lstsq(examples.x, examples.y)[0])
    """
    if not is_dataclass(regressor):
        raise InputError(f"the regressor of {name} must be a dataclass, so that it can be stored")
    if name in ("auto", "lm", "scg", "gd", *_GRID_REGRESSORS):
        raise InputError(f"jaxspec has a method called {name!r}; choose another name")
    return METHODS.register(name, regressor=regressor, jit=jit)


register_method("pseudo-inverse", linear.Linear, jit=True)(linear.fit_pseudo_inverse)
register_method("wiener", linear.Linear, jit=True)(linear.fit_wiener)
register_method("pca", linear.Linear, jit=True)(linear.fit_pca)
register_method("polynomial", linear.Linear, jit=True)(linear.fit_best_polynomial)
register_method("root-polynomial", linear.Linear, jit=True)(linear.fit_root_polynomial)
register_method("kernel", Kernel, jit=True)(fit_kernel)
register_method("wiener-kernel", Kernel, jit=True)(fit_trend_kernel)
register_method("shape-kernel", Kernel, jit=True)(fit_shape_kernel)
register_method("network", Ensemble, jit=True)(partial(fit_ensemble, networks=1))
register_method("ensemble", Ensemble, jit=True)(fit_ensemble)
register_method(PRIOR, Posterior, jit=True)(fit_posterior)


def fit_method(name: str, examples: Examples) -> Regressor:
    """Fit a registered method, and check that what it returns can be used and stored."""
    entry = METHODS[name]
    regressor, wanted = entry.value(examples), entry.options["regressor"]
    if type(regressor) is not wanted:
        raise InputError(
            f"the method {name} must return a {wanted.__name__}, not a {type(regressor).__name__}"
        )
    for key, value in _fields(regressor).items():
        for leaf in jax.tree.leaves(value):
            if not isinstance(leaf, np.ndarray | str | int | float):
                raise InputError(
                    f"the method {name} cannot be stored: {key} holds a {type(leaf).__name__}, "
                    "and only arrays, numbers and text can be"
                )
    probe = np.asarray(regressor(examples.x[:2]))
    if probe.shape != examples.y[:2].shape or not np.isfinite(probe).all():
        raise InputError(
            f"the method {name} must give finite samples x bands, here {examples.y[:2].shape}; "
            f"it gave {probe.shape}"
        )
    return regressor


def can_be_compiled(regressor: Regressor) -> bool:
    """Say whether a regressor is known to work under `jax.jit`."""
    entry = _entry_of(regressor)
    return entry is None or entry.options["jit"]


def to_record(regressor: Regressor) -> dict[str, Any]:
    """Return a regressor's ``fields``, and as ``type`` the name by which its class is found."""
    entry = _entry_of(regressor)
    if entry is None:
        names = {kind: name for name, kind in _GRID_REGRESSORS.items()}
        return {"type": names[type(regressor)], "fields": _fields(regressor)}
    record = {"type": entry.name, "fields": _fields(regressor)}
    return record if entry.built_in else record | {"provenance": entry.provenance()}


def from_record(record: Mapping[str, Any]) -> Regressor:
    """Undo `to_record`."""
    kind = _GRID_REGRESSORS.get(record["type"])
    if kind is None:
        kind = METHODS.recorded(record["type"], record.get("provenance")).options["regressor"]
    return kind(**record["fields"])


def _entry_of(regressor: Regressor) -> Entry | None:
    entries = (METHODS[name] for name in METHODS)
    return next((one for one in entries if one.options["regressor"] is type(regressor)), None)


def _fields(regressor: Any) -> dict[str, Any]:
    def plain(leaf: Any) -> Any:
        if isinstance(leaf, np.generic):
            return leaf.item()
        return np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf

    values = {one.name: getattr(regressor, one.name) for one in fields(regressor) if one.init}
    return jax.tree.map(plain, values)
