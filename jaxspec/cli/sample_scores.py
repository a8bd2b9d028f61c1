"""Scores of charts and tables as text."""

from collections.abc import Mapping

from jaxspec.evaluation.metrics import formatted
from jaxspec.evaluation.samples import SampleScores, pixel_metrics
from jaxspec.models.calibrated_cameras import MATCHED, UNMATCHED
from jaxspec.report.calibration import Findings
from jaxspec.report.columns import align
from jaxspec.workflows.evaluate_calibration import CalibrationScores


def format_findings(findings: Findings) -> str:
    """Return the error to expect, any second chart's scores, and the methods compared."""
    expected = findings.expected_rmse
    matched = (
        f", or {expected[MATCHED]:.3f} with a chart in its frame" if MATCHED in expected else ""
    )
    lines = [f"Expect an RMSE of {expected[UNMATCHED]:.3f} on an object{matched}."]
    if findings.checks:
        checks = {way.replace("_", " "): scores for way, scores in findings.checks.items()}
        factors = [f"{x:.2f} with {way.replace('_', ' ')}" for way, x in findings.widening.items()]
        title = f"second chart, {len(next(iter(checks.values())).truth.names)} unclipped"
        lines += [_table(title, checks), f"The interval is scaled by {', '.join(factors)}."]
    if findings.clipped:
        lines.append(f"clipped, so fitted by their sound channels: {', '.join(findings.clipped)}")
    methods = sorted(findings.cross_validation.items(), key=lambda row: row[1].mean["rmse"])
    lines.append(_table("cross-validated on its own samples", dict(methods)))
    if outliers := findings.cross_validation[findings.method].outliers():
        lines.append(f"far off, so perhaps covered, shiny or misnamed: {', '.join(outliers[:10])}")
    if findings.method not in findings.weights:
        shares = ", ".join(f"{weight:.0%} {name}" for name, weight in findings.weights.items())
        lines.append(f"{findings.method} is {shares}")
    return "\n".join(lines)


def format_check(result: CalibrationScores) -> str:
    """Return the mean scores."""
    whose = "ensemble, " if result.members else ""
    rows = {f"{whose}{len(result.scores.truth.names)} samples": result.scores}
    if result.clipped:
        rows["with the clipped ones"] = result.with_clipped
    rows |= result.members
    lines = [f"clipped, and left out: {', '.join(result.clipped)}"] if result.clipped else []
    lines.append(_table("greys matched" if result.matched else "as read", rows))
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


def _table(title: str, rows: Mapping[str, SampleScores]) -> str:
    means = [(name, one.mean) for name, one in rows.items()]
    lights = next(iter(rows.values())).lights
    table = [
        [
            title,
            "RMSE",
            "GoFC",
            *(f"dE00 {light}" for light in lights),
            *map(str.upper, pixel_metrics()),
        ]
    ]
    for name, mean in means:
        differences = (f"{mean[f'ciede2000_{light.lower()}']:.2f}" for light in lights)
        own = (formatted(metric, mean[metric]) for metric in pixel_metrics())
        table.append([f"  {name}", f"{mean['rmse']:.4f}", f"{mean['gfc']:.4f}", *differences, *own])
    return align(table)
