"""Jobs in, outcomes out: spreading over the workers, checkpoints and retries.

An outcome does not depend on its stack or on where it paused, so all of that is free to follow the
number of workers and the clock.
"""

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

from photonas import files
from photonas.errors import InputError, PhotonasError
from photonas.execution import calls
from photonas.execution.interface import WorkerDied, WorkerKilled, WorkerLeft, Workers, WorkersLost
from photonas.execution.stacking import Stack, Training, stacked
from photonas.families.job import Job, Outcome

SLICE_SECONDS = {"cpu": 2.0, "cuda": 20.0}
"""A call returns at the first epoch's end after this long. A GPU's takes longer to set up."""
DEATHS = 3
"""A candidate fails when its worker dies this often in a row: all but the first time, unstacked."""
KILL = Fraction(1, 4)
"""A killed worker may be no fault of the candidate, so four kills count as one crash."""
DEPARTURES = 20
"""The run stops when this many calls for each worker are lost blamelessly, and none ends well."""
SHORTAGES = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.EIO
"""The machine's faults, not a candidate's."""
OUT_OF_MEMORY = (
    "A worker ran out of memory. No trial is lost: "
    "repeat the command with more memory for each worker, or fewer --workers."
)

Running = dict[Future, tuple[Stack, float]]
"""Each stack in flight, and when it was sent."""

log = logging.getLogger("photonas")


class Dispatcher:
    """
    Attributes:
        rows, busy: The rows trained on so far, and the workers' seconds that those took.
        waited: Seconds spent waiting for the workers.
    """

    def __init__(
        self, workers: Workers, timeout: float | None = None, failure: Path | None = None
    ) -> None:
        """`failure` is the file that keeps the first traceback of a candidate."""
        self.workers, self._timeout, self._failure = workers, timeout, failure
        self._logged: set[str | None] = set()
        self.rows = 0
        self.busy = self.waited = 0.0
        self._departures = 0

    def patience(self, jobs: Sequence[Job]) -> float:
        """The seconds after which a batch has hung. The default is far above any real one's."""
        return self._timeout or 300 + sum(job.candidate.cost() for job in jobs) / 1e5

    def run(
        self,
        jobs: Sequence[Job],
        checkpoints: Path | None = None,
        starts: Sequence[Outcome | None] | None = None,
        watch: Callable[[float], None] | None = None,
    ) -> list[Outcome]:
        """Each job's outcome. Long jobs leave checkpoints in that folder, and go on from them.

        `starts` holds paused outcomes to go on from. `watch` is told the share done.
        """
        states = [
            self._begin(job, start, checkpoints)
            for job, start in zip(jobs, starts or [None] * len(jobs), strict=True)
        ]
        queue = deque(stacked(states, self.workers.size, self.workers.engine))
        running: Running = {}
        unsaved: set[Training] = set()
        # What is quickly trained again is not worth a file.
        worth_saving = time.perf_counter() + SLICE_SECONDS[self.workers.engine]

        def save() -> None:
            while unsaved and time.perf_counter() >= worth_saving:
                if (state := unsaved.pop()).checkpoint:
                    state.outcome.save(state.checkpoint)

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
                return self.workers.submit(calls.guarded, patience, function, *arguments).result()
            except WorkerLeft:
                self._note_departure()
            except WorkerDied as error:
                deaths += _blame(error)
            except MemoryError as error:
                raise PhotonasError(OUT_OF_MEMORY) from error
        raise PhotonasError("A worker keeps dying or hanging on one call. It may be out of memory.")

    def note_failure(self, outcome: Outcome) -> None:
        """Log each cause once, and keep the first traceback."""
        if outcome.error not in self._logged:
            self._logged.add(outcome.error)
            log.warning("A candidate has failed. %s", outcome.error)
        if outcome.traceback and self._failure and not self._failure.exists():
            files.write(self._failure, outcome.traceback)

    def _begin(self, job: Job, start: Outcome | None, folder: Path | None) -> Training:
        # Each engine lays out the optimiser's state in its own way.
        name = f"{job.key}-{job.until}-{self.workers.engine}.safetensors"
        checkpoint = folder and folder / name
        if checkpoint and checkpoint.exists():
            with suppress(InputError):  # a damaged checkpoint only costs the time to train again
                start = Outcome.load(checkpoint)[0]
        return Training(job, start or Outcome(), checkpoint)

    def _dispatch(self, queue: deque[Stack], running: Running) -> None:
        engine = self.workers.engine
        while queue and len(running) < self.workers.size:
            if running and any(t[0].alone for t in [queue[0], *(t for t, _ in running.values())]):
                return
            spare_core = 2 * (len(queue) + len(running)) <= self.workers.cores
            stack, now = queue.popleft(), time.perf_counter()
            jobs, starts = [s.job for s in stack], [s.outcome for s in stack]
            training = calls.fit, jobs, starts, SLICE_SECONDS[engine], engine, spare_core
            running[self.workers.submit(calls.guarded, self.patience(jobs), *training)] = stack, now

    def _receive(self, future: Future, queue: deque[Stack], running: Running) -> Stack:
        """Queue what is left of a stack, and return the trainings that it took further."""
        stack, submitted = running.pop(future)
        try:
            outcomes = future.result()
        except Exception as error:
            queue.extendleft(self._retries(stack, error, time.perf_counter() - submitted))
            return []
        self._departures = 0
        for state, outcome in zip(stack, outcomes, strict=True):
            self.rows += (len(outcome.curve) - len(state.outcome.curve)) * len(state.job.train)
            self.busy += outcome.seconds - state.outcome.seconds
            state.outcome, state.deaths, state.alone = outcome, Fraction(), False
        idle = max(self.workers.size - len(running) - len(queue), 1)
        queue.extendleft(stacked(stack, idle, self.workers.engine))
        return stack

    def _retries(self, stack: Stack, error: Exception, seconds: float) -> list[Stack]:
        """What is left of a stack that failed. Only a candidate's own fault may end it."""
        if isinstance(error, InputError | WorkersLost) or getattr(error, "errno", 0) in SHORTAGES:
            raise error
        if isinstance(error, WorkerLeft):
            self._note_departure()
            return [stack]
        if isinstance(error, WorkerDied):
            patience = self.patience([state.job for state in stack])
            hung = seconds > patience
            log.warning("A worker %s.", f"hung for {patience:.0f} s" if hung else "died")
            cause = "It crashed its worker, or took more memory than the system allows."
            cause = "It hung: a batch took longer than --timeout." if hung else cause
            for state in stack:
                state.deaths += _blame(error)
                state.alone = state.deaths >= DEATHS - 1 and not hung
                if state.deaths >= DEATHS:
                    state.outcome = Outcome(error=cause)
                    self.note_failure(state.outcome)
        elif len(stack) == 1 and isinstance(error, MemoryError):
            if stack[0].alone:
                raise PhotonasError(OUT_OF_MEMORY) from error
            stack[0].alone = True
        elif len(stack) == 1:
            stack[0].outcome = Outcome.of_error(error)
            self.note_failure(stack[0].outcome)
        return [[state] for state in stack if not state.outcome.error]

    def _note_departure(self) -> None:
        self._departures += 1
        if self._departures > DEPARTURES * self.workers.size:
            raise PhotonasError(
                "Workers keep ending or pausing before they finish a job. They may be out of "
                "memory. No trial is lost: mend that and repeat the command."
            )


def _blame(death: WorkerDied) -> Fraction:
    return KILL if isinstance(death, WorkerKilled) else Fraction(1)
