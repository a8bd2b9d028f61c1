"""What all figures share."""

import io
import warnings
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e8eaec",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxspec",
    "text.parse_math": False,
}
_PAGE_LETTERS = 130
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which the colour-blind can tell apart."""


def panels(rows: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, Any]:
    """Return a figure as wide as a page, and its rows of axes, each ``height`` inches tall."""
    figure = Figure((9, 0.6 + rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def finish(figure: Figure, title: str | None = None) -> str:
    """Put one legend above all the axes, and return the SVG."""
    labelled = [zip(*ax.get_legend_handles_labels(), strict=True) for ax in figure.axes]
    if handles := {label: handle for pairs in labelled for handle, label in pairs}:
        columns = max(1, min(4, _PAGE_LETTERS // (max(map(len, handles)) + 8)))
        figure.legend(
            handles.values(), handles, loc="outside upper center", ncols=columns, title=title
        )
    with warnings.catch_warnings():
        # The SVG holds text, so the browser's fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def log_scale(ax: Any, ticks: tuple[float, ...]) -> None:
    """Make the y axis logarithmic, with plain numbers at these ticks of each decade."""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=ticks))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())


def embedded(figures: Mapping[Any, str]) -> dict[Any, str]:
    """Return each SVG in base 64, for a page to hold."""
    return {key: b64encode(svg.encode()).decode() for key, svg in figures.items()}
