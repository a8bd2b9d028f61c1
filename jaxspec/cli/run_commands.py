"""The commands that fill a workdir: flags to a workflow's arguments, and its result as text."""

import shlex
from argparse import Namespace
from pathlib import Path

from ml_collections import ConfigDict

from jaxspec.cli.flag_checks import refuse
from jaxspec.errors import InputError
from jaxspec.runs import processes
from jaxspec.runs.configs import load_named_config


def train(args: Namespace) -> None:
    """Train, and score the built-in scenes' test split."""
    config, workdir = _start_run(args, "built-in synthetic scenes")
    if args.process or args.coordinator:
        processes.join(args.coordinator, *(args.process or (0, 0)))
    from jaxspec.cli.scene_scores import format_evaluation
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


def grid(args: Namespace) -> None:
    """Fit a grid, and print its best models."""
    config, workdir = _start_run(args, "the Munsell chips")
    from jaxspec.cli.grid_results import format_estimate, format_results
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


def report(args: Namespace) -> None:
    """Analyse a grid."""
    from jaxspec.cli.grid_results import format_verdicts
    from jaxspec.workflows.report import report

    refuse(args, ("data", "flip", "border", "scene", "point"), "the workdirs of train")
    if args.overrides:
        raise InputError("a grid's report takes no --config.KEY")
    written = report(args.workdirs, args.out, args.figures, args.overwrite)
    verdicts = format_verdicts(written.tables["verdicts"])
    print(*written.notices, verdicts, f"report: {written.page}", sep="\n")


def _start_run(args: Namespace, default_data: str) -> tuple[ConfigDict, Path]:
    named = load_named_config(args.config, args.overrides, has_data=args.data is not None)
    workdir = args.workdir or named.default_workdir
    print(f"{named.name}:{named.variant} on {args.data or default_data}, in {workdir}", flush=True)
    return named.config, workdir
