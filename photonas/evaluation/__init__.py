"""The paper's experiments and the controls that it lacks, on a finished run."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from photonas.data.sources import Source
    from photonas.runs.run import Run

NAMES = ("proxy", "contribution", "baseline", "ladder")
SEEDS = 3


def analyze(
    run: Run | str | os.PathLike,
    names: str | Iterable[str] = (),
    *,
    seeds: int | None = None,
    workers: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    data: Source | None = None,
    data_dir: str | os.PathLike | None = None,
    progress: bool = True,
) -> dict[str, dict[str, Any]]:
    """Run the named analyses, by default all four, and return each one's result.

    Results are stored in the run. The same call resumes, and repeats nothing that is done.

    Args:
        seeds: How often `baseline` trains each model: by default as before, or else 3.
        data, data_dir: The run's data, if it has moved or was given in memory.
    """
    from photonas.evaluation.runner import run_analyses
    from photonas.evaluation.store import reload
    from photonas.progress import Progress

    return run_analyses(
        reload(run),
        [names] if isinstance(names, str) else list(names),
        seeds,
        Progress(progress),
        workers=workers,
        device=device,
        scheduler=scheduler,
        data=data,
        data_dir=None if data_dir is None else Path(data_dir),
    )
