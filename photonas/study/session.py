"""One command's work on a run, from its options to result.json."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import optuna

from photonas import files
from photonas.data.preprocess import Preprocessor
from photonas.data.sources import source_name
from photonas.data.splits import Splits
from photonas.errors import InputError
from photonas.registry import Registry
from photonas.space import Genome, SearchSpace
from photonas.study.coordinator import front, make_sampler, metrics
from photonas.study.experiment import Experiment, Recipe, make_plan, read_splits
from photonas.study.final import train_in_full
from photonas.study.folder import RunFolder
from photonas.study.progress import Progress
from photonas.study.search import Winner, find_winner
from photonas.study.settings import Settings
from photonas.study.storage import Recorder, open_database, open_journal, open_study
from photonas.study.workers import Workers


def execute(settings: Settings, genome: Genome | None, workers: Workers) -> Path:
    """Search or, given a genome, train it. Return the run's folder."""
    started, progress, registry = (
        time.perf_counter(),
        Progress(settings.progress),
        Registry(settings.plugins),
    )
    splits, name = read_splits(settings, registry), source_name(settings.data)
    plan = make_plan(settings, splits, registry)
    if genome is not None:
        if plan.own_circuit:
            genome = {
                **genome,
                **{name: plan.space[name].options[0] for name in ("inputs", "modes", "photons")},
            }
        plan.genes(genome)
        plan = replace(plan, space=SearchSpace([]), initial=[]).pinned(genome)
    recipe = Recipe(settings, plan, registry)
    recipe.check(workers.size if genome is None else 1)
    make_sampler(settings, plan)  # it checks the initial genomes
    database = open_database(settings.storage) if settings.storage else None
    command = "search" if genome is None else "train"
    folder = RunFolder(
        settings.out or Path("runs", Path(name).stem + ("" if genome is None else "-trained"))
    )

    with folder.lock():
        manifest = folder.claim(command, recipe, splits)
        if (
            settings.qpu
            and (profile := folder.profile(settings.qpu))
            and Path(settings.qpu).is_file()
        ):
            files.write(profile, Path(settings.qpu).read_bytes())
        progress.say(f"{name}: {splits.describe()}")
        storages = open_journal(folder.journal), database
        journal, copy = (
            s and open_study(s, manifest["study"], metrics(settings)) for s in storages
        )
        assert journal is not None
        with Recorder(journal, copy) as recorder:
            wanted, stored = (
                plan.population * plan.generations * (genome is None),
                len(recorder.trials),
            )
            if stored > wanted:
                raise InputError(
                    f"{folder.path} has {stored // plan.population} generations already. "
                    f"--generations can extend it, but not cut it to {plan.generations}."
                )
            if stored == wanted and folder.result.exists() and folder.model.exists():
                progress.say(f"{folder.path} has finished already.")
                folder.clean()
                return folder.path
            folder.result.unlink(missing_ok=True)
            folder.report.unlink(missing_ok=True)
            files.write_json(folder.manifest, manifest)
            with open_experiment(recipe, splits, folder, workers) as experiment:
                del splits
                ready = time.perf_counter()
                if genome is None:
                    winner, study = find_winner(experiment, recorder, folder.work, progress)
                    if settings.qpu:
                        _write_front(study, folder)
                else:
                    winner = Winner(genome, plan.final_epochs)
                result = train_in_full(experiment, winner, folder, progress)
                recorder.wait()
                timing = {
                    "start": ready - started,
                    "coordination": time.perf_counter() - ready - experiment.service.waited,
                    "storage": recorder.seconds,
                    "training": experiment.service.waited,
                }
                files.write_json(folder.result, result | {"seconds": timing})
    return folder.path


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


def _write_front(study: optuna.Study, folder: RunFolder) -> None:
    for stale in folder.front.glob("trial-*.json"):
        stale.unlink()
    for trial in front(study):
        files.write_json(folder.front / f"trial-{trial.number}.json", trial.params)
