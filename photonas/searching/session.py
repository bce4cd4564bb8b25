"""One command's work on a run, from its options to result.json."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from photonas import files
from photonas.data.preprocess import Preprocessor
from photonas.data.sources import source_name
from photonas.data.splits import Splits
from photonas.errors import InputError
from photonas.execution.interface import Workers
from photonas.progress import Progress
from photonas.registry import Registry
from photonas.runs.folder import RunFolder
from photonas.runs.journal import Recorder, open_journal, open_study
from photonas.searching.coordinator import front, make_sampler, metrics
from photonas.searching.experiment import Experiment, Recipe, make_plan, read_splits
from photonas.searching.final import train_in_full
from photonas.searching.plan import Plan
from photonas.searching.search import Winner, find_winner
from photonas.settings import Settings
from photonas.space import Genome

if TYPE_CHECKING:
    from photonas.runs.database import Copy


def execute(settings: Settings, genome: Genome | None, workers: Workers) -> Path:
    """Search or, given a genome, train it. Return the run's folder.

    All input is checked before the folder is touched.
    """
    started = time.perf_counter()
    progress, registry = Progress(settings.progress), Registry(settings.plugins)
    splits, name = read_splits(settings, registry), source_name(settings.data)
    plan, searching = make_plan(settings, splits, registry), genome is None
    recipe = Recipe(settings, plan if genome is None else plan.only(genome), registry)
    recipe.check(workers.local)
    make_sampler(settings, recipe.plan)  # it checks the initial genomes
    copy_study = _database(settings)
    default = Path("runs", Path(name).stem + ("" if searching else "-trained"))
    folder = RunFolder(settings.out or default)

    with folder.lock():
        manifest = folder.claim("search" if searching else "train", recipe, splits)
        progress.say(f"{name}: {splits.describe()}")
        journal = open_study(open_journal(folder.journal), manifest["study"], metrics(settings))
        with Recorder(journal, copy_study(manifest["study"])) as recorder:
            if _finished(folder, plan, len(recorder.trials), searching):
                progress.say(f"{folder.path} has finished already.")
                folder.clean()
                return folder.path
            folder.reopen(manifest)
            with open_experiment(recipe, splits, folder, workers) as experiment:
                ready = time.perf_counter()
                winner = _winner(experiment, recorder if searching else None, folder, progress)
                result = train_in_full(experiment, winner, folder, progress)
                recorder.wait()
                result["seconds"] = {
                    "start": ready - started,
                    "coordination": time.perf_counter() - ready - experiment.service.waited,
                    "storage": recorder.seconds,
                    "training": experiment.service.waited,
                }
                files.write_json(folder.result, result)
    return folder.path


def _database(settings: Settings) -> Callable[[str], Copy | None]:
    """From a study's name to its copy. SQLAlchemy is slow to import, so only if it is needed."""
    if not settings.storage:
        return lambda name: None
    from photonas.runs.database import Copy, open_database

    return partial(Copy, open_database(settings.storage), metrics(settings))


def _finished(folder: RunFolder, plan: Plan, trials: int, searching: bool) -> bool:
    wanted = plan.population * plan.generations if searching else 0
    if trials > wanted:
        raise InputError(
            f"{folder.path} has {trials // plan.population} generations already. "
            f"--generations can extend it, but not cut it to {plan.generations}."
        )
    if trials < wanted:
        return False
    try:
        files.read_json(folder.result)
        files.read_arrays(folder.model)
        files.read_arrays(folder.preprocessor)
    except InputError:  # what is missing or damaged is made again
        return False
    return True


def _winner(
    experiment: Experiment, recorder: Recorder | None, folder: RunFolder, progress: Progress
) -> Winner:
    """The search's or, without a recorder, the one genome that the space holds."""
    if recorder is None:
        return Winner(experiment.plan.first_genome, experiment.plan.final_epochs)
    winner, study = find_winner(experiment, recorder, folder.work, progress)
    for stale in folder.front.glob("trial-*.json"):
        stale.unlink()
    for trial in front(study) if experiment.settings.qpu else ():
        files.write_json(folder.front / f"trial-{trial.number}.json", trial.params)
    return winner


@contextmanager
def open_experiment(
    recipe: Recipe, splits: Splits, folder: RunFolder, workers: Workers
) -> Iterator[Experiment]:
    """Work in a folder whose lock is held. Checkpoints outlast an error, and samples do not."""
    try:
        files.read_arrays(folder.preprocessor)
    except InputError:
        Preprocessor.fit(splits.X, splits.classes, recipe.plan.components).save(folder.preprocessor)
    samples = folder.work / "samples"
    try:
        yield Experiment(recipe, splits, Preprocessor.load(folder.preprocessor), workers, samples)
    finally:
        for path in samples.glob("*.npy"):
            path.unlink()
    folder.clean()
