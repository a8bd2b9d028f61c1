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
    """One chart, or one panel of a chart, as each named camera saw it."""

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
        """Take one photograph and its eight corner coordinates, or a mapping of each by camera."""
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
    """The charts to fit, the charts to check against, and each camera's flat field."""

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
    """Read a capture file. Its paths are relative to itself."""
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
