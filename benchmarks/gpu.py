"""Runs the tests and the benchmarks that need a GPU, most valuable first, and saves as it goes.

A part that fails or runs out of time loses nothing but its own remaining rows. The same command
goes on with the parts that have not finished.
"""

import argparse
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ORDER = (
    *("drnda-step", "mstpp-step", "tests", "cave", "projection"),
    *("drnda-image", "mstpp-image", "microbatch", "lm"),
)


def main() -> None:
    """Run the parts that are named, or all that are left."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="DIR", help="receives figures.md, log.txt and finished.txt")
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(ORDER)}")
    add("--cave", type=Path, metavar="DIR", help="CAVE's scenes, for the part of that name")
    add("--minutes", type=float, default=8, help="after which a part is stopped (default: 8)")
    add("--rehearse", action="store_true", help="shrink the work, to try all this on a CPU")
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in ORDER]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(ORDER)}")

    # A rehearsal must not count as the real thing.
    out = args.out / "rehearsal" if args.rehearse else args.out
    out.mkdir(parents=True, exist_ok=True)
    (finished := out / "finished.txt").touch()
    flags = [f"--save={out / 'figures.md'}", "--rehearse" if args.rehearse else "--needs-gpu"]
    flags += [f"--cave={args.cave}"] if args.cave else []
    left = args.parts or [part for part in ORDER if part not in finished.read_text().split()]
    unfinished = []
    for part in left:
        outcome = _run([part, *flags], out / "log.txt", 60 * args.minutes)
        print(f"{part}: {outcome}", flush=True)
        if outcome == "finished":
            with finished.open("a") as file:
                print(part, file=file)
        else:
            unfinished.append(part)
    print(f"the figures are in {out / 'figures.md'}")
    if unfinished:
        sys.exit(f"not finished: {', '.join(unfinished)}; see {out / 'log.txt'}")


def _run(words: list[str], log: Path, seconds: float) -> str:
    """Run ``python -m benchmarks``, and say how it ended."""
    command = [sys.executable, "-m", "benchmarks", *words]
    # A part and its workers are several processes, and none may reserve the card for itself.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with log.open("a") as file:
        print(f"\n== {words[0]}", file=file, flush=True)
        process = subprocess.Popen(
            command, stdout=file, stderr=file, env=environment, start_new_session=True
        )
        try:
            return "failed" if process.wait(seconds) else "finished"
        except subprocess.TimeoutExpired:
            return "out of time"
        finally:
            # Its workers too, which would keep the card's memory.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


if __name__ == "__main__":
    main()
