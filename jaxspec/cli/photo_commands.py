"""The commands that work on photographs: flags to a workflow's arguments."""

from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from jaxspec.capture.plan import Plan, Shot, read_plan
from jaxspec.cli.flag_checks import refuse
from jaxspec.errors import InputError
from jaxspec.io import photographs
from jaxspec.io.tables import reading as tables
from jaxspec.io.tables.pairing import TwoTables
from jaxspec.runs.workdir import REPORT
from jaxspec.spectra.containers import UNNAMED_CAMERA, describe_bands


def calibrate(args: Namespace) -> None:
    """Fit, and print the scores."""
    from jaxspec.cli.sample_scores import format_findings
    from jaxspec.workflows.calibrate import calibrate

    source = charts_or_table(args, args.source)
    if isinstance(source, Plan) and args.reference:
        if bool(args.check) != bool(args.check_reference):
            raise InputError("--check and --check-reference go together")
        checks = [Shot.of(args.check, args.check_reference)] if args.check else []
        source = replace(
            source, checks=checks, flats={UNNAMED_CAMERA: args.flat} if args.flat else {}
        )
    else:
        refuse(args, ("check", "check_reference", "flat"), "a chart's photograph")
    result = calibrate(
        source, args.out, args.method, overwrite=args.overwrite, **table_settings(args)
    )
    print(f"{format_findings(result.findings)}\nreport: {args.out / REPORT}")


def reconstruct(args: Namespace) -> None:
    """Write cubes, or a table of spectra."""
    if bool(args.inputs) == bool(args.view):
        raise InputError("give photographs, folders or a table, or else --view CAMERA=PHOTO")
    if any(path.suffix.lower() in tables.SUFFIXES for path in args.inputs):
        return _reconstruct_table(args)
    from jaxspec.capture.options import Options
    from jaxspec.workflows.reconstruct import name_outputs, reconstruct_to_files

    refuse(args, ("full_scale",), "a table")
    images: Any = {args.out: named_views(args)}
    if args.inputs:
        images = name_outputs(args.inputs, args.out, f".{args.format or 'hdr'}")
    if args.out in images:
        refuse(args, ("format",), "a folder as --out")
    flags = vars(args) | {"match": not args.no_match}
    options = {field.name: flags[field.name] for field in fields(Options)}
    return reconstruct_to_files(images, args.model, args.overwrite, args.encoding, **options)


def _reconstruct_table(args: Namespace) -> None:
    from jaxspec.workflows.reconstruct_table import reconstruct_table

    if len(args.inputs) > 1:
        raise InputError("give a table on its own")
    refuse(args, ("reference", "layout", "corners", "ramp", "greys"), "photographs")
    refuse(args, ("crop", "flat", "format", "flip", "tile"), "photographs")
    options = {key: vars(args)[key] for key in ("full_scale", "encoding", "condition", "overwrite")}
    spectra = reconstruct_table(args.inputs[0], args.model, args.out, **options)
    print(f"{args.out}: {len(spectra.names)} spectra, {describe_bands(spectra.wavelengths)}")


def charts_or_table(args: Namespace, source: Path | dict[str, Path]) -> Plan | TwoTables | Path:
    """Return the measured samples that a source and the flags name."""
    if isinstance(source, dict) or source.suffix.lower() in photographs.SUFFIXES:
        if not args.reference:
            raise InputError("a chart's photograph needs its measured spectra: --reference SPECTRA")
        refuse(args, ("full_scale",), "a table")
        return Plan([Shot.of(source, args.reference, args.layout, args.corners)])
    refuse(args, ("layout", "corners"), "a chart's photograph (JPEG, PNG, TIFF or RAW)")
    if source.suffix.lower() == ".toml":
        refuse(args, ("reference",), "a photograph or a table of readings")
        return read_plan(source)
    return TwoTables(source, args.reference) if args.reference else source


def table_settings(args: Namespace) -> dict[str, Any]:
    """Return the arguments that say how tables are read."""
    return {key: vars(args)[key] for key in ("white", "condition", "full_scale")}


def named_views(args: Namespace) -> dict[str, Path]:
    """Return each camera's photograph."""
    if len(views := dict(args.view)) < len(args.view):
        raise InputError("--view names one camera twice")
    return views
