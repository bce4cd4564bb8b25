"""What the coordinator sends to a worker. Naming these imports no torch: running them does."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from photonas.contracts import Measure, Score
from photonas.engines import watchdog
from photonas.families.job import Job, Outcome


def guarded(patience: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """A hang ends the worker, and every way to run out of memory is a `MemoryError`."""
    try:
        with watchdog.watching(patience):
            return function(*arguments)
    except RuntimeError as error:
        if _out_of_memory(error):
            raise MemoryError(str(error)) from None
        raise


def _out_of_memory(error: Exception) -> bool:
    """Only torch's own GPU allocator has a class for it."""
    signs = "out of memory", "can't allocate memory", "_ALLOC_FAILED", "bad_alloc"
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def train(*arguments: Any) -> list[Outcome]:
    from photonas.families import loop

    return loop.train(*arguments)


def predict(*arguments: Any) -> tuple[NDArray, NDArray]:
    from photonas.families import loop

    return loop.predict(*arguments)


def measure(function: Measure, jobs: Sequence[Job]) -> list[Score]:
    import torch

    from photonas.families import loop

    scores = []
    with loop.repeatable():
        for job in jobs:
            watchdog.beat()
            torch.default_generator.manual_seed(job.weights_seed)
            batch = map(torch.from_numpy, (job.train.X, job.train.components, job.train.y))
            try:
                network = loop.restore(job.blueprint, {}, job.weights_seed)
                scores.append(Score(float(function(network, *batch))))
            except Exception as error:
                if _out_of_memory(error):
                    raise
                scores.append(Score(math.nan, error=f"{type(error).__name__}: {error}"))
    return scores
