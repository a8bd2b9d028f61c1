"""Conditions that a model did not train under."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from jaxspec.datasets.scenes import Scene
from jaxspec.datasets.simulated import rephotographed
from jaxspec.errors import InputError
from jaxspec.io.cameras import load_camera
from jaxspec.models.runs import RunMetadata

_NOISE = 0.01
_JPEG = 50
_CAMERA = "canon_5d_mark_ii"


def conditions(
    model: RunMetadata | None, camera: str | Path | None
) -> dict[str, Callable[[Scene], Scene]]:
    """Return, by name, functions that photograph a scene again with one thing changed."""
    own = model.simulator if model else None
    if model is None or own is None:
        raise InputError(
            "--robustness simulates images, but no one linear camera gives those that the model "
            "learned from; train on simulated RGB, with --config.data.simulate=True"
        )
    other = own.through(load_camera(camera or _CAMERA), model.bands)
    changes = {
        "no change": (own, 1.0),
        "half exposure": (own, 0.5),
        "double exposure": (own, 2.0),
        f"noise of {_NOISE:g}": (own.noisier(_NOISE), 1.0),
        f"JPEG quality {_JPEG}": (replace(own, jpeg=_JPEG), 1.0),
        f"camera {Path(camera or _CAMERA).stem}": (other, 1.0),
    }
    return {
        name: partial(rephotographed, simulator=simulator, exposure=exposure)
        for name, (simulator, exposure) in changes.items()
    }
