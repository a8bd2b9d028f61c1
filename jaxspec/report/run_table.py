"""The table of a report of training runs, as it is printed, shown and typeset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.ticker import EngFormatter

from jaxspec.evaluation.comparison import TESTED
from jaxspec.evaluation.metrics import METRICS
from jaxspec.evaluation.scenes import Scoring
from jaxspec.report.tables import as_latex

_OF_SEEDS = (
    "A row of several seeds gives their mean ± sample deviation, and the row with + scores the "
    "average of their cubes. "
)
_OF_TESTS = (
    "p is of a Wilcoxon signed-rank test over scenes against the row of least error, with Holm's "
    "correction for all pairs of rows."
)

_IN_THOUSANDS = EngFormatter()
# For a user's metric, which way is better is unknown.
_BEST = {"valid_mrae": "min", "mrae": "min", "rmse": "min", "sam": "min"}
_BEST |= {"psnr": "max", "ssim": "max"}


def table_rows(table: pd.DataFrame, scoring: Scoring) -> list[list[str]]:
    """Return the comparison as text, the header first."""
    columns = _columns(table, scoring)
    rows = [["model", *(heading for heading, _ in columns.values())]]
    for name, row in table.iterrows():
        cells = []
        for key, (_, show) in columns.items():
            known = row.reindex([key, f"{key}_spread"]).dropna()
            cells.append(" ± ".join(map(show, known)) or "-")
        rows.append([str(name), *cells])
    return rows


def legend(table: pd.DataFrame) -> str:
    """Say how to read the table."""
    return (_OF_SEEDS if table.runs.max() > 1 else "") + _OF_TESTS


def latex_table(table: pd.DataFrame, scoring: Scoring, notices: list[str]) -> str:
    """Return the comparison for a paper, with each column's best in bold."""
    bold = [
        (row, column)
        for column, key in enumerate(_columns(table, scoring), 1)
        if key in _BEST
        for row, value in enumerate(table[key], 1)
        if value == table[key].agg(_BEST[key])
    ]
    return as_latex(table_rows(table, scoring), " ".join([*notices, legend(table)]), bold)


def _columns(table: pd.DataFrame, scoring: Scoring) -> dict[str, tuple[str, Callable[[Any], str]]]:
    """Return the heading and the format of each column that has any value."""
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "runs": ("runs", "{:.0f}".format),
        "parameters": ("parameters", "{:,.0f}".format),
        "multiply_adds": ("multiply-adds", lambda count: _IN_THOUSANDS(float(f"{count:.3g}"))),
        "latency_ms": ("ms", lambda ms: f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}"),
        "valid_mrae": ("valid MRAE", partial(scoring.formatted, "mrae")),
    }
    columns |= {metric: (metric.upper(), partial(scoring.formatted, metric)) for metric in METRICS}
    columns |= {f"{metric}_p": (f"p {metric.upper()}", _p_value) for metric in TESTED}
    return {key: column for key, column in columns.items() if table[key].notna().any()}


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
