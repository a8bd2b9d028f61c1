"""The flags of the commands that make models of scenes or fill a workdir."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from jaxspec.cli import scene_parser
from jaxspec.cli.file_parser import BAND_RANGE

_OVERRIDES = "Change any key of the config with --config.KEY=VALUE."


def add_train(parser: ArgumentParser) -> None:
    """Add the flags of ``train``."""
    _add_run_flags(parser, "configs/drnda.py:small")
    _add_start(parser)
    add = parser.add_argument
    add("--process", type=_part, metavar="I/N", help="of several, counted from 0")
    add("--coordinator", default="", metavar="HOST:PORT", help="of process 0")


def add_sweep(parser: ArgumentParser) -> None:
    """Add the flags of ``sweep``."""
    parser.epilog = _OVERRIDES
    add = parser.add_argument
    several: dict[str, Any] = {
        "dest": "configs",
        "action": "extend",
        "nargs": "+",
        "required": True,
    }
    add("--config", **several, metavar="FILE[:VARIANT]", help="one or more")
    over = "values to try, such as seed=0,1,2; repeatable"
    add("--over", type=_values, action="append", default=[], metavar="KEY=V,V,...", help=over)
    add("--out", type=Path, required=True, metavar="DIR", help="receives the workdirs")
    _add_start(parser)
    add("--overwrite", action="store_true", help="discard the workdirs' runs")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--dry-run", action="store_true", help="check and list the runs, and train none")
    where("--task", type=int, metavar="I", help="train only this run, counted from 0")
    slurm = "submit a job array; give sbatch's flags as --slurm='--gpus=1 --time=4:00:00'"
    where("--slurm", nargs="?", const="", metavar="FLAGS", help=slurm)


def add_grid(parser: ArgumentParser) -> None:
    """Add the flags of ``grid``."""
    _add_run_flags(parser, "configs/munsell.py")
    add = parser.add_argument
    add("--data", type=Path, metavar="TABLE", help="spectra or pairs (default: the Munsell chips)")
    add("--shard", type=_part, default=(0, 1), metavar="I/N", help="fit only part I of N")
    add("--dry-run", action="store_true", help="count the models, and fit none")


def add_import(parser: ArgumentParser) -> None:
    """Add the flags of ``import``."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a .pth or .safetensors checkpoint")
    add("--out", type=Path, required=True, metavar="MODEL", help="the model's folder")
    add("--track", metavar="NAME", help="what it was trained for, such as arad_1k")
    add(
        "--input-scaling", metavar="NAME", help="min_max, unit or half_step (default: the authors')"
    )
    add("--wavelengths", **BAND_RANGE, help="of its bands (default: 400,700,10)")
    add("--quantity", default="unstated", help="reflectance or radiance: a label for its cubes")
    add("--overwrite", action="store_true", help="replace the imported model in --out")


def _add_run_flags(parser: ArgumentParser, example: str) -> None:
    parser.epilog = _OVERRIDES
    parser.add_argument("--config", required=True, metavar="FILE[:VARIANT]", help=f"e.g. {example}")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="default: runs/CONFIG-VARIANT")
    parser.add_argument("--overwrite", action="store_true", help="discard the workdir's run")


def _add_start(parser: ArgumentParser) -> None:
    scene_parser.add_data(parser, "a folder of scenes (default: built-in synthetic ones)")
    parser.add_argument("--init", type=Path, metavar="MODEL", help="fine-tune this model's weights")


def _part(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)):
        raise ArgumentTypeError(f"takes I/N, such as 0/4, not {text!r}")
    return int(match[1]), int(match[2])


def _values(text: str) -> tuple[str, list[str]]:
    key, _, listed = text.partition("=")
    # A comma inside brackets belongs to a tuple.
    values = [one.strip() for one in re.split(r",(?![^(\[]*[)\]])", listed)]
    if not key or not listed:
        raise ArgumentTypeError(f"takes KEY=VALUE,VALUE,..., such as seed=0,1,2, not {text!r}")
    return key.removeprefix("config."), values
