"""One `search` or `train`, from its settings to result.json."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import optuna

from photonas import files
from photonas.data.sources import source_name
from photonas.errors import InputError
from photonas.execution.dispatcher import Dispatcher
from photonas.execution.interface import Workers
from photonas.planning.plan import Plan
from photonas.planning.planner import check_space, make_setup
from photonas.planning.samplers import make_sampler
from photonas.planning.setup import Setup, objectives
from photonas.progress import Progress
from photonas.registry import Registry
from photonas.runs.folder import RunFolder, numbered
from photonas.runs.journal import Mirror, Recorder
from photonas.runs.manifest import Manifest
from photonas.runs.probes import EncoderProbes
from photonas.runs.result import Result
from photonas.runs.snapshot import Snapshot
from photonas.runs.trials import front
from photonas.searching.final import train_in_full
from photonas.searching.session import Session, open_parts, read_run_splits
from photonas.searching.winner import Winner, search
from photonas.settings import Settings
from photonas.space import Genome
from photonas.splits import Splits


def execute(
    settings: Settings, genome: Genome | None, workers: Workers, started: float, extends: bool
) -> RunFolder:
    """Search or, given a genome, train it. All input is checked before the folder is touched.

    `extends`: a finished search may get more generations even if `out` does not name it.
    """
    name, progress = source_name(settings.data), Progress(settings.progress)
    command = "search" if genome is None else "train"
    folder, setup, splits = _place(settings, genome, command, extends)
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
        has_model = _has_model(folder)
        if has_model:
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
            if has_model and same and _has_finished(folder, setup, len(recorder.trials), wanted):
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


def _place(
    settings: Settings, genome: Genome | None, command: str, extends: bool
) -> tuple[RunFolder, Setup, Splits]:
    """`out` or else, of runs/NAME, runs/NAME-2 and so on, the first that holds this run or none."""
    registry = Registry(settings.plugins)
    if settings.out:
        folder = RunFolder(settings.out)
        stored = Manifest.read(folder) if folder.manifest.exists() else None
        return folder, *_set_up(settings, registry, genome, stored, folder)
    name = Path(source_name(settings.data)).stem + ("" if genome is None else "-trained")
    fresh = None
    for folder in map(RunFolder, numbered(Path("runs", name))):
        with suppress(InputError):
            if (stored := Manifest.read(folder)).data.format == 1:
                found = _set_up(settings, registry, genome, stored, folder)
                if _goes_on(folder, Manifest.of(command, *found, name), settings, extends):
                    return folder, *found
        fresh = fresh or _set_up(settings, registry, genome, None, folder)
        new = Manifest.of(command, *fresh, name)
        if folder.is_free or _goes_on(folder, new, settings, extends):
            return folder, *fresh
    raise AssertionError


def _goes_on(folder: RunFolder, new: Manifest, settings: Settings, extends: bool) -> bool:
    try:
        stored = Manifest.read(folder)
        stored.continued_by(new, folder.name)
    except InputError:
        return False
    if not _has_model(folder):
        return True
    result = files.read_json(folder.result)
    if extends:
        return (result.get("generations") or 0) <= new.plan["generations"]
    same_limit = not result.get("cuts") or result["time_limit"] == settings.time_limit
    return stored.plan == new.plan and same_limit


def _has_finished(folder: RunFolder, setup: Setup, trials: int, wanted: int) -> bool:
    """What a time limit cut short is taken up again under another limit, or none."""
    result = Result.parse(files.read_json(folder.result), setup.settings.metric, folder.result)
    if result.cuts and result.time_limit != setup.settings.time_limit:
        return False
    return trials >= (result.generations * setup.plan.population if result.generations else wanted)


def _set_up(
    settings: Settings,
    registry: Registry,
    genome: Genome | None,
    stored: Manifest | None,
    folder: RunFolder,
) -> tuple[Setup, Splits]:
    """A run of format 1 goes on under that format's rules for its data, and with its own plan."""
    splits = read_run_splits(settings, registry, stored, folder)
    if not stored or stored.data.format > 1:
        return make_setup(settings, registry, splits, genome), splits
    if settings.metric == "auto":
        settings = settings.model_copy(update={"metric": "accuracy"})
    return make_setup(settings, registry, splits, genome, Plan.from_json(stored.plan)), splits


def _open_database(url: str | None) -> Callable[..., Mirror | None]:
    """From a study's objectives and name to its mirror. SQLAlchemy is slow to import."""
    if not url:
        return lambda goals, name: None
    from photonas.runs.database import DatabaseMirror, open_database

    return partial(DatabaseMirror, open_database(url))


def _has_model(folder: RunFolder) -> bool:
    """What is missing or damaged is made again."""
    try:
        result = files.read_json(folder.result)
        files.read_arrays(folder.model)
        files.read_arrays(folder.preprocessor)
    except InputError:
        return False
    return folder.test_predictions.exists() or "task" not in result  # format 1 stored none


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
