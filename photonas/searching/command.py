"""One `search` or `train`, from its settings to result.json."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import optuna

from photonas import files
from photonas.data.sources import source_name
from photonas.errors import InputError
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.interface import Workers
from photonas.planning.planner import check_space
from photonas.planning.samplers import make_sampler
from photonas.planning.setup import Setup, objectives
from photonas.progress import Progress
from photonas.runs.folder import RunFolder
from photonas.runs.journal import Mirror, Recorder
from photonas.runs.manifest import Manifest
from photonas.runs.probes import EncoderProbes
from photonas.runs.result import Result
from photonas.runs.snapshot import Snapshot
from photonas.runs.trials import front
from photonas.searching.final import train_in_full
from photonas.searching.placing import finished_result, place
from photonas.searching.session import Session, open_parts
from photonas.searching.winner import Winner, search
from photonas.settings import Settings
from photonas.space import Genome


def execute(
    settings: Settings, genome: Genome | None, workers: Workers, started: float, extends: bool
) -> RunFolder:
    """Search or, given a genome, train it. All input is checked before the folder is touched.

    `extends`: a finished search may get more generations even if `out` does not name it.
    """
    name, progress = source_name(settings.data), Progress(settings.progress)
    command = "search" if genome is None else "train"
    folder, setup, splits = place(settings, genome, command, extends)
    check_space(setup, workers.local)
    make_sampler(settings, setup.plan)  # it checks the initial genomes
    goals = objectives(setup.metric, settings.second_objective)
    make_mirror = _open_database(settings.storage)

    with folder.lock():
        manifest = Manifest.of(command, setup, splits, folder.path.resolve().name)
        stored = Manifest.read(folder) if folder.manifest.exists() else None
        if stored:
            manifest = stored.continued_by(manifest, folder.name)
        dispatcher = Dispatcher(workers, settings.timeout, folder.failure)
        EncoderProbes(folder, setup, dispatcher.call).check_all()
        if result := finished_result(folder, setup.settings.metric):
            Snapshot(folder, settings.plugins, settings.circuit).check_code(dispatcher.call)
        else:  # otherwise the old manifest goes on describing the old model
            _begin(folder, manifest)
        progress.say(f"{name}: {splits.describe()}")
        if settings.metric == "auto" and setup.metric.balanced:
            progress.say(f"One class dominates, so the metric is {setup.metric.label} (--metric).")

        mirror = make_mirror(goals, manifest.study)
        with Recorder(folder.journal, manifest.study, goals, mirror) as recorder:
            wanted = setup.plan.population * setup.plan.generations if genome is None else 0
            same = stored is not None and stored.plan == manifest.plan
            if result and same and _has_finished(result, setup, len(recorder.trials), wanted):
                progress.say(f"{folder.name} has finished already.")
            elif len(recorder.trials) > wanted:
                done = len(recorder.trials) // setup.plan.population
                raise InputError(
                    f"{folder.name} has {done} generations already. --generations can extend it, "
                    f"but not cut it to {setup.plan.generations}."
                )
            else:
                with open_parts(setup, splits, manifest, folder, workers) as parts:
                    _work(
                        Session(setup, parts, dispatcher, progress),
                        recorder,
                        manifest,
                        folder,
                        started,
                    )
                    del parts  # Windows cannot delete the samples while they are mapped
        folder.clean()
    return folder


def _has_finished(result: Result, setup: Setup, trials: int, wanted: int) -> bool:
    if not result.stands_under(setup.settings.time_limit):
        return False
    return trials >= (result.generations * setup.plan.population if result.generations else wanted)


def _open_database(url: str | None) -> Callable[..., Mirror | None]:
    """From a study's objectives and name to its mirror. SQLAlchemy is slow to import."""
    if not url:
        return lambda goals, name: None
    from photonas.runs.database import DatabaseMirror, open_database

    return partial(DatabaseMirror, open_database(url))


def _begin(folder: RunFolder, manifest: Manifest) -> None:
    for outdated in (folder.result, folder.report, folder.repeat):
        outdated.unlink(missing_ok=True)
    manifest.write(folder)
    qpu = manifest.settings["qpu"]
    if (profile := folder.profile(qpu)) and Path(qpu).is_file():
        files.write(profile, Path(qpu).read_bytes())


def _work(
    session: Session, recorder: Recorder, manifest: Manifest, folder: RunFolder, started: float
) -> None:
    ready, setup, study = time.perf_counter(), session.setup, None
    probes = EncoderProbes(folder, setup, session.dispatcher.call)
    if manifest.command == "search":
        study, winner = search(session, recorder, folder.work, started, probes.add)
    else:
        winner = Winner(setup.plan.first_genome, setup.plan.final_epochs)
    result = train_in_full(session, winner, folder)
    probes.add([setup.candidate(winner.genome)])
    recorder.wait()
    result.seconds = {
        "start": ready - started,
        "coordination": time.perf_counter() - ready - session.dispatcher.waited,
        "storage": recorder.seconds,
        "training": session.dispatcher.waited,
    }
    against = setup.settings.front
    _publish(folder, manifest, result, front(study, against) if study and against else [])


def _publish(
    folder: RunFolder, manifest: Manifest, result: Result, points: list[optuna.trial.FrozenTrial]
) -> None:
    """Put the new model in the old one's place. No result.json ever stands beside another model."""
    draft = folder.work / folder.result.name
    files.write(draft, result.model_dump_json(indent=2) + "\n")
    _begin(folder, manifest)
    for stale in folder.front.glob("trial-*.json"):
        stale.unlink()
    for trial in points:
        files.write_json(folder.front / f"trial-{trial.number}.json", trial.params)
    for path in (folder.model, folder.test_predictions, folder.result):
        (folder.work / path.name).replace(path)
