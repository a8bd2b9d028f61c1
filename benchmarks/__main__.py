"""Times jaxspec and its peers, checks that they agree, and prints a table."""

import argparse
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec

from benchmarks import drnda, drnda_runs, grid, lm_step, scaling
from benchmarks.harness import Machine, Row, describe_machine, isolated

PARTS: dict[str, Callable[[Machine], Iterator[Row]]] = {
    "lm": lm_step.rows,
    "bench": grid.bench_rows,
    "shapes": grid.shape_rows,
    "projection": grid.projection_rows,
    "train": drnda.training_rows,
    "image": drnda.image_rows,
    "start": drnda_runs.start_rows,
    "precision": drnda_runs.precision_rows,
    "cells": scaling.cell_rows,
    "pixels": scaling.image_rows,
}


def main() -> None:
    """Run the parts that are named, or all."""
    summaries = [
        f"  {name:12}{(rows.__doc__ or '').splitlines()[0]}" for name, rows in PARTS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["parts:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if {"lm", "train", "image"} & set(parts) and not find_spec("torch_levenberg_marquardt"):
        sys.exit("the peers are not installed; start the command with: uv run --group peers")
    machine = isolated(describe_machine)
    print(f"{machine}\n\n{Row.HEADER}", flush=True)
    for part in parts:
        for row in PARTS[part](machine):
            print(row, flush=True)


if __name__ == "__main__":
    main()
