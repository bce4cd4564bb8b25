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
        alone: Its next try is made while no other job takes memory.
        cost: Its candidate's.
    """

    job: Job
    outcome: Outcome
    checkpoint: Path | None
    deaths: Fraction = field(default_factory=Fraction)
    alone: bool = False

    def __post_init__(self) -> None:
        self.cost = self.job.candidate.cost()
        self.step_work = self.job.batch_size * self.cost
        self.steps_an_epoch = len(self.job.train) / self.job.batch_size

    @property
    def steps(self) -> float:
        return (self.job.until - len(self.outcome.curve)) * self.steps_an_epoch


Stack = list[Training]


def stacked(trainings: Sequence[Training], workers: int, engine: str) -> list[Stack]:
    """The unfinished ones in few stacks, but enough to give every worker its share."""
    groups: dict[object, Stack] = {}
    for each in trainings:
        if not each.outcome.reached(each.job.until):
            key = each.job.batches, each.job.until, len(each.outcome.curve)
            groups.setdefault(key, []).append(each)
    share = sum(map(_cost, groups.values())) / workers
    stacks: list[Stack] = []
    for group in groups.values():
        count = max(_work(group) / STACK_WORK[engine], _cost(group) / share - 0.15)
        stacks += _dealt(group, math.ceil(count))
    return _tapered(stacks, workers)


def _dealt(group: Stack, count: int) -> list[Stack]:
    """So many stacks of about equal work."""
    stacks: list[Stack] = [[] for _ in range(min(count, len(group)))]
    loads = [0] * len(stacks)
    for each in sorted(group, key=lambda each: -each.step_work):
        lightest = loads.index(min(loads))
        stacks[lightest].append(each)
        loads[lightest] += each.step_work
    return stacks


def _tapered(stacks: list[Stack], workers: int) -> list[Stack]:
    """The longest first. A straggler idles all others, so more workers get smaller last stacks."""
    left = sum(map(_cost, stacks))
    least, ordered = 2 * left / workers**2, []
    waiting = sorted(stacks, key=_cost)
    while waiting:
        stack = waiting.pop()
        long = workers > 2 and _cost(stack) > max(left / (2 * workers), least)
        if long and len(stack) > 1 and _work(stack) > 2 * STEP_OVERHEAD:
            left += stack[0].steps * STEP_OVERHEAD
            for half in _dealt(stack, 2):
                bisect.insort(waiting, half, key=_cost)
        else:
            left -= _cost(stack)
            ordered.append(stack)
    return ordered


def _work(stack: Stack) -> float:
    return sum(each.step_work for each in stack)


def _cost(stack: Stack) -> float:
    return stack[0].steps * (STEP_OVERHEAD + _work(stack))
