"""Training many networks of one shape at once, each with its own samples, memory and stop."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxspec.regression.mlp import Weights
from jaxspec.regression.solver import Samples, Solver, State, Stop
from jaxspec.runs.devices import ONE_CORE_OPTIONS, core_count, on_cpu

# Control returns to Python, for progress and Ctrl-C, after this many elements of work a network.
_ELEMENTS_PER_CALL = 2**23
_FEWEST_STEPS_PER_CALL = 8
# Elements that a batch of networks may hold: a CPU's cache, or a GPU's memory.
_CPU_ELEMENTS = 2**15
_ACCELERATOR_ELEMENTS = 2**27
_CPU_OPTIONS = {
    "xla_cpu_parallel_codegen_split_count": 1,
    # Most of a step is spent in libraries. Optimising the rest harder doubles the compilation.
    "xla_backend_optimization_level": 1,
    **ONE_CORE_OPTIONS,
}
# A grid has hundreds of shapes, and tuning the kernels of one takes longer than training it.
_GPU_OPTIONS = {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0}
if jax.__version_info__ < (0, 11):
    # The older code generator takes half as long, and its loops are as fast here.
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False


def train_networks(
    weights: Weights,
    training: Samples,
    validation: Samples,
    solver: Solver,
    batch_size: int | None = None,
    threads: int = 1,
    on_progress: Callable[[int], object] = lambda finished: None,
) -> State:
    """Train networks that are stacked on every argument's first axis, until each stops.

    ``batch_size`` networks step together under `jax.vmap`, and one that stops hands its place to
    the next. The default suits the device. ``threads`` each take some of the networks, which
    changes no result. ``on_progress`` is given the number that have stopped.
    """
    networks, inputs, samples = training.x.shape
    sizes = (inputs, *(layer.shape[2] for layer in weights))
    elements = solver.elements(sizes, samples)
    if batch_size is None:
        capacity = _CPU_ELEMENTS if on_cpu() else _ACCELERATOR_ELEMENTS
        batch_size = max(1, capacity // elements)
    steps_per_call = max(_FEWEST_STEPS_PER_CALL, _ELEMENTS_PER_CALL // elements)
    initialize, run_steps = _jitted(
        solver, min(batch_size, networks), (*sizes, samples, jax.default_backend())
    )
    # A GPU's default matmul keeps 10 bits, too few for normal equations or a finite difference.
    with jax.default_matmul_precision("highest"):
        start = initialize(weights, training, validation)
    x64 = jax.config.values["jax_enable_x64"]
    thread_of = np.arange(networks) % threads
    finished = [0] * threads

    def start_of(thread: int) -> State:
        # The others' networks are marked as stopped, so that all threads run one program.
        stop = np.where(thread_of == thread, Stop.RUNNING, Stop.EPOCHS).astype(np.int32)
        return start._replace(stop=jax.device_put(stop, start.stop.sharding))

    def advance(state: State, steps: int) -> State:
        # These settings belong to a thread.
        with jax.default_matmul_precision("highest"), jax.enable_x64(x64):
            return run_steps(state, training, validation, steps)

    def train_in(thread: int) -> State:
        state = start_of(thread)
        mine = thread_of == thread
        while finished[thread] < mine.sum():
            state = advance(state, steps_per_call)
            finished[thread] = int(np.count_nonzero(np.asarray(state.stop)[mine]))
            on_progress(sum(finished))
        return state

    def gather(*leaf_by_thread: Array) -> Array:
        return jax.device_put(np.stack(leaf_by_thread)[thread_of, range(networks)])

    if threads == 1:
        return train_in(0)
    advance(start_of(0), 0)  # Or else each thread would compile.
    with ThreadPoolExecutor(threads) as pool:
        states = list(pool.map(train_in, range(threads)))
    return jax.tree.map(gather, *states)


@lru_cache(maxsize=2 * core_count() + 4)
def _jitted(solver: Solver, batch_size: int, shapes: tuple[Any, ...]) -> tuple[Any, Any]:
    """Jit anew for each of ``shapes``, so that a long grid lets go of the code that it has used."""
    jit = partial(jax.jit, compiler_options=_CPU_OPTIONS if on_cpu() else _GPU_OPTIONS)
    return jit(jax.vmap(solver.start)), jit(partial(_run_steps, solver, batch_size))


def _run_steps(
    solver: Solver,
    batch_size: int,
    state: State,
    training: Samples,
    validation: Samples,
    steps: int | Int[Array, ""],
) -> State:
    """Take up to ``steps`` steps, each with the first ``batch_size`` networks that still run."""

    def step(carry: tuple[Array, State]) -> tuple[Array, State]:
        taken, state = carry
        chosen = jnp.argsort(state.stop != Stop.RUNNING.value, stable=True)[:batch_size]
        advanced = solver.step(*jax.tree.map(lambda x: x[chosen], (state, training, validation)))
        return taken + 1, jax.tree.map(lambda old, new: old.at[chosen].set(new), state, advanced)

    def unfinished(carry: tuple[Array, State]) -> Bool[Array, ""]:
        taken, state = carry
        return (taken < steps) & jnp.any(state.stop == Stop.RUNNING.value)

    return lax.while_loop(unfinished, step, (jnp.int32(0), state))[1]
