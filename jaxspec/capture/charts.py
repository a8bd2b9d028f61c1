"""Charts in photographs: where each patch is, and which of the reference's samples it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxspec.capture.grid import Grid, Layout
from jaxspec.capture.lattice import find_lattices, placements
from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.spectra.colorimetry import daylight_srgb, srgb_to_lab
from jaxspec.spectra.containers import Spectra

LAYOUTS = {24: (4, 6), 140: (10, 14)}
"""The ColorChecker Classic and Digital SG, by their number of patches."""

# The share of the colours' spread that an affine map of the readings leaves unexplained.
_LARGEST_MISFIT = 0.4
_CLEAR_LEAD = 1.25
# In photographs of real charts, one channel's misfit stayed under 0.37 for the right chart and
# order, and above 0.63 for others. This weight puts `_LARGEST_MISFIT` between them.
_ONE_CHANNEL_WEIGHT = 0.8
_PATCHES_TO_A_COMPONENT = 4
_DARKEST_CHART = 0.05

SAME_COLOUR = 5e-4
"""In linear sRGB. Two copies of a chart differ by several times this."""


@dataclass(frozen=True)
class Chart:
    """What to look for."""

    name: str
    layout: Layout
    colours: Float[np.ndarray, "patches 3"]
    """Linear sRGB under D65, along the rows or down the columns."""
    spectra: Spectra | None = None
    """In the same order, if they were measured."""

    @classmethod
    def of(cls, name: str, reference: Spectra, layout: Layout | None) -> "Chart":
        """Describe a measured chart. Without a layout it must be a Classic or an SG."""
        count = len(reference.values)
        layout = layout or LAYOUTS.get(count)
        if layout is None:
            raise InputError(
                f"{name} has {count} spectra, so is no Classic or SG; list each patch once, "
                "or give --layout for another chart"
            )
        if layout[0] * layout[1] != count:
            raise InputError(
                f"{name} has {count} spectra, but the layout is {layout[0]}x{layout[1]}"
            )
        if (lightest := reference.values.max()) < _DARKEST_CHART:
            raise InputError(
                f"{name} reflects at most {lightest:.2g}, as no chart does; see --white"
            )
        spectra = in_grid_order(reference)
        return cls(name, layout, daylight_srgb(spectra), spectra)

    def to_json(self) -> dict[str, Any]:
        """Return what it is known by in other photographs, as plain values."""
        return {"name": self.name, "layout": list(self.layout), "colours": self.colours.tolist()}

    def is_among(self, colours: Float[np.ndarray, "known 3"]) -> bool:
        """Say whether most of these very patches, as measured, are among some colours."""
        return bool(np.median(self.nearest(colours)[1]) < SAME_COLOUR)

    def nearest(
        self, colours: Float[np.ndarray, "known 3"]
    ) -> tuple[Int[np.ndarray, " patches"], Float[np.ndarray, " patches"]]:
        """Return for each patch the index of the nearest of some colours, and its distance."""
        distances = np.abs(self.colours[:, None] - colours).max(2)
        return distances.argmin(1), distances.min(1)


def in_grid_order(reference: Spectra) -> Spectra:
    """Sort patches that are named A1, A2, ..., unless they already follow rows or columns.

    Numbered patches are sorted only if they are in the order of text: 1, 10, 11, ..., 2, 20.
    """
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", name) for name in reference.names]
    numbers = [int(match[2]) for match in numbered if match]
    is_series = all(numbered) and len({match[1] for match in numbered if match}) == 1
    if is_series and list(reference.names) == sorted(reference.names):
        return reference.rows(np.argsort(numbers, kind="stable"))
    matches = [re.fullmatch(r"([A-Z])[ :_-]?(\d+)", name.upper()) for name in reference.names]
    places = [(match[1], int(match[2])) for match in matches if match]
    full = sorted(product(*({place[axis] for place in places} for axis in (0, 1))))
    if len(places) < len(matches) or sorted(places) != full:
        return reference
    if places == sorted(places, key=lambda place: place[::-1]):
        return reference
    order = sorted(range(len(places)), key=places.__getitem__)
    names = tuple(reference.names[index] for index in order)
    return Spectra(reference.values[order], reference.wavelengths, names)


@dataclass(frozen=True)
class Detection:
    """A chart in one photograph. The arrays are in the order of the chart's colours."""

    chart: Chart
    outlines: Float[np.ndarray, "patches 4 2"]
    readings: Float[np.ndarray, "patches channels"]
    """As stored, in 0..1."""
    misfit: float
    clipped_channels: Bool[np.ndarray, "patches channels"]

    @property
    def centres(self) -> Float[np.ndarray, "patches 2"]:
        """The pixel (x, y) at the middle of each patch."""
        return self.outlines.mean(1)

    @property
    def clipped(self) -> Bool[np.ndarray, " patches"]:
        """Where a channel is clipped."""
        return np.asarray(self.clipped_channels.any(1))


class ChartError(InputError):
    """No order of the patches explains their colours. ``closest`` is the best attempt, if any."""

    def __init__(self, message: str, photo: Photograph, closest: Detection | None) -> None:
        super().__init__(message)
        self.photo, self.closest = photo, closest


