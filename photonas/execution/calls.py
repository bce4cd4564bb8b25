"""What is sent to a worker. Naming these functions imports no torch: running them does."""

import os
import traceback
from collections.abc import Callable, Sequence
from typing import Any, cast

from numpy.typing import NDArray

from photonas.contracts import Measure
from photonas.engines import watchdog
from photonas.execution.interface import WorkersLost
from photonas.families.family import NetworkFamily
from photonas.families.job import Job, Outcome
from photonas.tasks.metric import Predictions

SHORTAGE_SIGNS = "out of memory", "can't allocate memory", "_ALLOC_FAILED", "bad_alloc"
GPU_SIGNS = "CUDA error", "CUDA driver error", "Triton Error [CUDA]", "cuDNN error", "CUBLAS_STATUS"
"""Only some of torch's errors have a class of their own."""


def guarded(patience: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """A hang or a GPU's error ends the worker, and running out of memory is a `MemoryError`."""
    try:
        with watchdog.watching(patience):
            return function(*arguments)
    except Exception as error:
        if _shows(error, SHORTAGE_SIGNS):
            raise MemoryError(str(error)) from None
        if _shows(error, GPU_SIGNS):  # every later call of this process would fail too
            if watchdog.in_worker():
                os._exit(1)
            raise WorkersLost(f"The GPU failed: {error}. Start again to resume.") from error
        error.where = traceback.format_exc()  # type: ignore[attr-defined]
        raise


def _shows(error: Exception, signs: Sequence[str]) -> bool:
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def fit(*arguments: Any) -> list[Outcome]:
    from photonas.families import fitting

    return fitting.fit(*arguments)


def predict(*arguments: Any) -> tuple[Predictions, NDArray]:
    from photonas.families import fitting

    return fitting.predict(*arguments)


def measure(function: Measure, jobs: Sequence[Job]) -> list[Outcome]:
    """Each outcome's curve holds one value: the function's, for the untrained network."""
    import torch

    from photonas.draws import global_draws
    from photonas.engines.choice import repeatable

    outcomes = []
    for job in jobs:
        watchdog.beat()
        candidate, rows = cast(NetworkFamily, job.candidate), job.train
        batch = rows.X, rows.components, candidate.task.loss_targets(rows.y)
        try:
            with repeatable(), global_draws(job.weights_seed):
                network = candidate.network({}, job.weights_seed)
                outcomes.append(Outcome([float(function(network, *map(torch.from_numpy, batch)))]))
        except Exception as error:
            if isinstance(error, MemoryError) or _shows(error, SHORTAGE_SIGNS + GPU_SIGNS):
                raise
            outcomes.append(Outcome.of_error(error))
    return outcomes
