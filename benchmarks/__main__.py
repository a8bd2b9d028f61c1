"""Times jaxspec and its peers, checks that they agree, and prints a table."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks import card, drnda_runs, grid, lm_step, networks, scaling
from benchmarks.harness import Machine, Row, describe_machine, isolated

Part = Callable[[Machine], Iterator[Row]]

PARTS: dict[str, Part] = {
    "lm": lm_step.rows,
    "bench": grid.bench_rows,
    "shapes": grid.shape_rows,
    "projection": grid.projection_rows,
    **{f"{name}-step": partial(networks.training_rows, name=name) for name in networks.SUBJECTS},
    **{f"{name}-image": partial(networks.image_rows, name=name) for name in networks.SUBJECTS},
    "loading": networks.loading_rows,
    "start": drnda_runs.start_rows,
    "precision": drnda_runs.precision_rows,
    "cells": scaling.cell_rows,
    "pixels": scaling.image_rows,
}
ON_REQUEST: dict[str, Part] = {
    "tests": card.test_rows,
    "cave": card.cave_rows,
    "microbatch": card.microbatch_rows,
}
"""These are meant for a GPU, where `benchmarks.gpu` runs them."""


def main() -> None:
    """Run the parts that are named, or all."""
    known = PARTS | ON_REQUEST
    summaries = [
        f"  {name:13}{(getattr(rows, 'func', rows).__doc__ or '').splitlines()[0]}"
        for name, rows in known.items()
    ]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["parts:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="by default, all but the last three")
    add("--save", type=Path, metavar="FILE", help="also add each line to this file")
    add("--cave", type=Path, metavar="DIR", help="a folder of CAVE's scenes")
    add("--needs-gpu", action="store_true", help="stop at once if JAX finds none")
    add("--rehearse", action="store_true", help="shrink the work of the parts that a GPU runs")
    args = parser.parse_args()
    parts = args.parts or list(PARTS)
    if unknown := [part for part in parts if part not in known]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(known)}")
    for part in parts:
        peer = {"lm": "torch_levenberg_marquardt"}.get(part, "torch" if "-" in part else "")
        if peer and not find_spec(peer):
            sys.exit("the peers are not installed; start the command with: uv run --group peers")
    machine = replace(isolated(describe_machine), rehearsal=args.rehearse, cave=args.cave)
    if args.needs_gpu and machine.on_cpu:
        sys.exit("JAX finds no GPU; install the extra cuda or cuda13, or pass --rehearse")

    def show(line: object) -> None:
        print(line, flush=True)
        if args.save:
            with args.save.open("a", encoding="utf-8") as file:
                print(line, file=file)

    show(f"\n{'A rehearsal, shrunk, on ' if args.rehearse else ''}{machine}\n\n{Row.HEADER}")
    for part in parts:
        for row in known[part](machine):
            show(row)


if __name__ == "__main__":
    main()
