"""Jobs in, outcomes out: stacking, spreading over the workers, checkpoints and retries.

An outcome does not depend on its stack or on where it paused, so all of that is free to follow the
number of workers and the clock.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photonas.errors import InputError, PhotonasError
from photonas.study.workers import WorkerDied, Workers
from photonas.training.job import Job, Outcome

SLICE_SECONDS = 2.0
"""A task returns at the first epoch's end after this long. A kill loses no more."""
DEATHS = 3
"""A candidate fails when its worker dies this often in a row: all but the first time, alone."""
STEP_OVERHEAD = 4e6
"""What torch's calls cost for one step of a stack, in a forward pass's multiply-adds."""
STACK_WORK = 4e7
"""Past this much for one step, stacking saves little and the candidates crowd the cache."""


@dataclass
class _Progress:
    job: Job
    outcome: Outcome
    checkpoint: Path | None
    deaths: int = 0

    def __post_init__(self) -> None:
        blueprint = self.job.blueprint
        self.step_work = (
            blueprint.genes.batch_size * blueprint.multiply_adds() + 8 * blueprint.dense_weights()
        )

    @property
    def steps(self) -> float:
        epochs = self.job.until - len(self.outcome.curve)
        return epochs * len(self.job.train) / self.job.blueprint.genes.batch_size


Task = list[_Progress]


class Service:
    """
    Attributes:
        folder: Where checkpoints go, if anywhere.
        work: The training done so far, in the multiply-adds of its forward passes.
        waited: Seconds spent waiting for the workers.
    """

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.folder: Path | None = None
        self.work = 0
        self.waited = 0.0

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
        queue = deque(
            _stacks([s for s in states if not s.outcome.reached(s.job.until)], self.workers.size)
        )
        running: dict[Future, tuple[Task, float]] = {}
        while queue or running:
            started = time.perf_counter()
            while queue and len(running) < self.workers.size:
                task = queue.popleft()
                future = self.workers.submit(
                    _train, [s.job for s in task], [s.outcome for s in task]
                )
                running[future] = task, started
            done, _ = wait(running, return_when=FIRST_COMPLETED)
            self.waited += time.perf_counter() - started
            for future in done:
                queue.extendleft(self._receive(future, *running.pop(future)))
            if watch:
                watch(sum(len(s.outcome.curve) for s in states) / sum(job.until for job in jobs))
        return [state.outcome for state in states]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run one function on a worker."""
        for _ in range(DEATHS):
            with suppress(WorkerDied):
                return self.workers.submit(function, *arguments).result()
        raise PhotonasError(f"A worker died {DEATHS} times in a row. It may be out of memory.")

    def _begin(self, job: Job, start: Outcome | None) -> _Progress:
        checkpoint = self.folder and self.folder / f"{job.key}-{job.until}.safetensors"
        if checkpoint and checkpoint.exists():
            with suppress(InputError):  # a damaged checkpoint only costs the time to train again
                start = Outcome.load(checkpoint)[0]
        return _Progress(job, start or Outcome(), checkpoint)

    def _receive(self, future: Future, task: Task, submitted: float) -> list[Task]:
        """Take in a task's result, and return what is left of it."""
        try:
            outcomes = future.result()
        except InputError:  # such as too little free memory: no fault of the candidate's
            raise
        except MemoryError as error:
            raise PhotonasError(
                "A worker ran out of memory. Resume with fewer --workers."
            ) from error
        except Exception as error:
            died = isinstance(error, WorkerDied)
            for state in task:
                state.deaths += died
                if died and state.deaths >= DEATHS:
                    state.outcome = Outcome(error="It crashed its worker.")
                elif not died and len(task) == 1:
                    state.outcome = Outcome(error=f"{type(error).__name__}: {error}")
            return [[state] for state in task if not state.outcome.error]
        slow = time.perf_counter() - submitted >= SLICE_SECONDS
        for state, outcome in zip(task, outcomes, strict=True):
            rows = (len(outcome.curve) - len(state.outcome.curve)) * len(state.job.train)
            self.work += rows * state.job.blueprint.multiply_adds()
            state.outcome, state.deaths = outcome, 0
            if state.checkpoint and (slow or state.checkpoint.exists()):
                outcome.save(state.checkpoint, state.job.key)
        return _stacks([s for s in task if not s.outcome.reached(s.job.until)], 1)


def _train(jobs: list[Job], starts: list[Outcome]) -> list[Outcome]:
    from photonas.training import loop

    return loop.train(jobs, starts, SLICE_SECONDS)


def _stacks(states: Sequence[_Progress], workers: int) -> list[Task]:
    """Few stacks, but enough to give every worker its share. The longest come first."""
    groups: dict[object, Task] = {}
    for state in states:
        groups.setdefault(
            (state.job.batches, state.job.until, len(state.outcome.curve)), []
        ).append(state)
    share = sum(map(_cost, groups.values())) / workers
    tasks: list[Task] = []
    for group in groups.values():
        work = sum(state.step_work for state in group)
        count = max(math.ceil(work / STACK_WORK), math.ceil(_cost(group) / share - 0.15))
        stacks: list[Task] = [[] for _ in range(min(count, len(group)))]
        for state in sorted(group, key=lambda state: -state.step_work):
            min(stacks, key=_cost).append(state)
        tasks += stacks
    return sorted(tasks, key=_cost, reverse=True)


def _cost(task: Task) -> float:
    return task[0].steps * (STEP_OVERHEAD + sum(state.step_work for state in task)) if task else 0
