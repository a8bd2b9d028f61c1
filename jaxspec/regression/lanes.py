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

# Control returns to Python, for progress and Ctrl-C, after a lane has worked on this many elements.
_ELEMENTS_PER_CALL = 2**23
_FEWEST_ROUNDS = 8
# Elements that all lanes may hold together: a CPU's cache, or a GPU's memory.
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
    lanes: int | None = None,
    threads: int = 1,
    on_progress: Callable[[int], object] = lambda finished: None,
) -> State:
    """Train networks that are stacked on every argument's first axis, until each stops.

    ``lanes`` networks step together under `jax.vmap`, and one that stops hands its lane to the
    next. The default suits the device. ``threads`` each take some of the networks, which changes no
    result. ``on_progress`` is given the number that have stopped.
    """
    networks, inputs, samples = training.x.shape
    sizes = (inputs, *(layer.shape[2] for layer in weights))
    elements = solver.elements(sizes, samples)
    if lanes is None:
        lanes = max(1, (_CPU_ELEMENTS if on_cpu() else _ACCELERATOR_ELEMENTS) // elements)
    rounds = max(_FEWEST_ROUNDS, _ELEMENTS_PER_CALL // elements)
    begin, resume = _programs(
        solver, min(lanes, networks), (*sizes, samples, jax.default_backend())
    )
    # A GPU's default matmul keeps 10 bits, too few for normal equations or a finite difference.
    with jax.default_matmul_precision("highest"):
        start = begin(weights, training, validation)
    x64 = jax.config.values["jax_enable_x64"]
    owner, finished = np.arange(networks) % threads, [0] * threads

    def share(thread: int) -> State:
        # The others' networks are marked as stopped, so that all threads run one program.
        stop = np.where(owner == thread, Stop.RUNNING, Stop.EPOCHS).astype(np.int32)
        return start._replace(stop=jax.device_put(stop, start.stop.sharding))

    def advance(state: State, rounds: int) -> State:
        # These settings belong to a thread.
        with jax.default_matmul_precision("highest"), jax.enable_x64(x64):
            return resume(state, training, validation, rounds)

    def train_share(thread: int) -> State:
        state, mine = share(thread), owner == thread
        while finished[thread] < mine.sum():
            state = advance(state, rounds)
            finished[thread] = int(np.count_nonzero(np.asarray(state.stop)[mine]))
            on_progress(sum(finished))
        return state

    if threads == 1:
        return train_share(0)
    advance(share(0), 0)  # Or else each thread would compile.
    with ThreadPoolExecutor(threads) as pool:
        shares = list(pool.map(train_share, range(threads)))
    return jax.tree.map(
        lambda *all_: jax.device_put(np.stack(all_)[owner, range(networks)]), *shares
    )


@lru_cache(maxsize=2 * core_count() + 4)
def _programs(solver: Solver, lanes: int, shapes: tuple[Any, ...]) -> tuple[Any, Any]:
    """Jit anew for each of ``shapes``, so that a long grid lets go of the code that it has used."""
    jit = partial(jax.jit, compiler_options=_CPU_OPTIONS if on_cpu() else _GPU_OPTIONS)
    return jit(jax.vmap(solver.start)), jit(partial(_advance, solver, lanes))


def _advance(
    solver: Solver,
    lanes: int,
    state: State,
    training: Samples,
    validation: Samples,
    rounds: int | Int[Array, ""],
) -> State:
    """Give up to ``rounds`` rounds to the first ``lanes`` networks that are still running."""

    def step(carry: tuple[Array, State]) -> tuple[Array, State]:
        played, state = carry
        chosen = jnp.argsort(state.stop != Stop.RUNNING.value, stable=True)[:lanes]
        advanced = solver.step(*jax.tree.map(lambda x: x[chosen], (state, training, validation)))
        return played + 1, jax.tree.map(lambda old, new: old.at[chosen].set(new), state, advanced)

    def unfinished(carry: tuple[Array, State]) -> Bool[Array, ""]:
        played, state = carry
        return (played < rounds) & jnp.any(state.stop == Stop.RUNNING.value)

    return lax.while_loop(unfinished, step, (jnp.int32(0), state))[1]
