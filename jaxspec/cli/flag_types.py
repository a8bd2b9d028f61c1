"""Parsers of flags' values."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any


def numbers(form: str, kind: Callable[[str], float] = float) -> dict[str, Any]:
    """Return the arguments for a flag that takes as many numbers as ``form`` shows."""

    def parse(text: str) -> tuple[float, ...]:
        try:
            values = tuple(map(kind, text.split(",")))
        except ValueError:
            values = (math.nan,)
        counted = form.endswith("...") or len(values) == len(form.split(","))
        if not counted or not all(map(math.isfinite, values)):
            raise ArgumentTypeError(f"takes {form}, not {text!r}")
        return values

    return {"type": parse, "metavar": form}


def positive(text: str) -> float:
    """Return a finite number above 0."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"takes a number above 0, not {text!r}")
