"""`search`, `train`, `evaluate`, `compare`, `analyze` and `objective`.

The heavy imports are inside the functions, so that the workers start first and import beside us.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeIs

from photonas import files
from photonas.evaluation.cross.settings import EvaluationSettings
from photonas.execution import open_workers
from photonas.options import EVALUATE, OBJECTIVE, SEARCH, TRAIN, takes
from photonas.settings import Settings, read_genome
from photonas.space import Genome

if TYPE_CHECKING:
    import optuna

    from photonas.data.sources import Source
    from photonas.evaluation.cross.folder import EvaluationFolder
    from photonas.report.comparison import Comparison
    from photonas.runs.run import Run


@takes(SEARCH)
def search(data: Source | None = None, **options: Any) -> Run:
    """Search for the best model, train it in full and save it in a folder.

    The same call resumes a run that was interrupted, and returns a finished one at once. Without
    `out`, a call with other options gets a folder of its own, so no finished model is replaced.

    Args:
        data: A DataFrame, a `Dataset`, the path of a table or of a folder of images, or the name
            of a dataset such as "digits".
    """
    return _run(Settings.parse({"data": data, **options}), None)


def searched(options: Mapping[str, Any]) -> Run:
    """`search` for the command line, where more generations also extend a run under runs/."""
    return _run(Settings.parse(options), None, extends=True)


@takes(TRAIN)
def train(data: Source | None = None, *, genome: Genome | str | os.PathLike, **options: Any) -> Run:
    """Train one architecture, with no search, and save it in a folder.

    Args:
        data: As for `search`.
        genome: Genes and their values, or a JSON file of them, or a run's result.json. A gene
            that is left out has the value that a search would start from.
    """
    settings, (genes, epochs) = Settings.parse({"data": data, **options}), read_genome(genome)
    return _run(
        settings.model_copy(update={"final_epochs": settings.final_epochs or epochs}), genes
    )


def _run(settings: Settings, genome: Genome | None, extends: bool = False) -> Run:
    started, where = time.perf_counter(), (settings.workers, settings.device, settings.scheduler)
    with open_workers(*where, single=genome is not None, announce=settings.progress) as workers:
        from photonas.runs.run import load
        from photonas.searching.command import execute

        folder = execute(settings, genome, workers, started, extends)
    run = load(folder.name, plugins=settings.plugins, circuit=settings.circuit)
    if settings.report and not folder.has_current_report():
        from photonas.report import write_report

        write_report(run)
    return run


@takes(EVALUATE)
def evaluate(data: Source | None = None, **options: Any) -> dict[str, Any]:
    """Cross-validate the whole search and its controls. The same call resumes.

    It returns the contents of evaluation.json, which it writes into `out`. By default that is
    runs/NAME-evaluation.

    Args:
        data: As for `search`.
    """
    return files.read_json(evaluated({"data": data, **options}).result)


def evaluated(options: Mapping[str, Any]) -> EvaluationFolder:
    """Evaluate, and return the folder."""
    settings = EvaluationSettings.parse(options)
    where = settings.workers, settings.device, settings.scheduler
    with open_workers(*where, announce=settings.progress) as workers:
        from photonas.evaluation.cross.command import execute

        folder = execute(settings, workers)
    if settings.report:
        from photonas.report import write_report

        write_report(folder.name)
    return folder


def compare(
    *runs: Run | str | os.PathLike | Iterable[Run | str | os.PathLike], format: str = "table"
) -> Comparison:
    """Finished runs, or evaluations, side by side: text whose `rows` hold its numbers.

    `format` is "table", "csv" or "latex".
    """
    from photonas.report.comparison import compare

    given = [each for run in runs for each in (run if _is_several(run) else [run])]
    return compare(given, format)


def _is_several(value: Any) -> TypeIs[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str)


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
    """Run the named analyses, by default all that suit the run, and return each one's result.

    Results are stored in the run. The same call resumes, and repeats nothing that is done.

    Args:
        seeds: How often `baseline` trains each model: by default as before, or else 3.
        data, data_dir: The run's data, if it has moved or was given in memory.
    """
    from photonas.evaluation.runner import run_analyses
    from photonas.progress import Progress
    from photonas.runs.run import snapshot

    return run_analyses(
        snapshot(run),
        [names] if isinstance(names, str) else list(names),
        seeds,
        Progress(progress),
        workers=workers,
        device=device,
        scheduler=scheduler,
        data=data,
        data_dir=None if data_dir is None else Path(data_dir),
    )


@takes(OBJECTIVE)
def objective(data: Source, **options: Any) -> Callable[[optuna.Trial], float]:
    """A candidate's fitness as an objective, to be maximised in your own Optuna study.

    It suggests the genes of `space`, by default `PAPER_SPACE`, and trains in the calling process.
    `preset` is "paper" unless you name another.

    Args:
        data: As for `search`.
    """
    from photonas.searching.objective import Objective

    return Objective(Settings.parse({"data": data, "preset": "paper", **options}))
