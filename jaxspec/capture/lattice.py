"""Finding grids of patches by their geometry alone. What they are is for their colours to say."""

from collections import deque
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxspec.capture.grid import Grid, Layout
from jaxspec.capture.preview import preview
from jaxspec.io.photographs import Photograph

_PREVIEW_SIZES = (1400, 700, 2800)
# Differences of logarithms between neighbouring pixels that count as an edge.
_EDGE_THRESHOLDS = (0.05, 0.1, 0.025)
_SMALLEST_SIDE = 7
_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1))

_Squares = Float[np.ndarray, "squares 3 2"]
"""For each square, its centre and the vectors along two of its sides."""
Lattice = dict[tuple[int, int], np.ndarray]
"""The pixel at the centre of each (column, row) where a patch was seen."""


def find_lattices(photo: Photograph) -> Iterator[list[Lattice]]:
    """Yield the lattices that each of several searches finds, the likeliest search first."""
    for longest in _PREVIEW_SIZES:
        small, into_small = preview(photo, longest)
        edges = _edge_strength(small)
        for threshold in _EDGE_THRESHOLDS:
            lattices = _join(_squares(edges < threshold))
            scale, shift = into_small.diagonal()[:2], into_small[:2, 2]
            yield [{cell: (at - shift) / scale for cell, at in one.items()} for one in lattices]


def placements(lattice: Lattice, layout: Layout) -> Iterator[Grid]:
    """Yield each way in which a whole chart of this layout, either way up, could be the lattice."""
    cells, centres = np.array(list(lattice)), np.array(list(lattice.values()))
    if 2 * len(cells) < layout[0] * layout[1]:
        return
    for size in {layout, layout[::-1]}:
        ends = np.sort([cells.min(0), cells.max(0) + 1 - size[::-1]], 0)
        for start in product(*(range(low, high + 1) for low, high in ends.T)):
            local = cells - start
            inside = np.all((local >= 0) & (local < size[::-1]), 1)
            around = np.all((local >= -1) & (local <= size[::-1]), 1) & ~inside
            # With patches around it, it is part of a larger chart. An SG holds a Classic's colours.
            if 2 * inside.sum() >= size[0] * size[1] and around.sum() <= max(size) + 2:
                matrix, _ = cv2.findHomography(local[inside].astype(float), centres[inside])
                if matrix is not None:
                    yield Grid(size, matrix)


def _edge_strength(
    image: UInt8[np.ndarray, "height width 3"],
) -> Float[np.ndarray, "height width"]:
    # In logarithms a black patch stands out from its frame as a white one does.
    logs = cv2.GaussianBlur(np.log(cv2.medianBlur(image, 3).astype(np.float32) + 25), (0, 0), 1)
    return cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2)


def _squares(flat: np.ndarray) -> _Squares:
    """Return the regions without edges that are roughly parallelograms of equal sides."""
    squares = []
    contours, _ = cv2.findContours(flat.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        # Outer boundaries have a negative area, and holes a positive one.
        area = -cv2.contourArea(contour, oriented=True)
        if area < _SMALLEST_SIDE**2:
            continue
        hull = cv2.convexHull(contour)
        corners = cv2.approxPolyN(hull, 4).reshape(-1, 2) if len(hull) > 4 else hull[:, 0]
        if len(corners) != 4 or area < 0.8 * cv2.contourArea(corners):
            continue
        a, b, c, d = corners.astype(float)
        sides = (b - a + c - d) / 2, (d - a + c - b) / 2
        if 0.5 < np.linalg.norm(sides[0]) / np.linalg.norm(sides[1]) < 2:
            squares.append([(a + b + c + d) / 4, *sides])
    return np.array(squares).reshape(-1, 3, 2)


def _join(squares: _Squares) -> list[Lattice]:
    """Grow a lattice from each square that no lattice has yet."""
    free = np.full(len(squares), True)
    lattices = [_grow(squares, seed, free) for seed in range(len(squares)) if free[seed]]
    return [lattice for lattice in lattices if len(lattice) >= 4]


def _grow(squares: _Squares, seed: int, free: np.ndarray) -> Lattice:
    centres, sizes = squares[:, 0], np.sqrt(np.abs(np.linalg.det(squares[:, 1:])))

    def nearest(index: int, basis: np.ndarray, step: tuple[int, int], reach: float) -> int | None:
        """Find a free square of like size, from 0.8 to ``reach`` steps away."""
        offsets = (centres - centres[index]) @ np.linalg.inv(basis)
        along, across = offsets @ step, np.abs(offsets @ step[::-1])
        alike = np.abs(np.log(sizes / sizes[index])) < 0.35
        found = np.flatnonzero(
            free & alike & (along > 0.8) & (along < reach) & (across < 0.2 * along)
        )
        return int(found[along[found].argmin()]) if len(found) else None

    # The pitch is the distance to the seed's neighbours, which is up to twice a square's side.
    basis = squares[seed, 1:].copy()
    for axis, steps in enumerate((_STEPS[:2], _STEPS[2:])):
        found = {step: nearest(seed, squares[seed, 1:], step, 2.2) for step in steps}
        pitches = [sum(s) * (centres[n] - centres[seed]) for s, n in found.items() if n is not None]
        if not pitches:
            return {}
        basis[axis] = min(pitches, key=lambda pitch: pitch @ pitch)

    lattice, waiting = {(0, 0): centres[seed]}, deque([((0, 0), seed, basis)])
    free[seed] = False
    while waiting:
        (column, row), index, basis = waiting.popleft()
        for step in _STEPS:
            cell = column + step[0], row + step[1]
            if cell not in lattice and (other := nearest(index, basis, step, 1.2)) is not None:
                free[other], lattice[cell] = False, centres[other]
                # Perspective changes the pitch from patch to patch.
                local = basis.copy()
                local[abs(step[1])] = sum(step) * (centres[other] - centres[index])
                waiting.append((cell, other, local))
    return lattice
