"""The report of training runs: the counterparts of the DRN-DA paper's tables and figures."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from jaxspec.evaluation.scenes import Scoring
from jaxspec.report.figures import COLOURS, STYLE, embedded, finish, log_scale, panels
from jaxspec.report.pages import fill
from jaxspec.report.run_table import legend, table_rows
from jaxspec.spectra.containers import Cube

_MAP_NM = (450, 500, 550, 600, 650)
_LABEL_LETTERS = 18
_DASHES = ("-", "--", ":", "-.")

Point = tuple[int, int]
"""A pixel's column and row."""


class Section(NamedTuple):
    """The comparison of runs that share a task."""

    task: str
    tables: dict[str, pd.DataFrame]
    scoring: Scoring
    notices: list[str]
    figures: dict[str, str]
    scene: str
    """The one in the figures."""


def draw_figures(
    curves: Mapping[str, Sequence[pd.DataFrame]],
    image: Float[np.ndarray, "height width channels"],
    truth: Cube,
    cubes: Mapping[str, Cube],
    points: Sequence[Point],
    synthetic: bool,
) -> dict[str, str]:
    """Return each figure's SVG. ``curves`` and ``cubes`` are by the models' names."""
    title = "synthetic scenes" if synthetic else None
    with mpl.rc_context(STYLE):
        has_curves = any(len(run) for runs in curves.values() for run in runs)
        return ({"curves": finish(_curves(curves), title)} if has_curves else {}) | {
            "errors": finish(_error_maps(truth, cubes, title)),
            "spectra": finish(_spectra(image, truth, cubes, points), title),
        }


def build_page(sections: Sequence[Section]) -> str:
    """Return one self-contained page."""
    return fill(
        "runs.html", sections=sections, table_rows=table_rows, legend=legend, embedded=embedded
    )


def typical_points(truth: Cube) -> list[Point]:
    """Choose two pixels from the scene alone: a reddish and a bluish one of its brighter half."""
    level = truth.values.mean(2)
    centres = truth.values @ truth.wavelengths / np.maximum(truth.values.sum(2), 1e-12)
    rows, columns = np.nonzero(level >= np.median(level))
    order = np.argsort(centres[rows, columns], kind="stable")
    chosen = order[[int(0.9 * len(order)), int(0.1 * len(order))]]
    return [(int(columns[index]), int(rows[index])) for index in chosen]


def _style(index: int, name: str) -> dict[str, Any]:
    dash, colour = divmod(index, len(COLOURS) - 1)
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return {"color": COLOURS[colour], "ls": _DASHES[dash % len(_DASHES)], "label": f" {name}"}


def _curves(curves: Mapping[str, Sequence[pd.DataFrame]]) -> Figure:
    figure, axes = panels(1, 2, 3.2)
    labels = {"loss": "training loss", "valid_mrae": "validation MRAE"}
    for ax, (column, label) in zip(axes.flat, labels.items(), strict=True):
        for index, (name, runs) in enumerate(curves.items()):
            for run in (run.dropna(subset=column) for run in runs if column in run):
                # The first step's loss is that of the random start, far above the rest.
                shown = run[run.step > 1] if len(run) > 1 else run
                marker = "o" if column == "valid_mrae" or len(shown) == 1 else ""
                ax.plot(shown.step, shown[column], marker=marker, **_style(index, name))
        ax.set(xlabel="step", ylabel=label)
        log_scale(ax, (1, 1.2, 1.5, 2, 3, 5, 7))
    return figure


def _error_maps(truth: Cube, cubes: Mapping[str, Cube], title: str | None) -> Figure:
    bands = sorted({int(np.abs(truth.wavelengths - nm).argmin()) for nm in _MAP_NM})
    true = truth.values[..., bands]
    known = np.where(true > 0, true, np.nan)
    errors = {name: abs(cube.values[..., bands] - true) / known for name, cube in cubes.items()}
    top = np.nanpercentile(np.stack(list(errors.values())), 98)
    height = min(3.0, 7.6 / len(bands) * true.shape[0] / true.shape[1])
    figure, axes = panels(1 + len(cubes), len(bands), height)
    greys = _lifted(true)
    for column, band in enumerate(bands):
        axes[0, column].imshow(greys[..., column], cmap="gray", vmin=0, vmax=1)
        axes[0, column].set_title(f"{truth.wavelengths[band]:g} nm")
        for ax, error in zip(axes[1:, column], errors.values(), strict=True):
            shown = ax.imshow(error[..., column], cmap="magma", vmin=0, vmax=top)
    for ax, name in zip(axes[:, 0], ["truth", *errors], strict=True):
        ax.set_ylabel(textwrap.fill(name, _LABEL_LETTERS), size=8)
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[], frame_on=False)
    figure.colorbar(shown, ax=axes[1, -1], label="relative error", extend="max")
    figure.suptitle(title or "")
    return figure


def _spectra(
    image: Float[np.ndarray, "height width channels"],
    truth: Cube,
    cubes: Mapping[str, Cube],
    points: Sequence[Point],
) -> Figure:
    figure, axes = panels(-(-(1 + len(points)) // 3), 3, 3.0 + 0.05 * len(cubes))
    overview, *others = axes.flat
    shown = image[..., :3] if image.shape[2] >= 3 else image.mean(2)
    overview.imshow(_lifted(shown), cmap="gray")
    overview.set_axis_off()
    for number, (ax, (x, y)) in enumerate(zip(others, points, strict=False), 1):
        overview.plot(x, y, "o", ms=9, color="white", mec="black")
        overview.text(x, y, str(number), ha="center", va="center_baseline", size=7)
        for index, (name, cube) in enumerate(cubes.items()):
            ax.plot(cube.wavelengths, cube.values[y, x], **_style(index, name))
        ax.plot(truth.wavelengths, truth.values[y, x], color="black", lw=2, label="truth")
        ax.set(title=f"{number}: x {x}, y {y}", xlabel="nm", ylim=(0, None))
    for ax in others[len(points) :]:
        ax.remove()
    return figure


def _lifted(linear: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Brighten linear values for the eye."""
    return np.sqrt(np.clip(linear / max(np.percentile(linear, 99.5), 1e-12), 0, 1))
