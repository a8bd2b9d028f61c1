"""The counterparts of the chip paper's Figures 4 to 12, drawn from a study's tables."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxspec.report.figures import COLOURS, STYLE, finish, log_scale, panels

Tables = Mapping[str, pd.DataFrame]

_METHODS = {"lm": 0, "scg": 1, "kernel": 2, "ensemble": 3, "gd": 4, "polynomial": 6}
# Calibration methods share the one colour that is left, and differ by their markers.
_OTHER_COLOUR = 5
_OTHER_MARKERS = "s^vDP*X<>"
_METRICS = {"mse": "MSE x 1e4", "gfc": "GoFC", "ciede2000": "ΔE00"}
_FAIR = "chosen on validation, on the independent set"
_PAPERS = "the paper's view: best on the test set"


@dataclass(frozen=True)
class Drawing:
    """Draws figures. ``cameras`` gives each camera's short name."""

    tables: Tables
    cameras: Mapping[str, str]
    criterion: str
    simulated: bool

    def figures(self) -> Iterator[tuple[int, str]]:
        """Yield the paper's number and the SVG of each figure for which there are models."""
        drawings: dict[int, tuple[str, Callable[[], Figure]]] = {
            4: ("diagonal", self._diagonal),
            5: ("gains", self._gains),
            6: ("trends", lambda: self._trends("learning_size", "camera_count", "d50")),
            7: ("trends", lambda: self._trends("camera_count", "learning_size", "f2")),
            8: ("chosen", lambda: self._best("best", "mse")),
            9: ("best_colour", lambda: self._best("best", "ciede2000_a")),
            10: ("best_colour", lambda: self._best("best_colour", "ciede2000_a", fair=False)),
            11: ("averages", self._profiles),
            12: ("centres", self._centres),
        }
        for number, (table, draw) in drawings.items():
            if not self.tables[table].empty:
                with mpl.rc_context(STYLE):
                    svg = finish(draw(), "simulated readings" if self.simulated else None)
                yield number, svg

    def _diagonal(self) -> Figure:
        shares = self.tables["diagonal"]
        figure, axes = panels(shares.method.nunique(), 1, 2.6)
        for ax, (solver, rows) in zip(axes.flat, shares.groupby("method"), strict=True):
            lines = [
                (f"{side} wider, {statistic}", part, part[column], _dashed(n, statistic))
                for statistic, part in rows.groupby("statistic")
                for n, (side, column) in enumerate({"second": "above", "first": "below"}.items())
            ]
            self._across_data(ax, lines)
            ax.set(title=solver, ylabel="shapes better than average, %", ylim=(-3, 103))
        return figure

    def _gains(self) -> Figure:
        figure, axes = panels(1, 1, 3.2)
        lines = [
            (f"{solver}, {statistic} MSE", part, part.aond, _dashed(_METHODS[solver], statistic))
            for (solver, statistic), part in self.tables["gains"].groupby(["method", "statistic"])
        ]
        self._across_data(axes[0, 0], lines)
        axes[0, 0].axhline(0, color="#5c656e", linewidth=0.8)
        axes[0, 0].set(ylabel="AoND, %; above 0, two layers are better")
        return figure

    def _trends(self, across: str, apart: str, light: str) -> Figure:
        trends = self.tables["trends"]
        metrics = ["mse_test", "gfc_test", f"ciede2000_{light}_test", "mse_independent"]
        metrics = [metric for metric in metrics if metric in set(trends.metric)]
        figure, axes = panels(len(metrics), trends[apart].nunique(), 2.0, sharex=True, sharey="row")
        for column, (value, rows) in zip(axes.T, trends.groupby(apart), strict=True):
            for ax, metric in zip(column, metrics, strict=True):
                for family, part in rows[rows.metric == metric].groupby("family"):
                    values = _scaled(metric, part.value)
                    ax.plot(part[across], values, label=family, **self._family(family))
                _scale_for(ax, metric)
                ax.set_xticks(rows[across].unique())
                ax.tick_params(axis="x", labelrotation=90 if across == "learning_size" else 0)
            column[0].set_title(f"{_words(apart)}: {value}")
            column[-1].set_xlabel(_words(across))
        for ax, metric in zip(axes[:, 0], metrics, strict=True):
            view = "best on test" if metric.endswith("test") else "chosen, independent"
            ax.set_ylabel(f"{_label(metric.rpartition('_')[0])}\n{view}")
        return figure

    def _best(self, table: str, metric: str, fair: bool = True) -> Figure:
        views = {_PAPERS: (self.tables[table], f"{metric}_test")}
        if fair:
            views[_FAIR] = (self.tables["chosen"], f"{metric}_independent")
        figure, axes = panels(len(views), 1, 3.0)
        for ax, (title, (models, column)) in zip(axes.flat, views.items(), strict=True):
            lines = [
                (family, part, _scaled(metric, part[column]), self._family(family))
                for family, part in models.groupby("family")
            ]
            self._across_data(ax, lines)
            _scale_for(ax, metric)
            ax.set(title=title, ylabel=_label(metric))
        return figure

    def _profiles(self) -> Figure:
        averages = self._example("averages")
        averages = averages[averages.reach == averages.reach.max()]
        figure, panels = self._by_layer(averages, "neurons")
        for ax, layer, rows in panels:
            for index, (size, part) in enumerate(rows.groupby("learning_size")):
                curve = part.groupby(layer).average.max()
                colour = COLOURS[index % len(COLOURS)]
                ax.plot(curve, color=colour, label=f"{size} samples")
                ax.plot(curve.idxmax(), curve.max(), "o", color=colour, markersize=8, mfc="none")
        panels[0][0].set_ylabel(f"margin less {_label(self.criterion).removesuffix(' x 1e4')}")
        return figure

    def _centres(self) -> Figure:
        figure, panels = self._by_layer(self._example("centres"), "learning set")
        for ax, layer, rows in panels:
            for index, (reach, part) in enumerate(rows[rows.layer == layer].groupby("reach")):
                style = {"color": COLOURS[index], "mfc": "none", "markersize": 4 + 3 * index}
                ax.plot(part.learning_size, part.centre, "o", label=f"±{reach} neurons", **style)
                ax.plot(part.learning_size, part.line, **style)
        panels[0][0].set_ylabel("search centre, neurons")
        return figure

    def _example(self, table: str) -> pd.DataFrame:
        """As the paper does, take the last single camera and the first solver."""
        rows = self.tables[table]
        rows = rows[rows.method == min(set(rows.method), key=_METHODS.__getitem__)]
        rows = rows[rows.camera_count == rows.camera_count.min()]
        return rows[rows.cameras == max(set(rows.cameras), key=self._short)]

    def _by_layer(self, rows: pd.DataFrame, across: str) -> tuple[Figure, list[Any]]:
        """Return a panel for each hidden layer of each depth, with its column and its rows."""
        titles = {(1, 1): "one layer", (2, 1): "first of two", (2, 2): "second of two"}
        shown = [key for key in titles if key[0] in set(rows.layers)]
        figure, axes = panels(1, len(shown), 3.0)
        for ax, key in zip(axes.flat, shown, strict=True):
            where = f"{rows.method.iloc[0]} on {self._short(rows.cameras.iloc[0])}"
            ax.set(title=f"{where}: {titles[key]}", xlabel=across)
        drawn = zip(axes.flat, shown, strict=True)
        return figure, [(ax, f"hidden{n}", rows[rows.layers == depth]) for ax, (depth, n) in drawn]

    def _across_data(self, ax: Any, lines: list[tuple[Any, pd.DataFrame, Any, Any]]) -> None:
        """Plot against every choice of cameras, and within each against the learning sets."""
        chosen = self.tables["chosen"]
        choices = sorted(set(chosen.cameras), key=lambda one: (one.count("+"), self._short(one)))
        sizes = sorted(set(chosen.learning_size))
        step = len(sizes) + 1
        for label, rows, values, style in lines:
            y = np.full(step * len(choices), np.nan)
            y[step * rows.cameras.map(choices.index) + rows.learning_size.map(sizes.index)] = values
            ax.plot(y, label=label, **style)
        ax.set_xticks(step * np.arange(len(choices)) + step / 2 - 1, map(self._short, choices))
        ax.set_xlabel(f"cameras; in each, learning sets of {', '.join(map(str, sizes))}")
        ax.set_xlim(-1, step * len(choices) - 1)
        ax.grid(axis="x", visible=False)

    def _family(self, family: str) -> dict[str, Any]:
        method, _, depth = family.partition(", ")
        if method in _METHODS:
            return _dashed(_METHODS[method], "mean" if depth.startswith("1") else "best")
        others = sorted(set(self.tables["chosen"].method) - set(_METHODS))
        marker = _OTHER_MARKERS[others.index(method) % len(_OTHER_MARKERS)]
        return {"color": COLOURS[_OTHER_COLOUR], "marker": marker}

    def _short(self, choice: str) -> str:
        return "+".join(self.cameras[name] for name in choice.split("+"))


def _dashed(colour: int, statistic: str) -> dict[str, Any]:
    style = {"color": COLOURS[colour], "marker": "o"}
    return style if statistic == "best" else style | {"linestyle": "--", "mfc": "white"}


def _scaled(metric: str, values: pd.Series) -> pd.Series:
    return 1e4 * values if metric.startswith("mse") else values


def _scale_for(ax: Any, metric: str) -> None:
    if metric.startswith("gfc"):
        ax.ticklabel_format(axis="y", useOffset=False)
        return
    log_scale(ax, (1, 1.5, 2, 3, 5, 7))


def _label(metric: str) -> str:
    name, _, light = metric.partition("_")
    return f"{_METRICS[name]} under {light.upper()}" if light else _METRICS[name]


def _words(column: str) -> str:
    return {"learning_size": "learning set", "camera_count": "cameras"}[column]
