"""Several searches on one set of workers.

A search alone leaves workers idle: at the end of each round, and while it breeds the next. Side by
side, each fills the others' gaps, and its candidates stay together in larger stacks.
"""

import math
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from photonas.data.samples import Samples
from photonas.execution.interface import Workers, WorkersLost
from photonas.execution.local import InProcess

POLL_SECONDS = 0.5
"""Workers may join a cluster at any time."""
FEWEST_THREADS = 6


def side_by_side(workers: Workers, tasks: Sequence[Callable[[Workers], None]]) -> None:
    """Each task runs in a thread, and is given its share of the workers. An error ends them all."""
    if isinstance(workers, InProcess):
        for task in tasks:
            task(workers)
        return
    most = max(FEWEST_THREADS, 2 * workers.size)
    share = _Share(workers, min(len(tasks), most))
    with ThreadPoolExecutor(most, "photonas") as threads:
        try:
            running = {threads.submit(task, share) for task in tasks}
            for future in running:
                future.add_done_callback(share.wake)
            while running:
                share.tasks = min(len(running), most)
                share.serve()
                for future in [each for each in running if each.done()]:
                    running.remove(future)
                    future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            share.close()


class _Share:
    """The workers, as each of so many `tasks` sees them. Only `serve` hands them calls."""

    def __init__(self, workers: Workers, tasks: int) -> None:
        self.tasks, self.engine, self.cores = tasks, workers.engine, 1
        self._workers, self._lock, self._closed = workers, threading.Lock(), False
        self._waiting: deque[tuple[Future, tuple[Any, ...]]] = deque()
        self._sent: dict[Future, Future] = {}
        self._news: queue.SimpleQueue[object] = queue.SimpleQueue()

    @property
    def size(self) -> int:
        return math.ceil(self._workers.size / self.tasks)

    @property
    def local(self) -> int:
        return self._workers.local

    def share(self, samples: Samples, folder: Path) -> Samples:
        return self._workers.share(samples, folder)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        call: Future = Future()
        with self._lock:
            if self._closed:
                raise WorkersLost("The work was stopped.")
            self._waiting.append((call, (function, *arguments)))
        self.wake(call)
        return call

    def wake(self, news: object) -> None:
        self._news.put(news)

    def serve(self) -> None:
        """Wait for news, pass on the calls that have ended, and give free workers the next."""
        with suppress(queue.Empty):
            self._news.get(timeout=POLL_SECONDS)
        ended = [call for call, sent in self._sent.items() if sent.done()]
        while self._waiting and len(self._sent) - len(ended) < self._workers.size:
            call, work = self._waiting[0]
            self._sent[call] = self._workers.submit(*work)
            self._waiting.popleft()
            self._sent[call].add_done_callback(self.wake)
        for call in ended:
            if error := self._sent[call].exception():
                call.set_exception(error)
            else:
                call.set_result(self._sent[call].result())
            del self._sent[call]

    def close(self) -> None:
        """Every task that waits for a call gets an error, and so ends."""
        with self._lock:
            self._closed = True
        for call in {*self._sent, *(call for call, _ in self._waiting)}:
            if not call.done():
                call.set_exception(WorkersLost("The work was stopped."))
