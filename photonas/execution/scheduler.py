"""Jobs in, outcomes out: spreading over the workers, checkpoints and retries.

An outcome does not depend on its stack or on where it paused, so all of that is free to follow the
number of workers and the clock.
"""

from __future__ import annotations

import errno
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from photonas.errors import InputError, PhotonasError
from photonas.execution import calls as tasks
from photonas.execution.interface import WorkerDied, WorkerKilled, WorkerLeft, Workers, WorkersLost
from photonas.execution.stacking import Task, Training, stacks
from photonas.families.job import Job, Outcome

SLICE_SECONDS = {"cpu": 2.0, "cuda": 20.0}
"""A task returns at the first epoch's end after this long. A GPU's takes longer to set up."""
DEATHS = 3
"""A candidate fails when its worker dies this often in a row: all but the first time, unstacked."""
KILL = Fraction(1, 4)
"""A worker that is killed counts as so much of a death, since that is seldom the task's doing."""
DEPARTURES = 20
"""The run stops when this many tasks for each worker are lost blamelessly, and none ends well."""
SHORTAGES = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.EIO
"""The machine's faults, not a candidate's."""
OUT_OF_MEMORY = (
    "A worker ran out of memory. No trial is lost: "
    "repeat the command with more memory for each worker, or fewer --workers."
)

Running = dict[Future, tuple[Task, float]]
"""Each task in flight, and when it was sent."""

log = logging.getLogger("photonas")


