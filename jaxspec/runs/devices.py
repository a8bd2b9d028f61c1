"""What the machine offers, and the process-wide settings that suit it."""

import ctypes
import gc
import os
import platform
from contextlib import suppress
from typing import Any

import jax
from threadpoolctl import threadpool_limits

from jaxspec.runs.caches import cache_root, tend_programs

ONE_CORE_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner"
}
"""For a program of which each core runs a copy: keep its barriers, and do not share its loops."""

# Each holds a copy of the training state and a patch's activations.
_MOST_CPU_DEVICES = 8
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def on_cpu() -> bool:
    """Say whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def on_recent_nvidia() -> bool:
    """Say whether JAX computes on an NVIDIA GPU with bfloat16 and fused attention: Ampere on."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version and float(device.compute_capability) >= 8


def compiler_options() -> dict[str, Any]:
    """Return the options for a network's programs on this kind of device."""
    if not on_cpu():
        # Products go to cuBLAS. XLA would compile and time dozens of its own kernels for each.
        return {"xla_gpu_enable_triton_gemm": False}
    # By default a device that has waited 40 s for the others, as after Ctrl-Z, aborts the process.
    names = ("call_warn_stuck", "call_terminate_timeout", "timeout")
    return {f"xla_cpu_collective_{name}_seconds": 10**6 for name in names}


def core_count() -> int:
    """Count the cores that this process may use, which under a scheduler is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def tune_process() -> None:
    """Make cores devices, keep programs on disk, give BLAS one thread, and collect less often.

    The settings are global, so only the command line applies them unasked. Call this before any
    computation, which fixes the number of devices.

    Example:
        >>> api.tune_process()
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags:
        # XLA spreads a patch's small products badly over cores, so each core takes its own patches.
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(core_count(), _MOST_CPU_DEVICES))
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        tend_programs(programs := cache_root() / "compiled")
        jax.config.update("jax_compilation_cache_dir", str(programs))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    if _BLAS_THREADS not in os.environ:
        # BLAS's threads wait for each other by spinning, which on a busy machine never ends.
        os.environ[_BLAS_THREADS] = "1"  # For SciPy's copy, which is loaded later.
        threadpool_limits(1, "blas")
    # Importing and tracing make millions of objects that live on, which each collection would scan.
    gc.set_threshold(100_000)
    if platform.libc_ver()[0] == "glibc":
        # By default each step's buffers go back to the kernel, and are faulted in again. Only the
        # main arena can keep large ones.
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {
            trim_threshold: 2**31 - 1,
            mmap_threshold: 2**31 - 1,
            arena_max: 1,
        }.items():
            ctypes.CDLL(None).mallopt(option, value)
