"""The commands that fill a workdir: flags to a workflow's arguments, and its result as text."""

import re
import shlex
from argparse import Namespace
from pathlib import Path

from ml_collections import ConfigDict

from jaxspec.runs import part_settings, processes
from jaxspec.runs.configs import load_named_config


def train(args: Namespace) -> None:
    """Train, and score the built-in scenes' test split."""
    config, workdir = _start_run(args, "built-in synthetic scenes")
    if args.process or args.coordinator:
        processes.join(args.coordinator, *(args.process or (0, 0)))
    from jaxspec.cli.scene_scores import format_evaluation
    from jaxspec.workflows.evaluate import evaluate
    from jaxspec.workflows.train import train

    trained = train(config, workdir, args.data, args.cache, args.overwrite, args.init)
    label = " (synthetic scenes)" if trained.synthetic else ""
    label += " (on the test scenes)" if config.data.validate_on_test else ""
    runs = {f"fold {name}": run for name, run in trained.folds.items()} or {"best": trained}
    for name, run in runs.items():
        print(f"{name}: step {run.best_step}, validation MRAE {run.valid_mrae:.4f}{label}")
    if args.data is None and trained.synthetic and not args.process:
        print(f"\n{format_evaluation(evaluate(workdir, cache=args.cache))}")
    elif trained.test_scenes:
        # Real test scenes are scored only on request, so that tuning does not see them.
        command = ["jaxspec", "evaluate", str(workdir)]
        command += ["--data", str(args.data)] if args.data else []
        command += ["--cache", str(args.cache)] if args.cache else []
        for name in _code_of_own_parts(args, config):
            command += ["--import", name]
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


def _code_of_own_parts(args: Namespace, config: ConfigDict) -> list[str]:
    """Name what another command must import to open the run."""
    if args.imports or not part_settings.provenance(config.to_dict()):
        return args.imports
    return [re.sub(r"(?<=\.py):.*", "", args.config)]


def _start_run(args: Namespace, default_data: str) -> tuple[ConfigDict, Path]:
    named = load_named_config(args.config, args.overrides, has_data=args.data is not None)
    workdir = args.workdir or named.default_workdir
    data = args.data or named.config.get("data", {}).get("name") or default_data
    print(f"{named.name}:{named.variant} on {data}, in {workdir}", flush=True)
    return named.config, workdir
