"""What several commands make of their flags."""

from argparse import Namespace
from typing import Any

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.runs.atomic import check_replaceable
from jaxspec.runs.records import METADATA
from jaxspec.spectra.containers import Wavelengths, wavelength_range


def cube_settings(args: Namespace) -> dict[str, Any]:
    """Return the arguments that say how cubes are read, and ``overwrite``."""
    return {
        "white": args.white,
        "wavelengths": bands(args, "wavelengths"),
        "variable": args.variable,
        "overwrite": args.overwrite,
    }


def bands(args: Namespace, flag: str) -> Wavelengths | None:
    """Return the wavelengths of a flag that takes FIRST,LAST,STEP, if it was given."""
    if not (given := vars(args)[flag]):
        return None
    first, last, step = given
    if first + step > last:
        raise InputError(f"--{flag} must rise from FIRST to LAST by one STEP or more")
    limits.check(f"--{flag}", int(min((last - first) / step, 1e9)), limits.BANDS, "bands")
    return wavelength_range(first, last, step)


def check_scores_file(args: Namespace) -> None:
    """Refuse a ``--json`` that would replace anything but earlier scores, and those unasked."""
    if args.json:
        if args.json.is_file() and (args.json.suffix != ".json" or args.json.name == METADATA):
            raise InputError(f"{args.json} is not a file of scores; give --json another name")
        check_replaceable(args.json, args.overwrite)


def refuse(args: Namespace, flags: tuple[str, ...], needs: str) -> None:
    """Refuse flags that would have no effect."""
    for flag in flags:
        if vars(args)[flag]:
            raise InputError(f"--{flag.replace('_', '-')} goes only with {needs}")
