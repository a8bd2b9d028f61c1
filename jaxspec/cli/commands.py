"""Each command: one workflow call, and its result as text.

A workflow is imported by the command that needs it, since each takes seconds to load.
"""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxspec.cli import file_commands, scene_commands
from jaxspec.cli.flag_checks import refuse
from jaxspec.errors import InputError
from jaxspec.models.description import DESCRIPTION, NETWORK, read_description
from jaxspec.runs import processes
from jaxspec.runs.atomic import check_replaceable
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process


def run(args: Namespace) -> None:
    """Run the parsed command."""
    tune_process()
    commands: dict[str, Any] = {
        "train": _train,
        "grid": _grid,
        "report": _report,
        "evaluate": _evaluate,
        "simulate": scene_commands.simulate,
        "prepare": scene_commands.prepare,
        "render": file_commands.render,
        "view": file_commands.view,
        "convert": file_commands.convert,
    }
    commands.get(args.command, _on_photographs)(args)


def _on_photographs(args: Namespace, name: str | None = None) -> None:
    from jaxspec.cli import photo_commands

    getattr(photo_commands, name or args.command)(args)


def _train(args: Namespace) -> None:
    config, workdir = _start_run(args, "built-in synthetic scenes")
    if args.process or args.coordinator:
        processes.join(args.coordinator, *(args.process or (0, 0)))
    from jaxspec.cli.score_table import format_evaluation
    from jaxspec.workflows.evaluate import evaluate
    from jaxspec.workflows.train import train

    trained = train(config, workdir, args.data, args.cache, args.overwrite)
    label = "" if args.data else " (synthetic scenes)"
    print(f"best: step {trained.best_step}, validation MRAE {trained.valid_mrae:.4f}{label}")
    if args.data is None and not args.process:
        print(f"\n{format_evaluation(evaluate(workdir))}")
    elif trained.test_scenes:
        # Real test scenes are scored only on request, so that tuning does not see them.
        command = ["jaxspec", "evaluate", str(workdir)]
        command += ["--data", str(args.data)] if args.data else []
        command += ["--cache", str(args.cache)] if args.cache else []
        print(f"to score the test scenes: {shlex.join(command)}")


def _grid(args: Namespace) -> None:
    config, workdir = _start_run(args, "the Munsell chips")
    from jaxspec.cli.grid_table import format_estimate, format_results
    from jaxspec.workflows.grid import RESULTS, grid, plan_grid, unfinished

    if args.dry_run:
        plan = plan_grid(config, args.data, args.shard)
        left = plan if args.overwrite else unfinished(config, plan, workdir)
        print(f"{plan.describe()}\n{format_estimate(plan, left)}")
        return
    results = grid(config, workdir, args.data, args.overwrite, args.shard)
    if results.empty:
        return
    if args.shard[1] == 1:
        print(f"\n{format_results(results)}\n")
    print(f"every model: {workdir / RESULTS}")
    print(f"for figures and verdicts: {shlex.join(['jaxspec', 'report', str(workdir)])}")


def _report(args: Namespace) -> None:
    if (args.workdirs[0] / DESCRIPTION).exists():
        scene_commands.report(args)
        return
    from jaxspec.cli.grid_table import format_verdicts
    from jaxspec.workflows.report import report

    refuse(args, ("data", "flip", "border", "scene", "point"), "the workdirs of train")
    if args.overrides:
        raise InputError("a grid's report takes no --config.KEY")
    written = report(args.workdirs, args.out, args.figures, args.overwrite)
    verdicts = format_verdicts(written.tables["verdicts"])
    print(*written.notices, verdicts, f"report: {written.page}", sep="\n")


def _evaluate(args: Namespace) -> None:
    if args.json:
        if args.json.is_file() and (args.json.suffix != ".json" or args.json.name == DESCRIPTION):
            raise InputError(f"{args.json} is not a file of scores; give --json another name")
        check_replaceable(args.json, args.overwrite)
    kinds = {read_description(folder)["kind"] for folder in args.models}
    if len(kinds) > 1:
        raise InputError(
            "models from train are scored on scenes, and calibrations on charts; give one kind"
        )
    if kinds == {NETWORK}:
        scene_commands.evaluate(args)
    else:
        _on_photographs(args, "check")


def _start_run(args: Namespace, default_data: str) -> tuple[ConfigDict, Path]:
    named = load_config(args.config, args.overrides, has_data=args.data is not None)
    workdir = args.workdir or named.default_workdir
    print(f"{named.name}:{named.variant} on {args.data or default_data}, in {workdir}", flush=True)
    return named.config, workdir
