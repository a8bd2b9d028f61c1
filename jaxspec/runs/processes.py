"""Several processes, perhaps on several hosts, that train one network. Alone, these do nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxspec.errors import InputError


def join(coordinator: str, index: int, count: int) -> None:
    """Meet the others at ``HOST:PORT``, where process 0 listens, before any computation."""
    if not 0 <= index < count or not re.fullmatch(r".+:\d{1,5}", coordinator):
        raise InputError("--process I/N counts I from 0, and needs --coordinator HOST:PORT")
    # That service would swallow the signal with which a scheduler or a user ends the run.
    jax.config.update("jax_enable_preemption_service", False)
    local = coordinator.startswith(("localhost:", "127."))
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if local else None,
    )


def is_leader() -> bool:
    """Say whether this is the process that keeps the run's records."""
    return jax.process_index() == 0


def total(value: float) -> float:
    """Return the sum of every process's value. All must call this together."""
    if jax.process_count() == 1:
        return value
    return float(multihost_utils.process_allgather(np.float32(value)).sum())


def shared_token() -> str:
    """Return random text that is the same in every process. All must call this together."""
    token = np.frombuffer(os.urandom(16), np.uint8)
    if jax.process_count() > 1:
        token = np.asarray(multihost_utils.broadcast_one_to_all(token), np.uint8)
    return token.tobytes().hex()


def wait_for_all() -> None:
    """Return once every process has come here."""
    total(0)


@contextmanager
def by_the_leader(manager: AbstractContextManager[Any]) -> Iterator[Any]:
    """Enter a context in the leader alone. The others wait until it has, and get None."""
    with ExitStack() as stack:
        try:
            entered = stack.enter_context(manager) if is_leader() else None
        except Exception:
            total(1)
            raise
        if total(0):
            raise InputError("process 0 could not start; its output says why")
        yield entered


def place(tree: Any, sharding: jax.sharding.Sharding) -> Any:
    """Put arrays, of which every process has the same, on the devices of them all."""
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(x.shape, sharding, np.asarray(x).__getitem__), tree
    )
