"""A batch's blocks, shared among threads. No bit of a result depends on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from photonas.optics.cpu import kernels
from photonas.optics.cpu.simulator import Simulator, Workspace

WORTH_A_THREAD = 200_000
"""The cost, as in `Simulator.block_cost`, from which a thread saves more than waking it takes."""
EXTRA_BYTES = 2**29
"""The most that the other threads' slots may take."""


class Part(NamedTuple):
    """One thread's blocks."""

    workspace: Workspace
    start: int
    stop: int


def divide(simulator: Simulator, blocks: int, threads: int, keep: bool) -> list[Part]:
    """Among at most so many threads. `keep`: a backward pass will follow."""
    worthwhile = blocks * simulator.block_cost // WORTH_A_THREAD
    threads = min(threads, blocks, worthwhile, 1 + EXTRA_BYTES // simulator.slot_bytes) or 1
    ends = [blocks * thread // threads for thread in range(threads + 1)]
    return [
        Part(simulator.workspace(stop - start if keep else 1, threads), start, stop)
        for start, stop in pairwise(ends)
    ]


def forward(
    parts: Sequence[Part], arguments: tuple, step: int, keep: bool, pool: Executor | None = None
) -> None:
    """`arguments` are those of `kernels.forward`, from `like` to `samples`."""
    calls = [(w.record if keep else w.one_slot, *arguments, *span, step) for w, *span in parts]
    _side_by_side(kernels.forward, calls, pool)


def backward(
    parts: Sequence[Part], arguments: tuple, step: int, kept: bool, pool: Executor | None = None
) -> None:
    """`arguments` are those of `kernels.backward`, from `like` to `samples`."""
    last, start, _ = parts[-1]
    shares = np.zeros((start, last.record["weight_count"][0]), arguments[0].dtype)
    addresses = [shares.ctypes.data] * (len(parts) - 1) + [0]
    calls = [
        (w.record if kept else w.one_slot, *arguments, *span, step, kept, address)
        for (w, *span), address in zip(parts, addresses, strict=True)
    ]
    _side_by_side(kernels.backward, calls, pool)
    kernels.add_shares(last.record, shares)


def _side_by_side(kernel: Callable[..., Any], calls: list[tuple], pool: Executor | None) -> None:
    pending = [(pool or _pool(os.getpid())).submit(kernel, *call) for call in calls[:-1]]
    try:
        kernel(*calls[-1])
    finally:
        wait(pending)  # even when interrupted: they write to memory that the caller would free
    for each in pending:
        each.result()


@cache
def _pool(process: int) -> Executor:
    """One for each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "photonas")
