"""What several commands make of their flags."""

from argparse import Namespace
from typing import Any

from jaxspec.errors import InputError
from jaxspec.spectra.containers import wavelength_range

TABLES = (".csv", ".tsv", ".txt")


def cube_settings(args: Namespace) -> dict[str, Any]:
    """Return the arguments that say how cubes are read, and ``overwrite``."""
    if args.wavelengths and args.wavelengths[0] >= args.wavelengths[1]:
        raise InputError("--wavelengths must rise from FIRST to LAST")
    bands = wavelength_range(*args.wavelengths) if args.wavelengths else None
    return {"white": args.white, "wavelengths": bands, "overwrite": args.overwrite}


def refuse(args: Namespace, flags: tuple[str, ...], needs: str) -> None:
    """Refuse flags that would have no effect."""
    for flag in flags:
        if vars(args)[flag]:
            raise InputError(f"--{flag.replace('_', '-')} goes only with {needs}")
