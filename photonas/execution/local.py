"""Workers on this machine: processes of their own, or the calling one."""

from __future__ import annotations

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loky
import psutil
from loky.process_executor import BrokenProcessPool

from photonas.engines import watchdog
from photonas.execution.gpus import visible_gpus
from photonas.execution.interface import WorkerDied, WorkerKilled, WorkerLeft

if TYPE_CHECKING:
    from photonas.data.samples import Samples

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


class InProcess:
    size = cores = 1

    def __init__(self, engine: str = "cpu") -> None:
        if engine == "cuda":
            visible_gpus()
        self.engine, self.local = engine, int(engine == "cpu")

    def share(self, samples: Samples, folder: Path) -> Samples:
        return samples.mapped(folder)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Processes:
    """An executor for each process, since a death breaks all the calls of its executor.

    The processes take the `gpus` in turn.
    """

    def __init__(self, size: int, cores: int, gpus: Sequence[str], announce: bool) -> None:
        self.size, self.cores, self._gpus, self._announce = size, cores, gpus, announce
        self.engine, self.local = ("cuda", 0) if gpus else ("cpu", size)
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}
        self._started: dict[int, Future] = {}
        self._calls: dict[int, Future] = {}

    def start(self) -> None:
        """The workers import torch while the coordinator reads the data."""
        for place in range(self.size):
            self._spawn(place)

    def share(self, samples: Samples, folder: Path) -> Samples:
        return samples.mapped(folder)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        free = (p for p in range(self.size) if p not in self._calls or self._calls[p].done())
        place = min(free, key=self._died)
        try:
            sent = self._executors[place].submit(function, *arguments)
        except BrokenProcessPool:
            self._executors[place].shutdown(kill_workers=True)
            sent = self._spawn(place).submit(function, *arguments)
        self._calls[place] = Future()
        sent.add_done_callback(partial(_pass_on, self._calls[place], self._started[place]))
        return self._calls[place]

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)

    def _died(self, place: int) -> bool:
        return place in self._calls and isinstance(self._calls[place].exception(), WorkerDied)

    def _spawn(self, place: int) -> loky.ProcessPoolExecutor:
        arguments = os.getpid(), self._announce and place == 0
        gpu = {"CUDA_VISIBLE_DEVICES": self._gpus[place % len(self._gpus)]} if self._gpus else {}
        executor = loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=arguments, env=ENVIRONMENT | gpu
        )
        self._executors[place] = executor
        with _without_ctrl_c():
            self._started[place] = executor.submit(int)
        return executor


@contextmanager
def _without_ctrl_c() -> Iterator[None]:
    """Ctrl-C reaches the whole process group. A worker inherits this mask, and never sees it."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _pass_on(call: Future, started: Future, sent: Future) -> None:
    error = sent.exception()
    if error is None:
        call.set_result(sent.result())
    elif isinstance(error, BrokenProcessPool):
        began = started.done() and not started.exception()
        killed = "SIGKILL" in str(error)  # loky gives the exit code in its message alone
        call.set_exception((WorkerKilled() if killed else WorkerDied()) if began else WorkerLeft())
    else:
        call.set_exception(error)


def _begin(coordinator: int, announce: bool) -> None:
    def leave_with_coordinator() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(coordinator)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_coordinator, daemon=True).start()
    watchdog.allow()
    # Imports make millions of objects and no garbage. Collections would only walk them.
    gc.disable()
    import photonas.families.fitting  # noqa: F401
    from photonas.simd import announce_compilation

    gc.freeze()
    gc.enable()
    if announce:
        announce_compilation()
