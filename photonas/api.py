"""`search`, `train` and `objective`.

The heavy imports are inside the functions, so that the workers start first and import beside us.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from photonas.execution import open_workers
from photonas.settings import Settings, read_genome
from photonas.space import Genome

if TYPE_CHECKING:
    import optuna

    from photonas.data.sources import Source
    from photonas.runs.run import Run


def search(data: Source | None = None, **options: Any) -> Run:
    """Search for the best model, train it in full and save it. The same call resumes.

    `data` is a dataset's name, a path or a `Dataset`. The options are those of `photonas search`.
    """
    return _run(Settings.parse({"data": data, **options}), None)


def train(data: Source | None = None, *, genome: Genome | str | os.PathLike, **options: Any) -> Run:
    """Train one architecture, given as a mapping or a JSON file, and save it."""
    settings, (genes, epochs) = Settings.parse({"data": data, **options}), read_genome(genome)
    return _run(
        settings.model_copy(update={"final_epochs": settings.final_epochs or epochs}), genes
    )


def _run(settings: Settings, genome: Genome | None) -> Run:
    where = settings.workers, settings.device, settings.scheduler
    with open_workers(*where, single=genome is not None, announce=settings.progress) as workers:
        from photonas.runs.run import Run
        from photonas.searching.session import execute

        run = Run(execute(settings, genome, workers), settings.plugins, settings.circuit)
    if settings.report:
        from photonas.report import write_report

        write_report(run)
    return run


def objective(data: Source, **options: Any) -> Callable[[optuna.Trial], float]:
    """A candidate's fitness as an objective, to be maximised in your own Optuna study.

    It suggests the genes of `space`, by default `PAPER_SPACE`, and trains in the calling process.
    """
    from photonas.searching.objective import Objective

    return Objective(Settings.parse({"data": data, "preset": "paper", **options}))
