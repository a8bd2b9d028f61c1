"""The commands that work on scenes: flags to a workflow's arguments."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from ml_collections import ConfigDict

from jaxspec.cli.columns import align
from jaxspec.cli.flag_checks import check_scores_file, cube_settings, refuse
from jaxspec.errors import InputError
from jaxspec.runs.atomic import write_json
from jaxspec.runs.configs import override
from jaxspec.training.defaults import scene_config

_SCORING_FLAGS = ("data", "cache", "allow_seen", "peak", "flip", "border")


def evaluate(args: Namespace) -> None:
    """Score models on scenes."""
    from jaxspec.cli.scene_scores import format_evaluation
    from jaxspec.workflows.evaluate import evaluate

    check_scores_file(args)
    refuse(args, ("reference", "layout", "corners", "view", "no_match"), "a calibration")
    refuse(args, ("white", "condition", "full_scale"), "a calibration")
    options = _scoring_options(args) | {
        key: vars(args)[key] for key in ("robustness", "other_camera")
    }
    evaluation = evaluate(args.models, **options)
    print(format_evaluation(evaluation))
    if args.json:
        write_json(args.json, evaluation.to_json())


def report(args: Namespace) -> None:
    """Compare training runs."""
    from jaxspec.report.runs import table_rows
    from jaxspec.workflows.report import report

    options = _scoring_options(args) | {"scene": args.scene, "points": args.point}
    written = report(args.workdirs, args.out, args.figures, args.overwrite, **options)
    tasks = written.tables["models"].groupby("task")
    tables = [f"Task {n}\n" * (len(tasks) > 1) + align(table_rows(rows)) for n, rows in tasks]
    print(*written.notices, *tables, f"report: {written.page}", sep="\n")


def prepare(args: Namespace) -> None:
    """Write a TFDS data set."""
    from jaxspec.workflows.prepare import prepare

    keys = ("white", "wavelengths", "track", "simulate", "held_out", "seed")
    counts = prepare(_data_config(args, keys), args.data, args.out, args.cache, args.overwrite)
    print(f"{args.out}: {', '.join(f'{count} {split}' for split, count in counts.items())} scenes")


def simulate(args: Namespace) -> None:
    """Write images, or a pairs table."""
    from jaxspec.io.cubes.formats import names_cube
    from jaxspec.workflows.simulate import Simulation, simulate_pictures, simulate_table

    simulation = Simulation(**{field.name: vars(args)[field.name] for field in fields(Simulation)})
    if all(map(names_cube, args.inputs)):
        refuse(args, ("condition",), "a table")
        written = simulate_pictures(args.inputs, args.out, simulation, **cube_settings(args))
        made = f"{len(written)} image{'s' * (len(written) > 1)}"
    elif len(args.inputs) > 1:
        raise InputError("give cubes and folders, or one table on its own")
    else:
        refuse(args, ("wavelengths",), "cubes")
        options = args.white, args.condition, args.overwrite
        pairs = simulate_table(args.inputs[0], args.out, simulation, *options)
        made = f"readings of {len(pairs.spectra.names)} spectra"
    print(f"{args.out}: {made}, simulated by {args.recipe}; linear, with no gamma")


def _scoring_options(args: Namespace) -> dict[str, Any]:
    """Return the arguments that ``evaluate`` and ``report`` share."""
    data = _data_config(args, ("white", "wavelengths", "track")).data
    names = [key.removeprefix("data.") for key in args.overrides]
    return {key: vars(args)[key] for key in _SCORING_FLAGS} | {name: data[name] for name in names}


def _data_config(args: Namespace, keys: tuple[str, ...]) -> ConfigDict:
    from jaxspec.training.config import check_data

    if others := sorted(set(args.overrides) - {f"data.{key}" for key in keys}):
        raise InputError(
            f"{args.command} takes no --config.{others[0]}, only data.{', data.'.join(keys)}"
        )
    config = override(scene_config(), args.overrides)
    check_data(config)
    return config
