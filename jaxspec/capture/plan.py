"""Which photographs show which charts, as flags or a TOML file give it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxspec.capture.grid import Layout
from jaxspec.errors import InputError
from jaxspec.spectra.containers import UNNAMED_CAMERA


@dataclass(frozen=True)
class Shot:
    """One chart, or one panel of a chart, as each named camera saw it. `Shot.of` makes one.

    Attributes:
        photos: Each camera's photograph.
        reference: A table of the patches' measured spectra, by rows or by columns.
        layout: The chart's rows and columns. None stands for a ColorChecker Classic or SG.
        corners: By camera, the pixels (x, y) at the centres of the corner patches. Without them
            the chart is searched for.

    Example:
        >>> api.Shot.of("chart.jpg", "chart.csv").photos["camera"].name
        'chart.jpg'
    """

    photos: Mapping[str, Path]
    reference: Path
    layout: Layout | None = None
    corners: Mapping[str, Float[np.ndarray, "4 2"]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        photo: str | Path | Mapping[str, str | Path],
        reference: str | Path,
        layout: str | Layout | None = None,
        corners: Any = None,
    ) -> "Shot":
        """Describe a chart's photographs. No file is read yet.

        Args:
            photo: A photograph, or one for each camera by name.
            reference: A table of the patches' measured spectra.
            layout: Rows and columns, such as ``"4x6"`` or ``(4, 6)``, of a chart that is no
                ColorChecker Classic or SG.
            corners: Eight numbers: x and y at the centre of each corner patch, going round the
                chart. With several cameras, a mapping of these by name.

        Returns:
            The shot, for a `Plan`.

        Example:
            >>> shot = api.Shot.of({"nikon": "a.jpg", "canon": "b.jpg"}, "chart.csv", "5x7")
            >>> list(shot.photos), shot.layout
            (['nikon', 'canon'], (5, 7))
        """
        photos = {name: Path(path) for name, path in _by_camera(photo).items()}
        points = {} if corners is None else _by_camera(corners, list(photos))
        if unknown := set(points) - set(photos):
            raise InputError(f"there are corners for {min(unknown)}, but no photograph")
        return cls(
            photos,
            Path(reference),
            parse_layout(layout),
            {n: parse_corners(p) for n, p in points.items()},
        )


@dataclass(frozen=True)
class Plan:
    """The photographs from which a calibration is made.

    Attributes:
        charts: The charts to fit. Each needs a photograph by every camera.
        checks: Other charts, on which the fitted model is scored.
        flats: By camera, a photograph of an even white card that fills the frame.

    Example:
        >>> chart, check = api.Shot.of("sg.jpg", "sg.csv"), api.Shot.of("other.jpg", "other.csv")
        >>> plan = api.Plan([chart], [check], flats={"camera": Path("card.jpg")})
        >>> len(plan.charts), len(plan.checks)
        (1, 1)
    """

    charts: Sequence[Shot]
    checks: Sequence[Shot] = ()
    flats: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.charts:
            raise InputError("a plan needs at least one chart")
        cameras = set(self.charts[0].photos)
        for shot in (*self.charts, *self.checks):
            if set(shot.photos) != cameras:
                raise InputError(
                    f"{shot.reference} needs a photograph by each of {', '.join(sorted(cameras))}"
                )
        if unknown := set(self.flats) - cameras:
            raise InputError(f"there is a flat field for {min(unknown)}, but no chart")


def read_plan(file: str | Path) -> Plan:
    """Read a capture file.

    Args:
        file: TOML with ``[[chart]]`` tables, and perhaps ``[[check]]`` tables and ``flat``; see
            docs/calibration.md. Its paths are relative to itself.

    Returns:
        The plan, for `calibrate`.

    Example:
        >>> lines = ["[[chart]]", 'photo = "chart.jpg"', 'reference = "chart.csv"']
        >>> _ = Path("capture.toml").write_text("\\n".join(lines))
        >>> api.read_plan("capture.toml").charts[0].reference.name
        'chart.csv'
    """
    path = Path(file)

    def beside(names: Any) -> dict[str, Path]:
        return {camera: path.parent / name for camera, name in _by_camera(names).items()}

    def shot(entry: dict[str, Any]) -> Shot:
        _check_keys(entry, {"photo", "reference"}, {"layout", "corners"})
        files = {"photo": beside(entry["photo"]), "reference": path.parent / entry["reference"]}
        return Shot.of(**entry | files)

    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(tables, {"chart"}, {"check", "flat"})
        if not all(isinstance(tables.get(key, []), list) for key in ("chart", "check")):
            raise InputError("write [[chart]] and [[check]], with two brackets")
        charts, checks = ([shot(one) for one in tables.get(key, [])] for key in ("chart", "check"))
        return Plan(charts, checks, beside(tables.get("flat", {})))
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path}: {error}") from None


def _check_keys(table: Mapping[str, Any], needed: set[str], optional: set[str]) -> None:
    if unknown := set(table) - needed - optional:
        raise InputError(f"{min(unknown)!r} is not one of {', '.join(sorted(needed | optional))}")
    if missing := needed - set(table):
        raise InputError(f"{min(missing)!r} is missing")


def _by_camera(value: Any, cameras: Sequence[str] = (UNNAMED_CAMERA,)) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) and len(cameras) > 1:
        raise InputError("with several cameras, give corners for each by name, in a TOML file")
    return value if isinstance(value, Mapping) else {cameras[0]: value}


def parse_layout(layout: str | Layout | None) -> Layout | None:
    """Read text such as ``4x6``."""
    if layout is None or isinstance(layout, tuple):
        return layout
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", str(layout))):
        raise InputError(f"a layout is ROWSxCOLUMNS, such as 4x6, not {layout!r}")
    return int(match[1]), int(match[2])


def parse_corners(numbers: Any) -> Float[np.ndarray, "4 2"]:
    """Take eight coordinates, in any nesting."""
    points = np.array(numbers, float)
    if points.size != 8 or not np.isfinite(points).all():
        raise InputError("corners are eight numbers: X,Y at the centre of each corner patch")
    return points.reshape(4, 2)
