"""Where tasks run: in worker processes, or in this one."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Protocol

import loky
from loky.process_executor import BrokenProcessPool as WorkerDied

__all__ = ["ENVIRONMENT", "WorkerDied", "Workers", "open_workers"]

ENVIRONMENT = {
    # Freed memory stays with glibc. Given back, it would be faulted in again at the next step.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    # loky would take the mapped samples for a leak, and restart the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Workers(Protocol):
    size: int
    """How many tasks may be in flight."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """A task whose worker dies raises `WorkerDied`, and no other task is disturbed."""


@contextmanager
def open_workers(count: int | None, *, announce: bool = False) -> Iterator[Workers]:
    """So many processes, by default one for each core. With 0, tasks run in this process."""
    if count == 0:
        if announce:
            from photonas.simd import announce_compilation

            announce_compilation()
        yield InProcess()
        return
    workers = Processes(count or loky.cpu_count(), announce)
    try:
        workers.start()
        yield workers
    finally:
        workers.close()


class InProcess:
    size = 1

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Processes:
    """An executor for each process, since a death breaks all the tasks of its executor."""

    def __init__(self, size: int, announce: bool) -> None:
        self.size, self._announce = size, announce
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}
        self._tasks: dict[int, Future] = {}

    def start(self) -> None:
        """The workers import torch while the coordinator reads the data."""
        for place in range(self.size):
            self._spawn(place)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        place = next(p for p in range(self.size) if p not in self._tasks or self._tasks[p].done())
        try:
            self._tasks[place] = self._executors[place].submit(function, *arguments)
        except WorkerDied:
            self._executors[place].shutdown(kill_workers=True)
            self._tasks[place] = self._spawn(place).submit(function, *arguments)
        return self._tasks[place]

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)

    def _spawn(self, place: int) -> loky.ProcessPoolExecutor:
        arguments = os.getpid(), self._announce and place == 0
        executor = loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=arguments, env=ENVIRONMENT
        )
        self._executors[place] = executor
        # Ctrl-C reaches the whole process group. A worker inherits the mask, and never sees it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            executor.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return executor


def _begin(coordinator: int, announce: bool) -> None:
    def leave_with_coordinator() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_coordinator, daemon=True).start()
    # Imports make millions of objects and no garbage. Collections would only walk them.
    gc.disable()
    import photonas.training.loop  # noqa: F401
    from photonas.simd import announce_compilation

    gc.freeze()
    gc.enable()
    if announce:
        announce_compilation()
