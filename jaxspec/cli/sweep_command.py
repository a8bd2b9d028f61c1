"""The ``sweep`` command, which runs here or as a Slurm job array."""

import shlex
import shutil
import subprocess
import sys
from argparse import Namespace

from jaxspec.errors import InputError
from jaxspec.report.columns import align
from jaxspec.workflows import sweep as workflow

# The warning lets a run save and requeue itself at the time limit. The user's flags come later,
# and so overrule these.
_SBATCH_FLAGS = (
    *("--job-name=jaxspec-sweep", "--cpus-per-task=2"),
    *("--signal=B:USR1@300", "--requeue", "--open-mode=append"),
)


def sweep(args: Namespace) -> None:
    """Train every combination, or list them, or submit them."""
    over = dict(args.over)
    if len(over) < len(args.over):
        raise InputError("give each key's values in one --over")
    if args.dry_run or args.slurm is not None:
        has_data = args.data is not None
        runs = workflow.plan_sweep(args.configs, over, args.out, args.overrides, has_data)
        if has_data:
            workflow.check_division(runs, args.data)
        print(*(f"{number}  {args.out / run.name}" for number, run in enumerate(runs)), sep="\n")
        if args.dry_run:
            return
        _submit(args, len(runs))
    else:
        shared = args.data, args.overrides, args.cache, args.overwrite, args.init
        results = workflow.sweep(args.configs, over, args.out, *shared, args.task)
        label = " (synthetic)" if all(one.synthetic for one in results.values()) else ""
        rows = [[name, f"{one.valid_mrae:.4f}"] for name, one in results.items()]
        print(f"\n{align([['run', f'validation MRAE{label}'], *rows])}")
    command = ["jaxspec", "report", str(args.out), *_flags(args, "data", "cache")]
    print(f"to compare the runs: {shlex.join([*command, *_imports(args)])}")


def _submit(args: Namespace, count: int) -> None:
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on the path; omit it to run here")
    try:
        own_flags = shlex.split(args.slurm)
    except ValueError as error:
        raise InputError(f"--slurm takes the flags of sbatch, as in a shell: {error}") from None
    words = [sys.executable, "-m", "jaxspec", "sweep", *_imports(args)]
    words += [f"--config={one}" for one in args.configs]
    words += [f"--config.{key}={value}" for key, value in args.overrides.items()]
    words += [f"--over={key}={','.join(values)}" for key, values in args.over]
    words += _flags(args, "out", "data", "cache", "init") + ["--overwrite"] * args.overwrite
    args.out.mkdir(parents=True, exist_ok=True)
    logs = f"{str(args.out).replace('%', '%%')}/slurm-%A_%a.txt"
    script = f'exec {shlex.join(words)} --task "$SLURM_ARRAY_TASK_ID"'
    sbatch = ["sbatch", *_SBATCH_FLAGS, f"--array=0-{count - 1}", f"--output={logs}", *own_flags]
    sys.stdout.flush()
    if subprocess.run([*sbatch, f"--wrap={script}"]).returncode:
        raise InputError("sbatch refused the job, for the reason above")


def _flags(args: Namespace, *names: str) -> list[str]:
    return [f"--{name}={vars(args)[name]}" for name in names if vars(args)[name]]


def _imports(args: Namespace) -> list[str]:
    return [f"--import={name}" for name in args.imports]
