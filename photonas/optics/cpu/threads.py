"""A batch's blocks, shared among threads. No bit of a result depends on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photonas.optics.cpu import kernels
from photonas.optics.cpu.simulator import Simulator

WORTH_A_THREAD = 200_000
"""The cost, as in `Simulator.block_cost`, from which a thread saves more than waking it takes."""
EXTRA_BYTES = 2**29
"""The most that the other threads' slots may take."""


class Shared:
    """One batch of one circuit, on at most so many threads, each with a workspace of its own.

    `keep` says that `backward` will follow `forward`. Both take what `Workspace.set_call` does, and
    their kernel's arguments from `like` to `samples`.
    """

    def __init__(
        self,
        simulator: Simulator,
        blocks: int,
        threads: int,
        keep: bool,
        pool: Executor | None = None,
    ) -> None:
        worthwhile = blocks * simulator.block_cost // WORTH_A_THREAD
        threads = min(threads, blocks, worthwhile, 1 + EXTRA_BYTES // simulator.slot_bytes) or 1
        self._spans = list(pairwise(blocks * thread // threads for thread in range(threads + 1)))
        each = -(-blocks // threads) if keep else 1
        self._workspaces = [simulator.workspace(each, threads) for _ in range(threads)]
        self._simulator, self._keep, self._pool = simulator, keep, pool

    def forward(self, call: Sequence[int], arguments: tuple, step: int) -> None:
        pairs = zip(self._records(call), self._spans, strict=True)
        calls = [(record, *arguments, *span, step) for record, span in pairs]
        _side_by_side(kernels.forward, calls, self._pool)

    def backward(self, call: Sequence[int], arguments: tuple, step: int) -> None:
        """The last thread sums its blocks' gradients at once. The others' are added after them."""
        simulator, records, before_last = self._simulator, self._records(call), self._spans[-1][0]
        shares = np.zeros((before_last, simulator.weight_count), simulator.like.dtype)
        addresses = [shares.ctypes.data] * (len(records) - 1) + [0]
        calls = [
            (record, *arguments, *span, step, self._keep, address)
            for record, span, address in zip(records, self._spans, addresses, strict=True)
        ]
        _side_by_side(kernels.backward, calls, self._pool)
        if before_last:
            kernels.add_shares(records[-1], shares)

    def release(self) -> None:
        for workspace in self._workspaces:
            workspace.release()

    def _records(self, call: Sequence[int]) -> list[NDArray]:
        for workspace in self._workspaces:
            workspace.set_call(*call)
        return [each.record if self._keep else each.one_slot for each in self._workspaces]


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
