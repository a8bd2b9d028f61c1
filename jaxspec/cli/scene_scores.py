"""Scores of scenes as text."""

from collections.abc import Mapping

from jaxspec.evaluation.metrics import METRICS
from jaxspec.evaluation.scenes import NEAR_ZERO
from jaxspec.report.columns import align
from jaxspec.workflows.evaluate import Evaluation


def format_evaluation(result: Evaluation) -> str:
    """Return each scene's scores and their mean, then the means of any members and conditions."""

    def row(name: str, values: Mapping[str, float]) -> list[str]:
        return [f"  {name}", *(result.scoring.formatted(key, values[key]) for key in METRICS)]

    are_folds = any(len(one.items) < len(result.model.items) for one in result.members.values())
    rows, name = [], "folds pooled" if are_folds else "ensemble" if result.members else "model"
    label = " (synthetic)" if result.synthetic else ""
    for title, scores in ((name, result.model), ("affine baseline", result.baseline)):
        if scores is None:
            continue
        rows.append([title, *map(str.upper, METRICS)])
        rows += [row(item.name, item.metrics) for item in scores.items]
        rows.append(row(f"mean{label}", scores.mean))
    for title, group in (("each alone", result.members), (f"{name} with", result.robustness)):
        if group:
            rows.append([title + label, *map(str.upper, METRICS)])
            rows += [row(key, scores.mean) for key, scores in group.items()]
    step = f"; weights of step {result.step}" if result.step and not result.members else ""
    lines = [
        result.summary + step,
        align(rows),
        result.scoring.units(),
    ]
    if left_out := sum(item.left_out for item in result.model.items):
        lines.append(f"MRAE leaves out {left_out:,} values whose truth is not above 0.")
    if near_zero := sum(item.near_zero for item in result.model.items):
        lines.append(
            f"MRAE divides by {near_zero:,} true values under {NEAR_ZERO:.0%} of their scene's "
            "mean, which may swamp it."
        )
    if result.trained_on_synthetic and not result.synthetic:
        lines.append("The model and its baseline learned from synthetic scenes only.")
    if result.seen:
        lines.append(f"Not a fair test: the model has seen {len(result.seen)} of these scenes.")
    return "\n".join([*lines, *result.notices])
