"""The commands that score and compare: flags to a workflow's arguments, and its result as text."""

from argparse import Namespace
from typing import Any

from jaxspec.cli.flag_checks import check_scores_file, refuse
from jaxspec.cli.photo_commands import charts_or_table, named_views, table_settings
from jaxspec.cli.scene_commands import data_config
from jaxspec.errors import InputError
from jaxspec.io import photographs
from jaxspec.io.tables import reading as tables
from jaxspec.models.store import holds_grid
from jaxspec.runs.atomic import write_json

_SCENE_FLAGS = ("flip", "border", "tile", "clip", "rmse_scale", "protocol")
_SAMPLE_SUFFIXES = (".toml", *photographs.SUFFIXES, *tables.SUFFIXES)


def evaluate(args: Namespace) -> None:
    """Score models. What ``--data`` names decides how, whatever their kinds."""
    check_scores_file(args)
    # A registered data set may keep its scenes in one file, of some other format.
    is_file = args.data and not args.data.is_dir() and args.data.suffix.lower() in _SAMPLE_SUFFIXES
    on_samples = args.view or (is_file and "data.name" not in args.overrides)
    result = _evaluate_samples(args) if on_samples else _evaluate_scenes(args)
    if args.json:
        write_json(args.json, result.to_json())


def report(args: Namespace) -> None:
    """Analyse a grid, or compare training runs."""
    from jaxspec.workflows.report import report

    if holds_grid(args.workdirs[0]):
        from jaxspec.cli.grid_results import format_verdicts

        refuse(args, ("data", *_SCENE_FLAGS, "scene", "point"), "the workdirs of train")
        if args.overrides:
            raise InputError("a grid's report takes no --config.KEY")
        written = report(args.workdirs, args.out, args.figures, args.overwrite)
        text = format_verdicts(written.tables["verdicts"])
    else:
        options = _scoring_options(args) | {"scene": args.scene, "points": args.point}
        written = report(args.workdirs, args.out, args.figures, args.overwrite, **options)
        text = written.text
    places = f"report: {written.page}", f"CSV and LaTeX: {written.tables_folder}"
    print(*written.notices, text, *places, sep="\n")


def score(args: Namespace) -> None:
    """Score saved cubes."""
    from jaxspec.cli.scene_scores import format_evaluation
    from jaxspec.workflows.score import score

    check_scores_file(args)
    truth = _stated_data(args, ("white", "wavelengths", "variable", "name"))
    flags = ("peak", "border", "clip", "rmse_scale", "white", "variable", "cache")
    options = {flag: vars(args)[flag] for flag in flags}
    result = score(args.predictions, args.data, args.protocol, truth=truth, **options)
    print(format_evaluation(result))
    if args.json:
        write_json(args.json, result.to_json())


def _evaluate_scenes(args: Namespace) -> Any:
    from jaxspec.cli.scene_scores import format_evaluation
    from jaxspec.workflows.evaluate import evaluate

    needs = "a chart's photograph or a table as --data"
    refuse(args, ("reference", "layout", "corners", "no_match", "encoding"), needs)
    refuse(args, ("white", "condition", "full_scale"), needs)
    conditions = {"robustness": args.robustness, "other_camera": args.other_camera}
    result = evaluate(args.models, **_scoring_options(args), **conditions)
    print(format_evaluation(result))
    return result


def _evaluate_samples(args: Namespace) -> Any:
    from jaxspec.cli.sample_scores import format_check
    from jaxspec.workflows.evaluate_calibration import evaluate_calibration

    if args.overrides:
        raise InputError("a chart or a table takes no --config.KEY")
    refuse(args, (*_SCENE_FLAGS, "robustness", "other_camera"), "scenes as --data")
    if args.data and args.view:
        raise InputError("give either --data or --view")
    data = charts_or_table(args, args.data or named_views(args))
    options = table_settings(args) | {"encoding": args.encoding}
    result = evaluate_calibration(args.models, data, not args.no_match, args.allow_seen, **options)
    print(format_check(result))
    return result


def _scoring_options(args: Namespace) -> dict[str, Any]:
    """Return the arguments that ``evaluate`` and ``report`` share."""
    stated = _stated_data(args, ("white", "wavelengths", "variable", "track", "name"))
    options = {flag: vars(args)[flag] for flag in ("data", "cache", "allow_seen", "peak")}
    options |= {flag: vars(args)[flag] for flag in _SCENE_FLAGS}
    return options | {"dataset" if key == "name" else key: x for key, x in stated.items()}


def _stated_data(args: Namespace, keys: tuple[str, ...]) -> dict[str, Any]:
    """Return those of some keys of ``config.data`` that the command line sets."""
    data = data_config(args, keys).data
    return {key: data[key] for key in keys if f"data.{key}" in args.overrides}