def locate(photo: Photograph, chart: Chart, corners: Float[np.ndarray, "4 2"] | None) -> Detection:
    """Return a chart that must be there, at these corners or wherever it is found."""
    if corners is None:
        attempts = _search(photo, [chart])
    else:
        # The layout may be given as the chart is printed, and the chart lie on its side.
        grids = [Grid.from_corners(size, corners) for size in {chart.layout, chart.layout[::-1]}]
        attempts = _ranked(one for grid in grids for one in _orders(photo, grid, chart))
    rows, columns = chart.layout
    if not attempts:
        message = f"no grid of {rows}x{columns} patches was found in {photo.name}; give --corners"
        raise ChartError(message, photo, None)
    if not _convincing(attempts):
        raise ChartError(
            f"no one order of the {rows}x{columns} patches in {photo.name} matches {chart.name}; "
            "it must list this chart's patches by rows or by columns; check any --corners too",
            photo,
            attempts[0],
        )
    return attempts[0]


def recognise(photo: Photograph, charts: Sequence[Chart]) -> Detection | None:
    """Return one of these charts, if the photograph shows any."""
    attempts = _search(photo, charts)
    return attempts[0] if _convincing(attempts) else None


def _search(photo: Photograph, charts: Sequence[Chart]) -> list[Detection]:
    closest: list[Detection] = []
    for lattices in find_lattices(photo):
        for chart in charts:
            grids = [grid for lattice in lattices for grid in placements(lattice, chart.layout)]
            orders = [_orders(photo, grid, chart) for grid in grids if grid.fits(photo)]
            # Orders compete within a grid only, as a frame may hold two copies of one chart.
            for attempts in sorted(map(_ranked, orders), key=lambda ranked: ranked[0].misfit):
                if _convincing(attempts):
                    return attempts
                if not closest or attempts[0].misfit < closest[0].misfit:
                    closest = attempts
    return closest


def _ranked(attempts: Iterable[Detection]) -> list[Detection]:
    return sorted(attempts, key=lambda attempt: attempt.misfit)


def _convincing(ranked: Sequence[Detection]) -> bool:
    if not ranked or ranked[0].misfit > _LARGEST_MISFIT:
        return False
    return ranked[1].misfit > _CLEAR_LEAD * ranked[0].misfit


def _orders(photo: Photograph, grid: Grid, chart: Chart) -> Iterator[Detection]:
    """Yield the grid read from each corner, along its rows and down its columns."""
    readings, outlines, lab = grid.sample(photo), grid.outlines(), srgb_to_lab(chart.colours)
    index = np.arange(len(readings)).reshape(grid.layout)
    for flipped in (index, index[::-1], index[:, ::-1], index[::-1, ::-1]):
        for order in (flipped.ravel(), flipped.T.ravel()):
            misfit = _misfit(readings[order], lab)
            if readings.shape[1] != 3:
                # Such a camera may not see all three dimensions of colour.
                misfit = min(misfit, _best_channel_misfit(readings[order], chart.colours))
            clipped = photo.clips(readings[order])
            yield Detection(chart, outlines[order], readings[order], misfit, clipped)


def _misfit(
    readings: Float[np.ndarray, "patches channels"], lab: Float[np.ndarray, "patches 3"]
) -> float:
    """Score lightness and chroma alike: greys alone would pass for many a wrong chart."""
    count = len(readings)

    def unexplained(power: float) -> float:
        basis = np.column_stack([np.ones(count), _leading_components(readings.clip(0) ** power)])
        errors = np.mean((basis @ np.linalg.lstsq(basis, lab)[0] - lab) ** 2, 0)
        spread = lab.var(0) + 1
        share = (errors[0] / spread[0] + errors[1:].sum() / spread[1:].sum()) / 2
        return float(np.sqrt(share * count / max(1, count - basis.shape[1])))

    # The readings may be encoded or linear.
    return min(unexplained(1), unexplained(0.4))


def _leading_components(
    values: Float[np.ndarray, "patches channels"],
) -> Float[np.ndarray, "patches components"]:
    """Reduce many channels, which would fit the colours in any order, to principal components."""
    most = max(3, len(values) // _PATCHES_TO_A_COMPONENT)
    if values.shape[1] <= most:
        return values
    return np.linalg.svd(values - values.mean(0), full_matrices=False).U[:, :most]


def _best_channel_misfit(
    readings: Float[np.ndarray, "patches channels"], colours: Float[np.ndarray, "patches 3"]
) -> float:
    """Score the other way round: by how well the colours explain any one channel."""
    basis = np.column_stack([np.ones(len(colours)), colours])
    # The readings may be encoded or linear.
    targets = np.hstack([readings.clip(0), readings.clip(0) ** 2.2])
    targets = targets[:, np.ptp(targets, axis=0) > 0]
    spare = len(basis) - basis.shape[1]
    if not targets.size or spare < basis.shape[1]:
        return np.inf
    errors = np.sum((basis @ np.linalg.lstsq(basis, targets)[0] - targets) ** 2, 0) / spare
    return _ONE_CHANNEL_WEIGHT * float(np.sqrt(np.min(errors / targets.var(0))))
