"""The error and the coverage of delivered cubes, from one chart's photograph to another's.

python -m benchmarks.chart_pairs FOLDER                each sitting
python -m benchmarks.chart_pairs FOLDER SITTING...     these as the views of one capture

FOLDER holds SITTING_CHART.jpg, where CHART is classic, sg or spyder, and the tables of spectra.
Its corners.json lists each photograph's panels: their layout, corners and reference.
"""

import json
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import minimize

from jaxspec import api
from jaxspec.capture.grid import Grid
from jaxspec.capture.plan import parse_layout
from jaxspec.models.drift import SPREADS, Drift, Spread
from jaxspec.models.uncertainty import COVERAGE

_FITTED, _CHARTS = ("classic", "sg"), ("classic", "sg", "spyder")
# A patch is then about 20 pixels wide, and a cube 30 MB.
_SCALE = 0.1


@dataclass(frozen=True)
class Pair:
    """What the files of one cube hold at the centre of every patch, clipped or not."""

    name: dict[str, Any]
    truth: np.ndarray
    spectra: np.ndarray
    uncertainty: np.ndarray
    profile: np.ndarray
    kind: tuple[str, str]

    def errors(self) -> np.ndarray:
        """Return the absolute error at each patch and band."""
        return np.abs(self.spectra - self.truth)

    def half_widths(self) -> np.ndarray:
        """Return the interval at each patch and band."""
        return np.outer(self.uncertainty, self.profile)

    def with_spread(self, spread: Spread) -> "Pair":
        """Return this as it would be if `SPREADS` had another entry for its kind."""
        level, offset = np.square(spread) - np.square(SPREADS[self.kind])
        change = level * np.mean(self.spectra**2, 1) + offset
        squares = self.uncertainty**2 + Drift.of([], self.profile, 1).gain ** 2 * change
        return replace(self, uncertainty=np.sqrt(squares))


def main() -> None:
    """Print the scores as delivered, and with the drift fitted to the other sittings alone."""
    logging.getLogger("jaxspec").setLevel(logging.ERROR)
    folder, views = Path(sys.argv[1]), sys.argv[2:]
    sittings = sorted(path.stem.removesuffix("_sg") for path in folder.glob("*_sg.jpg"))
    captures = [views] if views else [[sitting] for sitting in sittings]
    with tempfile.TemporaryDirectory() as scratch:
        pairs = [pair for one in captures for pair in _reconstruct(folder, one, Path(scratch))]
    if views:
        _print("As delivered", pairs)
        return
    for way in ("default", "--no-match", "--reference"):
        _print(f"As delivered, by {way}", [pair for pair in pairs if pair.name["way"] == way])
    held_out = []
    for pair in (pair for pair in pairs if pair.name["way"] == "default"):
        others = [one for one in pairs if one.name["sitting"] != pair.name["sitting"]]
        held_out.append(pair.with_spread(_fit_spread(others, pair.kind)))
    _print("With each sitting left out of the drift's fit", held_out)
    for kind in sorted({pair.kind for pair in pairs}):
        print("Fitted to all sittings:", kind, _fit_spread(pairs, kind))


def _fit_spread(pairs: Sequence[Pair], kind: tuple[str, str]) -> Spread:
    """Minimise the quantile loss of the half-widths, in which each pair counts the same."""

    def loss(spread: np.ndarray) -> float:
        alike = [pair.with_spread(Spread(*spread)) for pair in pairs if pair.kind == kind]
        gaps = [pair.errors() - pair.half_widths() for pair in alike]
        return sum(np.mean(np.maximum(COVERAGE * gap, (COVERAGE - 1) * gap)) for gap in gaps)

    return Spread(*np.abs(minimize(loss, [0.1, 0.02], method="Nelder-Mead").x).round(3).tolist())


def _print(title: str, pairs: Sequence[Pair]) -> None:
    table = pd.DataFrame(
        pair.name
        | {
            "patches": len(pair.truth),
            "rmse": np.sqrt(np.mean(pair.errors() ** 2, 1)).mean(),
            "coverage": np.mean(pair.errors() <= pair.half_widths()),
            "half_width": pair.half_widths().mean(),
        }
        for pair in pairs
    )
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:.4f}'.format)}")
    scores = ["rmse", "coverage", "half_width"]
    pooled = np.average(table[scores], axis=0, weights=table.patches)
    for over, means in {"over pairs": table[scores].mean(), "over patches": pooled}.items():
        print(over, *(f"{name} {mean:.4f}" for name, mean in zip(scores, means, strict=True)))


def _reconstruct(folder: Path, views: Sequence[str], scratch: Path) -> Iterator[Pair]:
    """Calibrate on each chart that can be fitted, and reconstruct the others."""
    labels = json.loads((folder / "corners.json").read_text())
    panels = {chart: labels.get(f"{views[0]}_{chart}.jpg") for chart in _CHARTS}
    photos = {chart: {view: folder / f"{view}_{chart}.jpg" for view in views} for chart in _CHARTS}
    model, cube = scratch / "model", scratch / "cube.npy"
    for fitted in _FITTED:
        shot = api.Shot.of(photos[fitted], folder / panels[fitted][0]["reference"])
        api.calibrate(api.Plan([shot]), model, overwrite=True)
        for chart in (chart for chart in _CHARTS if chart != fitted and panels[chart]):
            ways = list(_ways(panels[chart], folder).items())
            for way, (options, scored) in ways if len(views) == 1 else ways[:1]:
                api.reconstruct_to_files(
                    {cube: photos[chart]}, model, True, scale=_SCALE, **options
                )
                name = {"sitting": "+".join(views), "from": fitted, "to": chart, "way": way}
                yield _read_pair(name, cube, scored, folder)


def _ways(panels: list[Any], folder: Path) -> dict[str, tuple[dict[str, Any], list[Any]]]:
    """Return the options of each way to reconstruct a photograph, and the panels to score."""
    if len(panels) == 1:
        return {"default": ({}, panels), "--no-match": ({"match": False}, panels)}
    # One panel is the chart in the frame, and the other an object beside it.
    beside, known = panels
    return {
        "default": ({}, panels),
        "--reference": (known | {"reference": folder / known["reference"]}, [beside]),
    }


def _read_pair(name: dict[str, Any], cube: Path, panels: list[Any], folder: Path) -> Pair:
    truth = np.vstack([api.read_table(folder / one["reference"]).spectra.values for one in panels])
    x, y = (_SCALE * np.vstack([_centres(panel) for panel in panels])).astype(int).T
    notes = json.loads(cube.with_suffix(".json").read_text())
    uncertainty = tifffile.imread(cube.with_suffix(".uncertainty.tif"))[y, x]
    kind = next(kind for kind in SPREADS if all(word in notes["interval"] for word in kind))
    profile = np.array(notes["interval_profile"])
    return Pair(name, truth, np.load(cube)[y, x], uncertainty, profile, kind)


def _centres(panel: dict[str, Any]) -> np.ndarray:
    layout = parse_layout(panel["layout"])
    assert layout is not None
    return Grid.from_corners(layout, np.array(panel["corners"], float)).centres()


if __name__ == "__main__":
    main()
