"""Workers behind a Dask scheduler.

Each has a thread here, which admits it, sends it the samples once and feeds it one call at a time.
Calls are pinned to their worker, so Dask never moves samples or repeats a call that crashed.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import distributed

from photonas.data.samples import Samples
from photonas.errors import InputError
from photonas.execution import remote
from photonas.execution.interface import WorkerDied, WorkerLeft, WorkersLost

CONNECT_SECONDS = 5
POLL_SECONDS = 0.5
STARVED_SECONDS = 60
"""The run stops when, for so long, there are workers and all of them pause or die as they start."""

log = logging.getLogger("photonas")


@contextmanager
def connect(scheduler: Any, engine: str) -> Iterator[Cluster]:
    """`scheduler` is an address, or a client that is the user's to close."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(_client(scheduler))
        elif not isinstance(scheduler, distributed.Client) or scheduler.status != "running":
            raise InputError("Option 'scheduler' is an address, or a dask Client that is open.")
        # A paused training carries its weights, which Dask would warn of.
        limit = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        stack.enter_context(dask.config.set(limit))
        cluster = Cluster(scheduler, engine)
        stack.callback(cluster.close)
        cluster.start()
        yield cluster


def _client(address: str) -> distributed.Client:
    """Dask's timeout leaves out the handshake, where another kind of server would hang it."""
    connected: Future = Future()

    def attempt() -> None:
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            connected.set_result(client)
        except Exception as error:
            connected.set_exception(error)

    try:
        distributed.comm.get_address_host_port(address)  # a Client would not close after this fault
        threading.Thread(target=attempt, daemon=True).start()
        return connected.result(CONNECT_SECONDS + 1)
    except Exception as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({str(error) or 'timed out'}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from None


class Cluster:
    local, cores = 0, 1

    def __init__(self, client: distributed.Client, engine: str) -> None:
        self.engine, self._client = engine, client
        self._calls: queue.SimpleQueue[tuple[Future, bytes, list[Samples]]] = queue.SimpleQueue()
        self._closed, self._admitted = threading.Event(), threading.Event()
        self._fault: Exception | None = None
        # All by address. `_workers` has what the scheduler last said of each.
        self._workers: dict[str, dict[str, Any]] = {}
        self._feeders: dict[str, threading.Thread] = {}
        self._refused: dict[str, str] = {}
        self._serving: set[str] = set()
        self._died_starting, self._trouble = False, list[float]()
        self._latest: dict[str, distributed.Future] = {}

    @property
    def size(self) -> int:
        return max(sum(map(self._usable, self._workers)), 1)

    def start(self) -> None:
        """If there are workers, wait for one: a cluster that cannot serve is refused at once."""
        self._fault = self._look()
        threading.Thread(target=self._watch, daemon=True).start()
        while self._workers and not self._fault and not self._admitted.wait(POLL_SECONDS):
            pass
        if self._fault:
            raise self._fault

    def share(self, samples: Samples, folder: Path) -> Samples:
        return samples

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        future: Future = Future()
        self._calls.put((future, *remote.pack(function, *arguments)))
        return future

    def close(self) -> None:
        self._closed.set()
        deadline = time.monotonic() + 2 * POLL_SECONDS
        for feeder in self._feeders.values():
            feeder.join(deadline - time.monotonic())

    def _watch(self) -> None:
        """Follow the workers as they come and go. After a fault, fail every call with it."""
        said = False
        while not self._closed.wait(POLL_SECONDS):
            self._fault = self._fault or self._look() or self._starved()
            while self._fault and not self._calls.empty():
                with suppress(queue.Empty):
                    self._calls.get_nowait()[0].set_exception(self._fault)
            if not (self._feeders or said or self._fault):
                log.warning("Waiting for a Dask worker that can take a call.")
            said = not self._serving and (said or not self._feeders)

    def _starved(self) -> Exception | None:
        paused = any(each["status"] == "paused" for each in self._workers.values())
        if self._serving:
            self._trouble.clear()
        elif paused or self._died_starting:
            self._trouble.append(time.monotonic())
        self._died_starting = False
        # Two lone deaths, hours apart in a queue, are no pattern.
        if len(self._trouble) > 5 and self._trouble[-1] - self._trouble[0] > STARVED_SECONDS:
            return WorkersLost(
                "The Dask workers are paused, or die as they start. They may be out of memory: "
                "raise their --memory-limit and repeat the command."
            )
        return None

    def _look(self) -> Exception | None:
        client = self._client
        try:
            identity = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=60)
        except Exception:
            self._workers = {}
            return WorkersLost(
                "The Dask scheduler stopped answering. Start it again and repeat the command."
            )
        self._workers = identity["workers"]
        feeders = {address: each for address, each in self._feeders.items() if each.is_alive()}
        for address in filter(self._usable, self._workers.keys() - feeders.keys()):
            feeders[address] = threading.Thread(target=self._feed, args=[address], daemon=True)
            feeders[address].start()
        self._feeders = feeders
        refusals = [self._refused.get(address) for address in self._workers]
        if refusals and all(refusals) and not self._admitted.is_set():
            return InputError(f"No Dask worker can be used. {refusals[0]}")
        return None

    def _usable(self, address: str) -> bool:
        """Dask pauses a worker that is short of memory, and it would never start a call."""
        running = self._workers.get(address, {}).get("status") == "running"
        return running and address not in self._refused and not self._closed.is_set()

    def _feed(self, address: str) -> None:
        held: dict[Samples, distributed.Future] = {}
        with suppress(WorkerDied):
            self._admit(address)
            while self._usable(address):
                try:
                    future, call, named = self._calls.get(timeout=POLL_SECONDS / 10)
                except queue.Empty:
                    continue
                try:
                    held |= {s: self._send(address, s) for s in named if s not in held}
                    future.set_result(self._run(address, call, [held[s] for s in named]))
                except Exception as error:
                    future.set_exception(error)
                    if isinstance(error, WorkerDied):
                        break
        self._serving.discard(address)
        self._latest.pop(address, None)

    def _admit(self, address: str) -> None:
        name = self._workers.get(address, {}).get("name", address)
        call, _ = remote.pack(remote.admit, remote.installation(), self.engine, remote.process())
        try:
            self._run(address, call, [])
        except WorkerDied:
            self._died_starting = True
            raise
        except Exception as error:
            worker = address if name == address else f"{name} at {address}"
            self._refused[address] = f"The worker {worker} is refused. {error}"
            log.warning(self._refused[address])
        else:
            self._serving.add(address)
            self._admitted.set()

    def _send(self, address: str, samples: Samples) -> distributed.Future:
        try:
            return self._client.scatter([samples], [address], hash=False, timeout=1)[0]
        except Exception as error:
            raise WorkerLeft from error

    def _run(self, address: str, call: bytes, samples: list[distributed.Future]) -> Any:
        # An inner function travels as code, so the scheduler needs no photonas.
        def photonas(*arguments: Any) -> Any:
            from photonas.execution.remote import run

            return run(*arguments)

        done = threading.Event()
        try:
            future = self._client.submit(photonas, call, *samples, workers=[address], pure=False)
            # Only now let the last one go: Dask holds a message back for 10 ms after another.
            self._latest[address] = future
            future.add_done_callback(lambda _: done.set())
            while not done.wait(POLL_SECONDS):
                if not self._usable(address):
                    future.cancel()
                    raise WorkerLeft if address in self._workers else WorkerDied
            result, error = future.result(timeout=60)
        except WorkerDied:
            raise
        except (CancelledError, distributed.KilledWorker, OSError) as lost:
            raise WorkerDied from lost
        except Exception as cause:
            if self._client.status != "running":
                raise WorkerLeft from cause
            raise InputError(
                f"The worker {address} cannot load a call ({cause!r}). "
                "Install there what this command has, your plugins too."
            ) from cause
        if error:
            raise error
        return result