class Service:
    """
    Attributes:
        folder: Where checkpoints go, if anywhere.
        work: The training done so far, in the multiply-adds of its forward passes.
        waited: Seconds spent waiting for the workers.
    """

    def __init__(self, workers: Workers, timeout: float | None = None) -> None:
        self.workers, self._timeout = workers, timeout
        self.folder: Path | None = None
        self.work = 0
        self.waited = 0.0
        self._departures = 0

    def patience(self, jobs: Sequence[Job]) -> float:
        """The seconds after which a batch has hung. The default is far above any real one's."""
        return self._timeout or 300 + sum(job.blueprint.multiply_adds() for job in jobs) / 1e5

    def run(
        self,
        jobs: Sequence[Job],
        starts: Sequence[Outcome | None] | None = None,
        watch: Callable[[float], None] | None = None,
    ) -> list[Outcome]:
        """`starts` holds paused outcomes to go on from. `watch` is told the share done."""
        states = [
            self._begin(job, start)
            for job, start in zip(jobs, starts or [None] * len(jobs), strict=True)
        ]
        queue = deque(stacks(states, self.workers.size, self.workers.device))
        running: Running = {}
        unsaved: set[Training] = set()
        # What is quickly trained again is not worth a file.
        worth_saving = time.perf_counter() + SLICE_SECONDS[self.workers.device]

        def save() -> None:
            while unsaved and time.perf_counter() >= worth_saving:
                if (state := unsaved.pop()).checkpoint:
                    state.outcome.save(state.checkpoint, state.job.key)

        try:
            while queue or running:
                started = time.perf_counter()
                self._dispatch(queue, running)
                save()  # while the workers are busy
                done, _ = wait(running, 1, FIRST_COMPLETED)  # not for long: workers may join
                self.waited += time.perf_counter() - started
                advanced = [s for future in done for s in self._receive(future, queue, running)]
                unsaved.update(advanced)
                if watch and advanced:
                    epochs = sum(len(state.outcome.curve) for state in states)
                    watch(epochs / sum(job.until for job in jobs))
        finally:
            save()
        return [state.outcome for state in states]

    def call(
        self, function: Callable[..., Any], *arguments: Any, patience: float | None = None
    ) -> Any:
        """Run one function on a worker."""
        deaths = Fraction()
        while deaths < DEATHS:
            try:
                return self.workers.submit(tasks.guarded, patience, function, *arguments).result()
            except WorkerLeft:
                self._note_departure()
            except WorkerDied as error:
                deaths += _blame(error)
            except MemoryError as error:
                raise PhotonasError(OUT_OF_MEMORY) from error
        raise PhotonasError("A worker keeps dying or hanging on one task. It may be out of memory.")

    def _begin(self, job: Job, start: Outcome | None) -> Training:
        # Each device lays out the optimiser's state in its own way.
        name = f"{job.key}-{job.until}-{self.workers.device}.safetensors"
        checkpoint = self.folder and self.folder / name
        if checkpoint and checkpoint.exists():
            with suppress(InputError):  # a damaged checkpoint only costs the time to train again
                start = Outcome.load(checkpoint)[0]
        return Training(job, start or Outcome(), checkpoint)

    def _dispatch(self, queue: deque[Task], running: Running) -> None:
        device = self.workers.device
        while queue and len(running) < self.workers.size:
            if running and any(t[0].alone for t in [queue[0], *(t for t, _ in running.values())]):
                return
            spare_core = 2 * (len(queue) + len(running)) <= self.workers.cores
            task, now = queue.popleft(), time.perf_counter()
            jobs, starts = [s.job for s in task], [s.outcome for s in task]
            training = tasks.train, jobs, starts, SLICE_SECONDS[device], device, spare_core
            running[self.workers.submit(tasks.guarded, self.patience(jobs), *training)] = task, now

    def _receive(self, future: Future, queue: deque[Task], running: Running) -> Task:
        """Queue what is left of a task, and return the trainings that it took further."""
        task, submitted = running.pop(future)
        try:
            outcomes = future.result()
        except Exception as error:
            queue.extendleft(self._retries(task, error, time.perf_counter() - submitted))
            return []
        self._departures = 0
        for state, outcome in zip(task, outcomes, strict=True):
            rows = (len(outcome.curve) - len(state.outcome.curve)) * len(state.job.train)
            self.work += rows * state.job.blueprint.multiply_adds()
            state.outcome, state.deaths, state.alone = outcome, Fraction(), False
        idle = max(self.workers.size - len(running) - len(queue), 1)
        queue.extendleft(stacks(task, idle, self.workers.device))
        return task

    def _retries(self, task: Task, error: Exception, seconds: float) -> list[Task]:
        """What is left of a task that failed. Only a candidate's own fault may end it."""
        if isinstance(error, InputError | WorkersLost) or getattr(error, "errno", 0) in SHORTAGES:
            raise error
        if isinstance(error, WorkerLeft):
            self._note_departure()
            return [task]
        if isinstance(error, WorkerDied):
            patience = self.patience([state.job for state in task])
            hung = seconds > patience
            log.warning("A worker %s.", f"hung for {patience:.0f} s" if hung else "died")
            cause = "It crashed its worker, or took more memory than the system allows."
            cause = "It hung: a batch took longer than --timeout." if hung else cause
            for state in task:
                state.deaths += _blame(error)
                state.alone = state.deaths >= DEATHS - 1 and not hung
                if state.deaths >= DEATHS:
                    state.outcome = Outcome(error=cause)
                    log.warning("A candidate has failed. %s", state.outcome.error)
        elif len(task) == 1 and isinstance(error, MemoryError):
            if task[0].alone:
                raise PhotonasError(OUT_OF_MEMORY) from error
            task[0].alone = True
        elif len(task) == 1:
            task[0].outcome = Outcome(error=f"{type(error).__name__}: {error}")
        return [[state] for state in task if not state.outcome.error]

    def _note_departure(self) -> None:
        self._departures += 1
        if self._departures > DEPARTURES * self.workers.size:
            raise PhotonasError(
                "Workers keep ending or pausing before they finish a task. They may be out of "
                "memory. No trial is lost: mend that and repeat the command."
            )


def _blame(death: WorkerDied) -> Fraction:
    return KILL if isinstance(death, WorkerKilled) else Fraction(1)
