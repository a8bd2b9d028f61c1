"""Batches made and copied to the devices while earlier steps run."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax

from jaxspec.runs.processes import place


def prefetch(
    batch_at: Callable[[int], Any], steps: range, sharding: jax.sharding.Sharding, depth: int = 2
) -> Generator[Any]:
    """Yield ``batch_at(step)`` for each step in order, on the devices, working ``depth`` ahead."""
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for step in steps:
            pending.append(pool.submit(lambda step: place(batch_at(step), sharding), step))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
