"""How every benchmark is run, timed, checked and shown."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxspec.runs import devices


@dataclass(frozen=True)
class Row:
    """A line of the table."""

    HEADER: ClassVar[str] = (
        "| Work | jaxspec | Peers | Ratio | Target | Difference | Of the matmul rate |\n"
        "|---|---|---|---|---|---|---|"
    )
    work: str
    ours: str
    peers: str = ""
    ratio: str = ""
    target: str = ""
    difference: str = ""
    share: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(astuple(self))} |"


@dataclass(frozen=True)
class Machine:
    """The hardware, and its measured rates of large matrix products in FLOP/s."""

    name: str
    on_cpu: bool
    cores: int
    float32_rate: float
    bfloat16_rate: float | None
    rehearsal: bool = False
    """Whether the work is shrunk, to try the benchmarks' own code. Its figures mean nothing."""
    cave: Path | None = None
    """A folder of CAVE's scenes, for the parts that train on them."""

    def __str__(self) -> str:
        rates = {"float32": self.float32_rate, "bfloat16": self.bfloat16_rate}
        shown = [f"{rate / 1e9:,.0f} GFLOP/s in {name}" for name, rate in rates.items() if rate]
        return f"{self.name}, {self.cores} cores, jax {jax.__version__}: {', '.join(shown)}"

    @property
    def runs(self) -> int:
        """How often long work is run. The best time counts, never the first, which compiles."""
        return 3 if self.on_cpu else 10

    def share(self, flops: float, seconds: float, bfloat16: bool = False) -> str:
        """Return the share of the matmul rate that this work reached."""
        rate = self.bfloat16_rate if bfloat16 and self.bfloat16_rate else self.float32_rate
        return f"{flops / seconds / rate:.0%}"


def describe_machine() -> Machine:
    """Measure the machine."""

    def rate(size: int, dtype: Any) -> float:
        matrix = jnp.ones((size, size), dtype)
        square = jax.jit(lambda a: jnp.matmul(a, a, precision="highest"))
        return 2 * size**3 / best_seconds(lambda: square(matrix).block_until_ready(), 10)

    cores = devices.core_count()
    if not devices.on_cpu():
        name = jax.devices()[0].device_kind
        return Machine(name, False, cores, rate(8192, jnp.float32), rate(8192, jnp.bfloat16))
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text() if listing.exists() else "")
    return Machine(
        next(iter(names), platform.machine()), True, cores, rate(2048, jnp.float32), None
    )


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process, so that no threads, memory or compiled code are shared.

    Peers get the same allocator settings as jaxspec.
    """
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=_start_process) as pool:
        return pool.submit(function, *arguments).result()


def _start_process() -> None:
    devices.tune_process()
    jax.config.update("jax_enable_compilation_cache", False)


def best_seconds(work: Callable[[], object], runs: int) -> float:
    """Return the shortest of several runs."""
    return min(timeit.repeat(work, number=1, repeat=runs))


def peak_bytes() -> int:
    """Return the most memory that this process has held, on the device if there is one."""
    if not devices.on_cpu():
        return jax.devices()[0].memory_stats()["peak_bytes_in_use"]
    # Not getrusage, whose figure starts from the parent's.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class CompileClock:
    """Adds up the time that each thread spends tracing, lowering and compiling, from now on."""

    def __init__(self) -> None:
        self._spans: dict[int, list[tuple[float, float]]] = defaultdict(list)
        jax.monitoring.register_event_time_span_listener(self._add)

    @property
    def seconds(self) -> float:
        """The total over threads."""
        return sum(end - start for spans in self._spans.values() for start, end in spans)

    def _add(self, event: str, start_time: float, end_time: float, **_: object) -> None:
        if "/core/compile/" in event:
            # A span is reported after those nested in it, which it replaces.
            spans = self._spans[threading.get_ident()]
            spans[:] = [*(span for span in spans if span[0] < start_time), (start_time, end_time)]


def agreement(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> float:
    """Return the distance of two answers in relative norm, and stop if it passes ``tolerance``."""
    distance = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    if not distance <= tolerance:
        sys.exit(f"jaxspec and a peer differ by {distance:.1e}, so their times do not compare")
    return distance


def verdict(target: str, met: bool) -> str:
    """Return a target, marked if it was missed."""
    return target if met else f"{target}: **missed**"


class Command:
    """Runs jaxspec as a user would, with caches and workdirs in a folder that starts empty."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.workdir = Path(self._folder.name, "run")
        self._environment = os.environ | {
            "JAXSPEC_CACHE": self._folder.name,
            "JAX_COMPILATION_CACHE_DIR": str(Path(self._folder.name, "compiled")),
        }

    def seconds(self, *words: str, until: str | None = None) -> float:
        """Time a run from the start, to its end or to a line of its output that holds ``until``."""
        line = [sys.executable, "-m", "jaxspec", *words, f"--workdir={self.workdir}", "--overwrite"]
        started = time.perf_counter()
        with subprocess.Popen(
            line, env=self._environment, stdout=subprocess.PIPE, text=True
        ) as run:
            if any(until and until in output for output in run.stdout or ()):
                run.kill()
                return time.perf_counter() - started
        if run.returncode or until:
            sys.exit(f"jaxspec {' '.join(words)} failed")
        return time.perf_counter() - started
