"""Run a few calls of a kernel at once.

After a parallel operation, torch's OpenMP threads keep their cores busy for some milliseconds,
waiting for the next. Threads of our own would gain nothing beside them, so the calls go to those.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import torch

_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_FIRST_PROCESS = os.getpid()


def side_by_side(kernel: Callable[..., Any], calls: list[tuple], pool: Executor | None) -> None:
    """On this thread and `pool`'s, or without one on torch's, if it has OpenMP."""
    if len(calls) == 1:
        kernel(*calls[0])
    elif pool is None and os.getpid() == _FIRST_PROCESS and _openmp():  # it hangs after a fork
        _on_openmp(kernel, calls)
    else:
        _on_pool(kernel, calls, pool or _own_pool(os.getpid()))


def _on_openmp(kernel: Callable[..., Any], calls: list[tuple]) -> None:
    waiting, errors = iter(calls), []

    def work(_: int) -> None:
        try:
            for call in waiting:
                kernel(*call)
        except BaseException as error:  # ctypes would print it and go on
            errors.append(error)

    # All of torch's threads: OpenMP would end those that a smaller team leaves out.
    _openmp()(_TASK(work), None, torch.get_num_threads(), 0)
    work(0)  # in case a signal kept every thread from starting
    if errors:
        raise errors[0]


def _on_pool(kernel: Callable[..., Any], calls: list[tuple], pool: Executor) -> None:
    pending = [pool.submit(kernel, *call) for call in calls[:-1]]
    try:
        kernel(*calls[-1])
    finally:
        wait(pending)  # even when interrupted: they write to memory that the caller would free
    for each in pending:
        each.result()


@cache
def _openmp() -> Any:
    """The function that starts a parallel region, from the library that torch uses, or None."""
    start = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if start:
        start.argtypes, start.restype = [_TASK, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return start


@cache
def _own_pool(process: int) -> Executor:
    """One for each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "photonas")
