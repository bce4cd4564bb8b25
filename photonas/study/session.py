"""One command's work on a run, from its options to result.json."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from photonas import files
from photonas.data.preprocess import Preprocessor
from photonas.data.sources import source_name
from photonas.data.splits import Splits
from photonas.errors import InputError
from photonas.registry import Registry
from photonas.space import Genome
from photonas.study.coordinator import front, make_sampler, metrics
from photonas.study.experiment import Experiment, Recipe, make_plan, read_splits
from photonas.study.final import train_in_full
from photonas.study.folder import RunFolder
from photonas.study.plan import Plan
from photonas.study.progress import Progress
from photonas.study.search import Winner, find_winner
from photonas.study.settings import Settings
from photonas.study.storage import Recorder, open_database, open_journal, open_study
from photonas.study.workers import Workers


def execute(settings: Settings, genome: Genome | None, workers: Workers) -> Path:
    """Search or, given a genome, train it. Return the run's folder.

    All input is checked before the folder is touched.
    """
    started = time.perf_counter()
    progress, registry = Progress(settings.progress), Registry(settings.plugins)
    splits, name = read_splits(settings, registry), source_name(settings.data)
    plan, searching = make_plan(settings, splits, registry), genome is None
    recipe = Recipe(settings, plan if genome is None else plan.only(genome), registry)
    recipe.check(workers.size)
    make_sampler(settings, recipe.plan)  # it checks the initial genomes
    database = open_database(settings.storage) if settings.storage else None
    default = Path("runs", Path(name).stem + ("" if searching else "-trained"))
    folder = RunFolder(settings.out or default)

    with folder.lock():
        manifest = folder.claim("search" if searching else "train", recipe, splits)
        progress.say(f"{name}: {splits.describe()}")
        journal = open_study(open_journal(folder.journal), manifest["study"], metrics(settings))
        copy = open_study(database, manifest["study"], metrics(settings)) if database else None
        with Recorder(journal, copy) as recorder:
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


def _finished(folder: RunFolder, plan: Plan, trials: int, searching: bool) -> bool:
    wanted = plan.population * plan.generations if searching else 0
    if trials > wanted:
        raise InputError(
            f"{folder.path} has {trials // plan.population} generations already. "
            f"--generations can extend it, but not cut it to {plan.generations}."
        )
    return trials == wanted and folder.result.exists() and folder.model.exists()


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
    if not folder.preprocessor.exists():
        Preprocessor.fit(splits.X, splits.classes, recipe.plan.components).save(folder.preprocessor)
    samples = folder.work / "samples"
    try:
        yield Experiment(recipe, splits, Preprocessor.load(folder.preprocessor), workers, samples)
    finally:
        for path in samples.glob("*.npy"):
            path.unlink()
    folder.clean()
