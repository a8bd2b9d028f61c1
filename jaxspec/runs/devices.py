"""What the machine offers, and the process-wide settings that suit it."""

import ctypes
import os
import platform
from pathlib import Path

import jax
import platformdirs


def on_cpu() -> bool:
    """Say whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def core_count() -> int:
    """Count the cores that this process may use, which under a scheduler is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cache_root() -> Path:
    """Return ``$JAXSPEC_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get("JAXSPEC_CACHE") or platformdirs.user_cache_dir("jaxspec"))


def tune_process() -> None:
    """Keep compiled programs on disk, and freed memory in the process.

    Both settings are global, so only the command line applies them unasked.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "compiled"))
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
