"""An evaluation as text."""

from collections.abc import Mapping
from typing import Any

from jaxspec.cli.columns import align
from jaxspec.datasets.scenes import SIMULATED
from jaxspec.evaluation.scenes import METRICS
from jaxspec.workflows.evaluate import Evaluation

_DECIMALS = {"psnr": 2, "sam": 2}


def format_evaluation(result: Evaluation) -> str:
    """Return each scene's scores and their mean, for the model and then for the baseline."""
    rows = []
    for title, scores in (("model", result.model), ("affine baseline", result.baseline)):
        rows.append([title, *(name.upper() for name in METRICS)])
        rows += [_row(item.name, vars(item)) for item in scores.items]
        rows.append(_row("mean (synthetic)" if result.synthetic else "mean", scores.mean))
    count = len(result.model.items)
    kind = ("synthetic scene" if result.synthetic else "scene") + "s" * (count != 1)
    rgb = "RGB simulated as in training" if result.encoding == SIMULATED else "their own pictures"
    lines = [
        f"{count} {kind}, whole, from {rgb}; weights of step {result.step}",
        align(rows),
        f"PSNR in dB with a peak of {result.peak:g}; SAM in degrees.",
    ]
    if left_out := sum(item.left_out for item in result.model.items):
        lines.append(f"MRAE leaves out {left_out:,} values whose truth is not above 0.")
    if result.trained_on_synthetic and not result.synthetic:
        lines.append("The model and its baseline learned from synthetic scenes only.")
    if result.seen:
        lines.append(f"Not a fair test: the model has seen {len(result.seen)} of these scenes.")
    return "\n".join(lines)


def _row(name: str, values: Mapping[str, Any]) -> list[str]:
    return [f"  {name}", *(f"{values[key]:.{_DECIMALS.get(key, 4)}f}" for key in METRICS)]
