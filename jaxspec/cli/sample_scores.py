"""Scores of charts and tables as text."""

from collections.abc import Mapping

from jaxspec.cli.columns import align
from jaxspec.evaluation.metrics import formatted
from jaxspec.evaluation.samples import LIGHTS, SampleScores, pixel_metrics
from jaxspec.report.calibration import Findings
from jaxspec.workflows.evaluate_calibration import CalibrationScores


def format_findings(findings: Findings) -> str:
    """Return the methods compared, and the second chart's scores if there was one."""
    lines = [*_clipped(findings.clipped), _table("cross-validated", findings.cross_validation)]
    if outliers := findings.cross_validation[findings.method].outliers():
        lines.append(f"far off, so perhaps covered, shiny or misnamed: {', '.join(outliers[:10])}")
    if findings.method not in findings.weights:
        shares = ", ".join(f"{weight:.0%} {name}" for name, weight in findings.weights.items())
        lines.append(f"{findings.method} is {shares}")
    if not findings.checks:
        lines.append(
            "These figures and the interval hold within the calibration's own data only. "
            "The honest figure comes from a second chart or table: see evaluate."
        )
        return "\n".join(lines)
    checks = {name.replace("_", " "): scores for name, scores in findings.checks.items()}
    factors = ", ".join(f"{scores.widening():.2f} with {name}" for name, scores in checks.items())
    title = f"second chart, {len(next(iter(checks.values())).truth.names)} unclipped"
    lines += [_table(title, checks), f"Quote these. The interval is widened by {factors}."]
    return "\n".join(lines)


def format_check(result: CalibrationScores) -> str:
    """Return the mean scores."""
    whose = "ensemble, " if result.members else ""
    rows = {f"{whose}{len(result.scores.truth.names)} samples": result.scores, **result.members}
    if result.clipped:
        rows["with the clipped ones"] = result.with_clipped
    lines = [
        *_clipped(result.clipped),
        _table("greys matched" if result.matched else "as read", rows),
    ]
    if result.interval:
        coverage = result.scores.mean["coverage"]
        lines.append(f"{coverage:.0%} of the values are inside the {result.interval}.")
    if result.simulated:
        lines.append("The model learned from simulated readings only.")
    if result.seen:
        lines.append("Not a fair test: the model was fitted to this data.")
    elif result.same_chart:
        lines.append("Not a fair test: the model was fitted to this chart. Use another to quote.")
    return "\n".join(lines)


def _clipped(names: list[str]) -> list[str]:
    return [f"clipped, and left out: {', '.join(names)}"] if names else []


def _table(title: str, rows: Mapping[str, SampleScores]) -> str:
    means = sorted(((name, one.mean) for name, one in rows.items()), key=lambda row: row[1]["rmse"])
    table = [
        [
            title,
            "RMSE",
            "GoFC",
            *(f"dE00 {light}" for light in LIGHTS),
            *map(str.upper, pixel_metrics()),
        ]
    ]
    for name, mean in means:
        differences = (f"{mean[f'ciede2000_{light.lower()}']:.2f}" for light in LIGHTS)
        own = (formatted(metric, mean[metric]) for metric in pixel_metrics())
        table.append([f"  {name}", f"{mean['rmse']:.4f}", f"{mean['gfc']:.4f}", *differences, *own])
    return align(table)
