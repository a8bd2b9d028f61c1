"""The ``export`` command: flags to the workflow's arguments."""

from argparse import Namespace
from pathlib import Path

from jaxspec.workflows import export as workflow


def export(args: Namespace) -> None:
    """Write a model's weights and programs."""
    out = args.out or Path("exports", args.model.resolve().name)
    for file in workflow.export(args.model, out, args.overwrite):
        print(f"{file}: {file.stat().st_size / 1e3:,.0f} kB")
