"""Which trainings go to a worker together. That changes no result, only the time taken."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from photonas.families.job import Job, Outcome

STEP_OVERHEAD = 4e6
"""What torch's calls cost for one step of a stack, in a forward pass's multiply-adds."""
STACK_WORK = {"cpu": 4e7, "cuda": 4e9}
"""Past this much for one step, stacking saves little and the candidates crowd the memory."""


@dataclass(eq=False)
class Training:
    """A job, and how far it has come.

    Attributes:
        deaths: Of its workers, since it last made progress.
        alone: Its next try is made while no other task takes memory.
    """

    job: Job
    outcome: Outcome
    checkpoint: Path | None
    deaths: Fraction = field(default_factory=Fraction)
    alone: bool = False

    def __post_init__(self) -> None:
        blueprint = self.job.blueprint
        self.step_work = (
            blueprint.genes.batch_size * blueprint.multiply_adds() + 8 * blueprint.dense_weights()
        )
        self.steps_an_epoch = len(self.job.train) / blueprint.genes.batch_size

    @property
    def steps(self) -> float:
        return (self.job.until - len(self.outcome.curve)) * self.steps_an_epoch


Task = list[Training]


def stacks(trainings: Sequence[Training], workers: int, device: str) -> list[Task]:
    """The unfinished ones in few stacks, but enough to give every worker its share."""
    groups: dict[object, Task] = {}
    for each in trainings:
        if not each.outcome.reached(each.job.until):
            key = each.job.batches, each.job.until, len(each.outcome.curve)
            groups.setdefault(key, []).append(each)
    share = sum(map(_cost, groups.values())) / workers
    tasks: list[Task] = []
    for group in groups.values():
        count = max(_work(group) / STACK_WORK[device], _cost(group) / share - 0.15)
        tasks += _dealt(group, math.ceil(count))
    return _tapered(tasks, workers)


def _dealt(group: Task, count: int) -> list[Task]:
    """So many stacks of about equal work."""
    tasks: list[Task] = [[] for _ in range(min(count, len(group)))]
    loads = [0] * len(tasks)
    for each in sorted(group, key=lambda each: -each.step_work):
        lightest = loads.index(min(loads))
        tasks[lightest].append(each)
        loads[lightest] += each.step_work
    return tasks


def _tapered(tasks: list[Task], workers: int) -> list[Task]:
    """The longest first. A straggler idles all others, so more workers get smaller last tasks."""
    left = sum(map(_cost, tasks))
    least, ordered = 2 * left / workers**2, []
    waiting = sorted(tasks, key=_cost)
    while waiting:
        task = waiting.pop()
        long = workers > 2 and _cost(task) > max(left / (2 * workers), least)
        if long and len(task) > 1 and _work(task) > 2 * STEP_OVERHEAD:
            left += task[0].steps * STEP_OVERHEAD
            for half in _dealt(task, 2):
                bisect.insort(waiting, half, key=_cost)
        else:
            left -= _cost(task)
            ordered.append(task)
    return ordered


def _work(task: Task) -> float:
    return sum(each.step_work for each in task)


def _cost(task: Task) -> float:
    return task[0].steps * (STEP_OVERHEAD + _work(task))
